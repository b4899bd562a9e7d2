//! A ruling in words.

use std::time::Duration;

use sandlot_base::error::FULL_DISK;
use sandlot_base::text;
use sandlot_base::text::duration;

use super::programs::EpisodePrograms;
use crate::episode::blame::{Cause, Ground, Ruling, Who};
use crate::episode::{ErrorType, Failure, Party, Phase};
use crate::plan::CONNECT_TIMEOUT;
use crate::runtime::Ending;

const BUSY: &str = "lower --jobs, or run it when the machine has less to do";

/// `phases` are those that the episode entered, each with the time that it took.
pub fn failure(
    programs: &EpisodePrograms,
    ruling: &Ruling,
    phases: &[(Phase, Duration)],
) -> Failure {
    let mut failure = what_happened(programs, &ruling.cause);
    if let Some(sequel) = &ruling.sequel {
        failure.causes.push(match sequel {
            Cause::Overdue => "the game did not finish without it, and was stopped".to_owned(),
            other => format!("after that, {}", what_happened(programs, other).message),
        });
    }
    let ran_out = matches!(ruling.cause, Cause::Overdue | Cause::DidNotExit)
        || matches!(ruling.cause, Cause::NoAnswer(_, limit) if limit == programs.plan.options.timeout);
    if ran_out {
        let spent = phases.iter().filter(|&&(phase, _)| phase <= ruling.phase);
        let spent = spent.map(|&(phase, took)| format!("{phase} {}", duration(took)));
        failure
            .causes
            .push(format!("time spent: {}", text::list(spent)));
        failure
            .hint
            .get_or_insert("--timeout-seconds raises the limit".to_owned());
    }
    let (party, slot) = ruling.party();
    if let Some((why, hint)) = why(programs, ruling.ground) {
        // The reason for the ruling leads, and what was seen first follows from it.
        let seen = std::mem::replace(&mut failure.message, why);
        match ruling.cause {
            Cause::Disturbed => failure.causes.insert(0, seen),
            Cause::Overdue if party == Party::Player => failure.message += &format!(", so {seen}"),
            _ if party == Party::Unknown => {
                let doubt = std::mem::replace(&mut failure.message, seen);
                failure.causes.insert(0, doubt);
            }
            _ => failure.causes.insert(0, format!("then {seen}")),
        }
        failure.hint = hint.or(failure.hint);
    }
    Failure {
        error_type: ruling.error_type(),
        party,
        slot,
        phase: ruling.phase,
        ..failure
    }
}

fn what_happened(programs: &EpisodePrograms, cause: &Cause) -> Failure {
    let (plan, options) = (programs.plan, programs.plan.options);
    // The ruling supplies the type and the party.
    let says = |message: String| Failure::of_game(ErrorType::PlatformError, message);
    match cause {
        Cause::Plain(failure) | Cause::NoAnswer(failure, _) => (**failure).clone(),
        Cause::PlayerEnded(slot, ending @ Ending::OutOfMemory(_)) => programs
            .player_failure(*slot, ending)
            .hint("the manifest's resources.limits.memory for this slot's player raises the limit"),
        Cause::PlayerEnded(slot, ending) => programs.player_failure(*slot, ending),
        Cause::GameEnded(ending) => says(format!("the game {ending}")),
        Cause::Overdue => says(format!("the game did not finish within {}", duration(options.timeout))),
        Cause::DidNotExit => {
            says(format!("the game wrote its results, but did not exit within {}", duration(options.timeout)))
                .hint("a game must exit 0 once its files are written; --timeout-seconds raises the limit")
        }
        Cause::Lingered(slot) => says(format!(
            "{} was still running {} after the game",
            plan.describe(*slot),
            duration(options.player_exit_timeout)
        ))
        .hint("a player must exit 0 once its socket closes; --player-exit-timeout-seconds sets the limit"),
        Cause::Disturbed => says("the game finished, but a player may have lost moves to that".to_owned()),
    }
}

/// The reason for a ruling that is not plain, and the hint that goes with it.
fn why(programs: &EpisodePrograms, ground: Ground) -> Option<(String, Option<String>)> {
    let plan = programs.plan;
    let hinted = |why: String, hint: &str| (why, Some(hint.to_owned()));
    let wait_longer = format!("give the game a longer {CONNECT_TIMEOUT}, or {BUSY}");
    Some(match ground {
        Ground::Plain => return None,
        Ground::DiskFull => hinted(
            "the disk of the output folder is full".to_owned(),
            FULL_DISK,
        ),
        Ground::FileSizeLimit => hinted(
            "this machine limits the size of files".to_owned(),
            "raise `ulimit -f`",
        ),
        Ground::Frozen(time) => (
            format!("sandlot or its machine stood still for {}", duration(time)),
            None,
        ),
        Ground::Starved(who, time) => {
            let who = match who {
                Who::Game => "the game".to_owned(),
                Who::Player(slot) => plan.describe(slot),
            };
            hinted(
                format!(
                    "the machine kept {who} waiting {} for a processor",
                    duration(time)
                ),
                BUSY,
            )
        }
        Ground::StartedLate(slot, time) => hinted(
            format!(
                "the machine took {} to start {}, and the game had stopped waiting",
                duration(time),
                plan.describe(slot)
            ),
            &wait_longer,
        ),
        Ground::NeverConnected(slot) => (format!("{} never connected", plan.describe(slot)), None),
        Ground::WaitedFor(slot, time) => {
            let late = programs.output_reader.evidence(slot).timeouts;
            let late = late.map(|asks| format!(" and let {} time out", text::count(asks, "ask")));
            let (player, late) = (plan.describe(slot), late.unwrap_or_default());
            (
                format!(
                    "{player} kept the referee waiting for {}{late}",
                    duration(time)
                ),
                None,
            )
        }
        Ground::Refused(slot) => hinted(
            format!("/player refused the right token of slot {slot}"),
            "a game must accept each slot's token from its config, also after a wrong one was tried",
        ),
        Ground::DidNotWait(slot, declared) => hinted(
            format!(
                "the game ended before slot {slot} had connected, though its {CONNECT_TIMEOUT} is {}",
                duration(declared)
            ),
            "a game must wait that long for every slot",
        ),
        Ground::MaybeNoRoom => hinted(
            "its output says that a disk is full, but the output folder's is not".to_owned(),
            "look at the engine's disk with `docker system df`, and at what the program writes",
        ),
        Ground::MaybeNoMemory => hinted(
            "the machine ran out of memory meanwhile, and another program may have used it up"
                .to_owned(),
            BUSY,
        ),
        Ground::MaybeLate(_, had) => hinted(
            format!(
                "the game was over {} after it started, and it had not connected: it may be slow, or the game's wait too short",
                duration(had)
            ),
            &wait_longer,
        ),
        Ground::MaybeRefusedAsLate(slot, came) => hinted(
            format!(
                "/player refused the right token of slot {slot} after {}, when the game may have stopped waiting",
                duration(came)
            ),
            &wait_longer,
        ),
        Ground::WaitedForSeveral => (
            "the referee spent that time waiting for more than one player".to_owned(),
            None,
        ),
        Ground::CannotSeeInside => (
            "this game does not report whom it waits for, so a player or the game may be slow"
                .to_owned(),
            None,
        ),
    })
}
