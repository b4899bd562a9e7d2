//! What the functions in an embedded episode did, in the terms that the runner has for any player.

use sandlot_base::error::Result;
use sandlot_base::text;
use sandlot_core::Slot;
use sandlot_core::referee::functions::{Conduct, Exception};

use super::failure::{LONGEST_LINE, last_lines};
use super::play::Episode;
use super::{Control, ErrorType, Event, Failure, Phase, Record, Scratch, names};
use crate::plan::ACTION_TIMEOUT;

/// Adds each slot's conduct to the record, and tells the caller what an author should know.
pub fn note(
    episode: Episode,
    conduct: Vec<Conduct>,
    record: &mut Record,
    scratch: Option<&Scratch>,
    control: &Control,
) -> Result<()> {
    for (slot, conduct) in conduct.into_iter().enumerate() {
        let Some(seat) = episode.plan.seats.get(slot) else {
            break;
        };
        if let Some(warning) = &conduct.first_warning {
            control.warn(format!("{}: {warning}", seat.label));
        }
        let deadline = episode.plan.seconds(ACTION_TIMEOUT);
        if let Some(deadline) = deadline.filter(|&it| conduct.latency.slowest() > it) {
            control.warn(format!(
                "{} took longer than the {} that an ask has; in process that costs nothing, \
                 and anywhere else the fallback is played",
                seat.label,
                text::duration(deadline)
            ));
        }
        if let Some(exception) = &conduct.raised {
            let failure = failure(episode, slot, exception);
            if record.failure.is_none() {
                record.fail(failure);
            }
            if let Some(scratch) = scratch {
                let traceback = episode.plan.mask.text(&exception.traceback);
                scratch.keep_log(&names::player_log(slot), &traceback)?;
            }
        } else if let Some(fallback) = &conduct.first_fallback {
            let episode = episode.number;
            control.emit(Event::Fallback { episode, fallback });
        }
        record.latency.push(conduct.latency);
    }
    Ok(())
}

fn failure(Episode { plan, seed, .. }: Episode, slot: Slot, exception: &Exception) -> Failure {
    let message = format!(
        "{} raised {}",
        plan.describe(slot),
        text::one_line(&plan.mask.text(&exception.summary), LONGEST_LINE)
    );
    Failure {
        player: Some(plan.seats[slot].label.clone()),
        phase: Phase::Play,
        causes: Vec::from_iter(seed.map(|seed| format!("the episode had the seed {seed}"))),
        log: Some(names::player_log(slot)),
        log_tail: last_lines(&plan.mask.text(&exception.traceback)),
        repeat: plan.repeat_command(seed),
        ..Failure::of_player(ErrorType::PlayerError, slot, message)
    }
}
