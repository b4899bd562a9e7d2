//! Plays episodes by function calls.

use std::time::{Duration, Instant};

use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_core::fault::Fault;
use sandlot_core::referee::Fallbacks;
use sandlot_core::referee::embedded::{EmbeddedGame, Played};

use super::files::Scratch;
use super::play::{Episode, config_file};
use super::{Control, ErrorType, Failure, Phase, Record, conduct, names};

/// An episode that has been played, and not yet recorded.
pub struct Ended {
    played: Result<Played, Fault>,
    time: Duration,
}

/// Plays the first of `episodes`, which all have this `table`, and as many of the next as it likes.
/// With none, they were cut off.
pub fn play(
    episodes: &[Episode],
    table: &dyn EmbeddedGame,
    with_files: bool,
) -> Result<Vec<Ended>> {
    let own_seed = |episode: &Episode| episode.seed.and_then(|seed| seed.try_into().ok());
    let seeds: Option<Vec<u64>> = episodes.iter().map(own_seed).collect();
    let seeds = seeds
        .ok_or_else(|| Error::input("the embedded runtime needs a config that takes a seed"))?;
    let options = episodes.first().map(|episode| episode.plan.options);
    let needs_files = with_files
        || options.is_some_and(|it| it.hands_over_replays || it.checks_the_replay())
        || episodes.iter().any(|it| it.plan.metric().is_some());
    let began = Instant::now();
    let played = table.play(&seeds, needs_files);
    let time = began.elapsed() / played.len().max(1) as u32;
    Ok(played
        .into_iter()
        .map(|played| Ended { played, time })
        .collect())
}

impl Ended {
    /// Whether a fault in the rules ended it.
    pub fn is_a_fault(&self) -> bool {
        self.played.is_err()
    }

    /// With `scratch`, it also writes the episode's files.
    pub fn record(
        self,
        episode: Episode,
        scratch: Option<&Scratch>,
        control: &Control,
    ) -> Result<Record> {
        let Episode { plan, number, seed } = episode;
        let mut record = Record {
            episode: number,
            seed,
            seconds: self.time.as_micros() as f64 / 1e6,
            ..Record::default()
        };
        if let Some(scratch) = scratch {
            scratch.keep_private(names::CONFIG, &config_file(plan, seed)?.1)?;
        }
        let played = match self.played {
            Ok(played) => played,
            Err(fault) => return record_fault(episode, &fault, record, scratch),
        };
        record.read_results(played.outcome.get(), plan.seats.len());
        record.luck = played.luck;
        if let Some(files) = &played.files {
            record.read_metric(&files.results, plan);
        }
        let mut fallbacks = played.fallbacks;
        fallbacks.resize(plan.seats.len(), Fallbacks::default());
        record.fallbacks = Some(fallbacks);
        conduct::note(episode, played.conduct, &mut record, scratch, control)?;
        let replay = played.files.as_ref().map(|files| &files.replay);
        if let Some(replay) = replay.filter(|_| plan.options.checks_the_replay())
            && let Some(game) = plan.source.profile.bundled
            && let Err(why) = game.rules.verify(&json::parse(names::REPLAY, replay)?)
        {
            let failure = Failure::of_game(ErrorType::ReplayUnloadable, why);
            record.fail(Failure {
                phase: Phase::ReplayCheck,
                repeat: plan.repeat_command(seed),
                ..failure
            });
        }
        record.replay = replay.filter(|_| plan.options.hands_over_replays).cloned();
        if let Some((scratch, files)) = scratch.zip(played.files) {
            scratch.keep(names::REPLAY, &files.replay)?;
            scratch.keep(names::RESULTS, &files.results)?;
        }
        Ok(record)
    }
}

fn record_fault(
    Episode { plan, seed, .. }: Episode,
    fault: &Fault,
    mut record: Record,
    scratch: Option<&Scratch>,
) -> Result<Record> {
    let mut failure = Failure {
        log: Some(names::GAME_STDERR.to_owned()),
        repeat: plan.repeat_command(seed),
        ..Failure::of_rules(fault)
    };
    failure.mask(&plan.mask);
    record.fail(failure);
    if let Some(scratch) = scratch {
        scratch.keep_log(names::GAME_STDERR, &plan.mask.text(&fault.to_string()))?;
    }
    Ok(record)
}
