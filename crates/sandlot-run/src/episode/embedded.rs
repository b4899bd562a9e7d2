//! Plays one episode inside this process.

use std::fs;
use std::time::Instant;

use sandlot_base::error::{AtPath, Error, Result};
use sandlot_base::json;
use sandlot_core::referee::embedded::EmbeddedGame;

use super::files::Scratch;
use super::play::{Episode, config_file};
use super::{Control, ErrorType, Failure, Phase, Record, conduct, names};

/// With `scratch`, it also writes the episode's files. With `None` the episode was cut off.
pub fn play(
    episode: Episode,
    table: &dyn EmbeddedGame,
    scratch: Option<&Scratch>,
    control: &Control,
) -> Result<Option<Record>> {
    let Episode { plan, number, seed } = episode;
    let began = Instant::now();
    let own_seed = seed.and_then(|seed| seed.try_into().ok());
    let own_seed = own_seed
        .ok_or_else(|| Error::input("the embedded runtime needs a config that takes a seed"))?;
    let with_replay =
        scratch.is_some() || plan.options.hands_over_replays || plan.options.checks_the_replay();
    let Some(played) = table.play(own_seed, with_replay) else {
        return Ok(None);
    };
    let mut record = Record {
        episode: number,
        seed,
        ..Record::default()
    };
    record.read_results(&played.results, plan.seats.len());
    conduct::note(episode, played.conduct, &mut record, scratch, control)?;
    if let Some(replay) = played
        .replay
        .as_ref()
        .filter(|_| plan.options.checks_the_replay())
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
    record.replay = played
        .replay
        .as_ref()
        .filter(|_| plan.options.hands_over_replays)
        .cloned();
    record.seconds = began.elapsed().as_micros() as f64 / 1e6;
    let Some(scratch) = scratch else {
        return Ok(Some(record));
    };
    scratch.keep_private(names::CONFIG, &config_file(plan, seed)?.1)?;
    for (name, content) in [
        (names::REPLAY, played.replay.unwrap_or_default()),
        (names::RESULTS, played.results),
    ] {
        fs::write(scratch.kept().join(name), content).at("write in", &scratch.kept())?;
    }
    Ok(Some(record))
}
