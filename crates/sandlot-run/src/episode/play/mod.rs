//! Plays one episode.

mod artifacts;
mod clock;
mod driver;
mod forwarder;
mod judge;
mod luck;
mod network;
mod output;
mod places;
pub mod probes;
mod programs;
pub(crate) mod shared;
mod status;
pub mod tokens;
mod watching;
mod wording;

use std::path::Path;
use std::time::{Duration, Instant};

use driver::{CutOff, EpisodeDriver, Halt};
use futures_util::future::OptionFuture;
use output::OutputReader;
pub use places::container_keys;
use programs::EpisodePrograms;
pub use programs::{GAME_FOLDER, GAME_PORT, PLAYER_FOLDER};
use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_core::laws::Report;
use sandlot_core::referee::replay::SIZE_LIMIT;
use sandlot_core::referee::report::{DIAGNOSTICS_FILE, Diagnostics};
use sandlot_io::{files, hashing, random};
use sandlot_relay::Session;
use sandlot_sdk::program::messages::{FAULT_FILE, ReportFile};

use super::blame::{Presence, Ruling, Who};
use super::files::{Scratch, tail};
use super::{Control, ErrorType, Failure, Party, Phase, Record, calls, names};
use crate::plan::{Host, Launch, Plan, Seed, seed_value};
use crate::runtime::Lane;

const PORT_ATTEMPTS: usize = 5;

/// One episode of a plan.
#[derive(Clone, Copy)]
pub struct Episode<'a> {
    /// All but the seed.
    pub plan: &'a Plan,
    /// From 1.
    pub number: u64,
    /// `None` if the game takes none.
    pub seed: Option<Seed>,
}

/// What came of playing an episode.
pub struct Played {
    /// `None` if the episode was cut off.
    pub record: Option<Record>,
    /// Its files are in [`Scratch::kept`].
    pub scratch: Scratch,
    /// What was observed besides.
    pub seen: Seen,
}

/// What a certification wants to know of an episode besides its record.
#[derive(Default)]
pub struct Seen {
    /// What spectators were sent, if that was to be recorded.
    pub feed: Option<Vec<u8>>,
    /// How far each slot's player got, where that is known.
    pub presence: Vec<Option<Presence>>,
    /// What is wrong with the game's use of tokens, if wrong ones were tried.
    pub token_flaws: Vec<String>,
    /// How long its slowest program took to come up.
    pub start_up: Duration,
    /// The game wrote results before it was over.
    pub had_draft_results: bool,
    /// It ran in reused containers.
    pub was_reusing: bool,
    /// Every player said that it can play many episodes in one process.
    pub all_accept_sharing: bool,
}

impl Played {
    pub(crate) fn cut_off(scratch: Scratch) -> Self {
        Self {
            record: None,
            scratch,
            seen: Seen::default(),
        }
    }
}

