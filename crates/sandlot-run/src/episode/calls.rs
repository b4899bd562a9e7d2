//! An episode's calls to language models, and what they mean for its record.

use sandlot_base::mask::Mask;
use sandlot_relay::{FaultKind, Report, Session};

use super::play::Episode;
use super::{Control, ErrorType, Failure, Party, Phase, Record, Scratch};

/// `None` if no program of the episode uses a relay on this machine. `mask` hides its secrets.
pub fn open(episode: Episode, scratch: &Scratch, mask: &Mask) -> Option<Session> {
    let relay = episode
        .plan
        .relay()
        .filter(|_| episode.plan.uses_the_relay())?;
    let episode = sandlot_relay::Episode {
        number: episode.number,
        seed: episode.seed,
        slots: episode.plan.slot_terms(),
        folder: scratch.kept(),
        mask: mask.clone(),
    };
    Some(Session::open(relay.clone(), episode))
}

/// Adds the calls to `record`. A fault of the relay's replaces any failure, which it may have caused.
pub fn conclude(report: Report, episode: Episode, record: &mut Record, control: &Control) {
    let plan = episode.plan;
    if report.usage.iter().any(|(_, usage)| !usage.is_empty()) {
        record.llm = Some(report.usage);
    }
    // With no slot or episode in it, a warning is the same for a whole contest.
    for (caller, refusal) in report.refusals {
        let who = caller.map_or("the game", |slot| &plan.seats[slot].label);
        let warning = format!(
            "a call of {who} to a model was refused: {}",
            refusal.message
        );
        control.warn(plan.mask.text(&warning));
    }
    let Some(fault) = report.fault else { return };
    let mut failure = Failure {
        phase: Phase::Play,
        repeat: plan.repeat_command(episode.seed),
        ..Failure::of_host(fault.error)
    };
    if fault.kind == FaultKind::NotRecorded {
        // A change in the game or in any player can lead to another request.
        (failure.party, failure.error_type) = (Party::Unknown, ErrorType::EpisodeInconclusive);
    }
    failure.mask(&plan.mask);
    record.fail(failure);
}
