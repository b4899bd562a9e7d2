//! Plays one episode.

mod director;
mod judge;
mod places;
pub mod probes;
mod stage;
mod status;
mod wires;
mod witness;

use std::path::Path;
use std::time::Instant;

use super::files::{Scratch, tail};
use super::plan::{Host, Launch, Plan, Purpose, Seed, seed_value};
use super::{Control, Failure, Party, Phase, Record, names};
use crate::referee::report::{DIAGNOSTICS_FILE, Diagnostics};
use crate::runtime::Lane;
use crate::util::error::{Error, Result};
use crate::util::{files, json, random};
use director::{Director, Halt};
pub use places::berth_keys;
use stage::Stage;
pub use stage::{GAME_FOLDER, GAME_PORT, PLAYER_FOLDER};
use witness::Witness;

const PORT_ATTEMPTS: usize = 5;

/// One episode of a plan.
#[derive(Clone, Copy)]
pub struct Episode<'a> {
    pub plan: &'a Plan,
    /// From 1.
    pub number: u64,
    pub seed: Option<Seed>,
}

pub struct Played {
    /// `None` if the episode was cut off.
    pub record: Option<Record>,
    /// Its files are in [`Scratch::kept`].
    pub scratch: Scratch,
    /// What spectators were sent, for [`Purpose::Watched`].
    pub feed: Option<Vec<u8>>,
}

/// An `Err` means that not even a failure can be recorded, as on a full disk.
pub async fn play(
    episode: Episode<'_>,
    lane: &Lane,
    output: &Path,
    control: &Control,
) -> Result<Played> {
    match &episode.plan.game {
        Host::Launched(game) => launch_and_play(episode, game, lane, output, control).await,
        Host::Embedded(table) => {
            let scratch = Scratch::create(output)?;
            Ok(Played {
                record: Some(super::embedded::play(episode, &**table, Some(&scratch))?),
                scratch,
                feed: None,
            })
        }
    }
}

async fn launch_and_play(
    episode: Episode<'_>,
    game: &Launch,
    lane: &Lane,
    output: &Path,
    control: &Control,
) -> Result<Played> {
    let Episode { plan, number, seed } = episode;
    for _ in 0..PORT_ATTEMPTS {
        let (began, scratch) = (Instant::now(), Scratch::create(output)?);
        let stage =
            Stage::set(plan, game, seed, lane, &scratch, Witness::new(plan, number, control))?;
        let mut director = Director::new(stage);
        let played = director.play().await;
        director.stage.strike().await?;
        let mut record = Record { episode: number, seed, ..Record::default() };
        match conclude(&mut director, played, &mut record).await {
            Ok(()) => {}
            Err(Halt::Failed(failure)) => record.fail(complete(*failure, &director, seed)),
            Err(Halt::CutOff) => return Ok(Played { record: None, scratch, feed: None }),
            Err(Halt::PortTaken) => continue,
        }
        record.seconds = began.elapsed().as_micros() as f64 / 1e6;
        if record.failure.is_some() {
            lane.retire().await;
        }
        let feed = tokio::time::timeout(probes::FIRST_MESSAGE, director.feed.join_next()).await;
        let feed = feed.ok().flatten().and_then(Result::ok);
        return Ok(Played { record: Some(record), scratch, feed });
    }
    Err(Error::machine(format!(
        "other programs took the game's port {PORT_ATTEMPTS} times in a row"
    )))
}

/// Keeps the game up in replay mode until it is stopped. Gives its failure, if it has one.
pub async fn show_replay(
    plan: &Plan,
    replay: &[u8],
    output: &Path,
    control: &Control,
) -> Result<Option<Failure>> {
    let Host::Launched(game) = &plan.game else {
        return Err(Error::input("the embedded runtime serves no pages"));
    };
    let (lane, scratch) = (Lane::new(plan.engine.clone(), None), Scratch::create(output)?);
    files::write_atomic(&scratch.kept().join(names::REPLAY), replay)?;
    let mut director = Director::new(Stage::set(
        plan,
        game,
        None,
        &lane,
        &scratch,
        Witness::new(plan, 1, control),
    )?);
    let failure = match director.serve_replay().await {
        Err(Halt::Failed(failure)) => Some(complete(*failure, &director, None)),
        _ => None,
    };
    drop(director);
    lane.close().await;
    Ok(failure)
}

/// Reads the episode's files into `record`, and gives the verdict.
async fn conclude(
    director: &mut Director<'_>,
    played: Result<(), Halt>,
    record: &mut Record,
) -> Result<(), Halt> {
    let (plan, folder) = (director.stage.plan, director.stage.scratch.kept());
    let results = judge::results(plan, &folder);
    if let Ok(results) = &results {
        record.read_results(results, plan.seats.len());
    }
    if plan.options.hands_over_replays {
        record.replay = files::read_text(&folder.join(names::REPLAY)).ok();
    }
    let diagnostics = files::read_text(&folder.join(DIAGNOSTICS_FILE))
        .and_then(|text| json::parse(DIAGNOSTICS_FILE, &text));
    if let Ok(Diagnostics { format: Diagnostics::FORMAT, slots }) = diagnostics {
        record.latency =
            slots.into_iter().take(plan.seats.len()).map(|slot| slot.latency).collect();
    }
    // What the game declares explains more than a player that then failed or lingered.
    let game_finished =
        director.phase() == Phase::PlayerExit && !matches!(played, Err(Halt::CutOff));
    if let Some(declared) = judge::declared_failure(plan, &folder).filter(|_| game_finished) {
        director.enter(Phase::Results);
        return Err(declared.into());
    }
    played?;
    if plan.options.purpose == Purpose::Probes {
        return Ok(());
    }
    director.enter(Phase::Results);
    results?;
    if plan.options.checks_the_replay() {
        judge::require_replay(&folder)?;
        if plan.source.manifest.game.replay_viewer.is_none() {
            director.serve_replay().await?;
        }
    }
    Ok(())
}

/// Adds what every failure must tell: the phase, the log, and how to see it again.
fn complete(mut failure: Failure, director: &Director, seed: Option<Seed>) -> Failure {
    let (plan, folder) = (director.stage.plan, director.stage.scratch.kept());
    let logs = match (failure.party, failure.slot) {
        (Party::Host, _) => Vec::new(),
        (_, Some(slot)) => vec![names::player_log(slot)],
        (_, None) => vec![names::GAME_STDERR.to_owned(), names::GAME_STDOUT.to_owned()],
    };
    let written =
        logs.iter().find(|log| folder.join(log).metadata().is_ok_and(|file| file.len() > 0));
    failure.log = written.or(logs.iter().find(|log| folder.join(log).exists())).cloned();
    failure.log_tail = failure.log.as_ref().map(|log| tail(&folder.join(log))).unwrap_or_default();
    failure.player = failure.slot.map(|slot| plan.seats[slot].label.clone());
    failure.phase = director.phase();
    failure.repeat = plan.repeat_command(seed);
    failure.mask(&director.stage.mask);
    failure
}

/// Fresh tokens, and the `config.json` that holds them.
pub(super) fn config_file(plan: &Plan, seed: Option<Seed>) -> Result<(Vec<String>, String)> {
    let tokens = plan.seats.iter().map(|_| random::token()).collect::<Result<Vec<_>>>()?;
    let mut config = plan.config.clone();
    if let Some(seed) = seed {
        config["seed"] = seed_value(seed);
    }
    config["tokens"] = tokens.clone().into();
    Ok((tokens, json::pretty(&config)))
}