/// Plays an episode once. An `Err` means that not even a failure can be recorded, as on a full disk.
pub(crate) async fn play(
    episode: Episode<'_>,
    lane: &Lane,
    output: &Path,
    control: &Control,
) -> Result<Played> {
    match &episode.plan.game {
        Host::Launched(game) => launch_and_play(episode, game, lane, output, control).await,
        Host::Embedded(game) => {
            let scratch = Scratch::create(output)?;
            let ended = super::embedded::play(&[episode], &**game, true)?.pop();
            let record = ended.map(|ended| ended.record(episode, Some(&scratch), control));
            Ok(Played {
                record: record.transpose()?,
                scratch,
                seen: Seen::default(),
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
        // The relay stops this episode alone, once it is void.
        let own_control = Control {
            stop: control.stop.child_token(),
            observer: control.observer.clone(),
        };
        let output_reader = OutputReader::new(plan, number, &own_control);
        let programs = EpisodePrograms::set(plan, game, seed, lane, &scratch, output_reader)?;
        let was_reusing = programs.is_reusing();
        let session = calls::open(episode, &scratch, &programs.mask);
        let handler = session
            .as_ref()
            .map(Session::handler)
            .or(plan.far_relay.clone());
        let mut driver = EpisodeDriver::new(programs);
        let is_cut_off = driver.play(handler).await.is_err();
        let port_was_taken = driver.programs.port_was_taken();
        driver.programs.stop_and_collect().await?;
        let calls = OptionFuture::from(session.map(|it| it.close(&control.stop))).await;
        if port_was_taken {
            continue;
        }
        let mut record = Record {
            episode: number,
            seed,
            ..Record::default()
        };
        add_reports(&mut driver, &mut record);
        let concluded = if is_cut_off {
            Err(CutOff)
        } else {
            conclude(&mut driver, &mut record).await
        };
        match concluded {
            Ok(None) => {}
            Ok(Some(ruling)) => record.fail(complete(&ruling, &driver, seed)),
            Err(CutOff) if control.stop.is_cancelled() => return Ok(Played::cut_off(scratch)),
            Err(CutOff) => record.fail(Failure::of_host(Error::machine(
                "the relay ended the episode",
            ))),
        }
        match calls {
            // Calls that were given up in a hurry say nothing of the upstream.
            Some(report) if report.fault.is_some() && control.stop.is_cancelled() => {
                return Ok(Played::cut_off(scratch));
            }
            Some(report) => calls::conclude(report, episode, &mut record, control),
            None => {}
        }
        record.seconds = began.elapsed().as_micros() as f64 / 1e6;
        if record.failure.is_some() {
            lane.retire().await;
        }
        let feed = tokio::time::timeout(probes::FIRST_MESSAGE, driver.feed.join_next()).await;
        let seen = Seen {
            feed: feed.ok().flatten().and_then(Result::ok),
            presence: (0..plan.seats.len())
                .map(|slot| driver.observer.watch.presence(slot))
                .collect(),
            token_flaws: std::mem::take(&mut driver.token_flaws),
            start_up: driver.observer.start_up(),
            had_draft_results: driver.observer.watch.has_seen_draft_results(),
            was_reusing,
            all_accept_sharing: driver.programs.output_reader.all_accept_sharing(),
        };
        drop(driver);
        return Ok(Played {
            record: Some(record),
            scratch,
            seen,
        });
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
    let (lane, scratch) = (
        Lane::new(plan.engine.clone(), None),
        Scratch::create(output)?,
    );
    files::write_atomic(&scratch.kept().join(names::REPLAY), replay)?;
    let mut driver = EpisodeDriver::new(EpisodePrograms::set(
        plan,
        game,
        None,
        &lane,
        &scratch,
        OutputReader::new(plan, 1, control),
    )?);
    let failure = match driver.serve_replay().await {
        Err(Halt::Failed(cause)) => {
            let evidence = driver
                .observer
                .evidence(&driver.programs, &Record::default());
            Some(complete(
                &driver.observer.watch.rule_on(cause, &evidence),
                &driver,
                None,
            ))
        }
        _ => None,
    };
    drop(driver);
    lane.close().await;
    Ok(failure)
}

/// Adds what the referee and the players have reported besides the results.
fn add_reports(driver: &mut EpisodeDriver<'_>, record: &mut Record) {
    driver.observer.take_sightings(&driver.programs);
    let (programs, watch) = (&driver.programs, &driver.observer.watch);
    let (slots, folder) = (programs.plan.seats.len(), programs.scratch.kept());
    if programs.plan.options.hands_over_replays {
        record.replay = files::read_text(&folder.join(names::REPLAY)).ok();
    }
    if !programs.plan.source.profile.is_reproducible {
        record.replay_digest = hashing::short_digest(&folder.join(names::REPLAY));
    }
    if let Ok(diagnostics) = files::read_text(&folder.join(DIAGNOSTICS_FILE)) {
        read_diagnostics(&diagnostics, programs.plan, record);
    }
    if watch
        .phases()
        .iter()
        .any(|&(phase, _)| phase == Phase::Play)
    {
        let with = |wanted: &[Presence]| {
            (0..slots)
                .filter(|&slot| watch.presence(slot).is_some_and(|it| wanted.contains(&it)))
                .collect()
        };
        record.absent = with(&[Presence::NeverConnected, Presence::Refused]);
        record.silent = with(&[Presence::Silent]);
    }
    record.own_fallbacks = programs.output_reader.own_fallbacks();
}

fn read_diagnostics(text: &str, plan: &Plan, record: &mut Record) {
    if let Ok(Diagnostics {
        format: Diagnostics::FORMAT,
        slots,
        luck,
    }) = serde_json::from_str(text)
    {
        record.luck = luck.filter(|&it| plan.options.measures_luck && luck::is_credible(it));
        let slots = slots.into_iter().take(plan.seats.len());
        record.latency = slots.map(|slot| slot.latency).collect();
    }
}

/// Reads the results into `record`, and gives the ruling if anything went wrong.
async fn conclude(
    driver: &mut EpisodeDriver<'_>,
    record: &mut Record,
) -> Result<Option<Ruling>, CutOff> {
    let (plan, folder) = (driver.programs.plan, driver.programs.scratch.kept());
    let results = judge::results(plan, &folder);
    if let Ok(results) = &results {
        record.read_results(results, plan.seats.len());
        record.read_metric(results, plan);
        let replay = || files::read(&folder.join(names::REPLAY), SIZE_LIMIT).ok();
        record.luck = luck::from_the_replay(plan, replay).await.or(record.luck);
    }
    let evidence = driver.observer.evidence(&driver.programs, record);
    // What the game declares explains more than a player that then failed or lingered.
    let declared =
        judge::declared_failure(plan, &folder).filter(|_| driver.observer.watch.game_finished());
    let ruling = driver.observer.watch.ruling(&evidence);
    let is_the_hosts = ruling
        .as_ref()
        .is_some_and(|ruling| ruling.party().0 == Party::Host);
    if declared.is_none() && ruling.is_some() || is_the_hosts || !plan.options.starts_players() {
        return Ok(ruling);
    }
    driver.enter(Phase::Results);
    let checked = match declared {
        Some(declared) => Err(declared.into()),
        None => check_files(driver, results).await,
    };
    match checked {
        Ok(()) => Ok(None),
        Err(Halt::Failed(cause)) => Ok(Some(driver.observer.watch.rule_on(cause, &evidence))),
        Err(Halt::CutOff) => Err(CutOff),
    }
}

async fn check_files(
    driver: &mut EpisodeDriver<'_>,
    results: Result<String, Failure>,
) -> Result<(), Halt> {
    let plan = driver.programs.plan;
    if plan.options.as_on_a_host && driver.programs.took_our_status_file {
        let message = format!(
            "the game wrote {}, which is the runner's to write",
            names::PLAYER_STATUS
        );
        let failure = Failure::of_game(ErrorType::GameContractViolation, message);
        return Err(failure.hint("only a game-hosted game may write it").into());
    }
    results?;
    if plan.options.checks_the_replay() {
        judge::require_replay(&driver.programs.scratch.kept())?;
        if plan.source.manifest.game.replay_viewer.is_none() {
            driver.serve_replay().await?;
        }
    }
    Ok(())
}

/// The failure with all that it must tell: the phase, the log, and how to see it again.
fn complete(ruling: &Ruling, driver: &EpisodeDriver, seed: Option<Seed>) -> Failure {
    let (plan, folder) = (driver.programs.plan, driver.programs.scratch.kept());
    let mut failure = wording::failure(&driver.programs, ruling, &driver.observer.time_spent());
    let logs = match (
        failure.party,
        failure.slot.map_or(ruling.cause.suspect(), Who::Player),
    ) {
        (Party::Host, _) => Vec::new(),
        (Party::Game, _) | (_, Who::Game) => {
            vec![names::GAME_STDERR.to_owned(), names::GAME_STDOUT.to_owned()]
        }
        (_, Who::Player(slot)) => vec![names::player_log(slot)],
    };
    let written = logs
        .iter()
        .find(|log| folder.join(log).metadata().is_ok_and(|file| file.len() > 0));
    failure.log = written
        .or(logs.iter().find(|log| folder.join(log).exists()))
        .cloned();
    failure.log_tail = failure
        .log
        .as_ref()
        .map(|log| tail(&folder.join(log)))
        .unwrap_or_default();
    let report = plan
        .source
        .profile
        .is_on_the_sdk
        .then(|| read_report(&folder.join(FAULT_FILE)));
    if let Some(fault) = report.flatten().and_then(|report| report.fault) {
        failure = Failure {
            log: Some(names::GAME_STDERR.to_owned()),
            ..Failure::of_rules(&fault)
        };
    }
    failure.hint = super::script::hint(&failure.log_tail).or(failure.hint);
    failure.player = failure.slot.map(|slot| plan.seats[slot].label.clone());
    failure.repeat = plan.repeat_command(seed);
    failure.mask(&driver.programs.mask);
    failure
}

/// What a game on the SDK has written of its rules, if it has.
pub fn read_report(path: &Path) -> Option<Report> {
    let file: ReportFile = serde_json::from_str(&files::read_text(path).ok()?).ok()?;
    Some(file.report)
}

/// Fresh tokens, and the `config.json` that holds them.
pub(super) fn config_file(plan: &Plan, seed: Option<Seed>) -> Result<(Vec<String>, String)> {
    let tokens = plan
        .seats
        .iter()
        .map(|_| random::token())
        .collect::<Result<Vec<_>>>()?;
    let mut config = plan.config.clone();
    if let Some(seed) = seed {
        config["seed"] = seed_value(seed);
    }
    config["tokens"] = tokens.clone().into();
    Ok((tokens, json::pretty(&config)))
}
