//! An episode's calls to language models, and what they mean for its record.

use std::collections::BTreeMap;

use sandlot_base::mask::Mask;
use sandlot_core::referee::Fallbacks;
use sandlot_relay::{Caller, FaultKind, Report, Session};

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
        payer: episode.plan.hosting().and_then(|it| it.payer.clone()),
        folder: scratch.kept(),
        mask: mask.clone(),
        game_repeats_its_calls: episode.plan.source.profile.is_on_the_sdk,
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
    if report.has_mended_failures {
        control.warn("the upstream failed a call, and answered when it was sent again");
    }
    if !report.delays.is_empty() && record.fallbacks.is_none() {
        control.warn(
            "a call waited for room in the --llm-budget, which may have cost its caller a deadline",
        );
    }
    let delay = costly_delay(report.delays, record.fallbacks.as_deref());
    let Some(fault) = report.fault.or(delay) else {
        return;
    };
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

/// The fault of a wait for the run's budget, if the slot that waited also missed a deadline.
fn costly_delay<T>(delays: BTreeMap<Caller, T>, fallbacks: Option<&[Fallbacks]>) -> Option<T> {
    delays.into_iter().find_map(|(caller, fault)| {
        let has_timed_out = fallbacks?.get(caller?)?.timeout > 0;
        has_timed_out.then_some(fault)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delay_voids_an_episode_only_if_that_slot_timed_out() {
        let late = Fallbacks {
            timeout: 1,
            ..Fallbacks::default()
        };
        let fallbacks = [Fallbacks::default(), late];
        for (caller, is_void) in [(None, false), (Some(0), false), (Some(1), true)] {
            let fault = costly_delay([(caller, ())].into(), Some(&fallbacks));
            assert_eq!(fault.is_some(), is_void);
        }
    }
}
