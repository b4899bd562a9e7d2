//! From what went wrong to whose fault it is. Where the evidence fits two parties, nobody is named.

use std::time::Duration;

use sandlot_core::Slot;

use super::{Cause, Presence, Watch, Who};
use crate::episode::{ErrorType, Party, Phase};
use crate::runtime::Ending;

/// A player that had this long to connect, and did not, cannot have been merely unlucky.
const AMPLE_TIME_TO_CONNECT: Duration = Duration::from_secs(20);
/// A game that declares no wait for its players is taken to wait at least this long.
const SHORTEST_LIKELY_WAIT: Duration = Duration::from_secs(2);
/// Every program waits for a processor now and then, so less than this excuses nothing.
const LEAST_TIME_LOST: Duration = Duration::from_secs(1);
/// The status of a program that got `SIGKILL`.
const KILLED: i32 = 128 + 9;
/// `SIGXFSZ`.
const FILE_TOO_LARGE: i32 = 25;

/// What is gathered once the programs have ended.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub room: Room,
    /// How long the whole machine stood still, as when it is paused.
    pub frozen: Duration,
    /// The kernel killed something because the machine itself had no memory left.
    pub machine_ran_out_of_memory: bool,
    /// The game's output says that a disk is full.
    pub game_found_no_room: bool,
    pub slots: Vec<SlotEvidence>,
}

/// The free space where the episode's files go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Room {
    #[default]
    Plenty,
    /// It may have been none a moment ago.
    Little,
    None,
}

#[derive(Clone, Debug, Default)]
pub struct SlotEvidence {
    /// How long the referee waited for its replies.
    pub waited_for: Duration,
    /// Its asks that timed out, if the game reports that.
    pub timeouts: Option<u64>,
    /// Its output says that a disk is full.
    pub found_no_room: bool,
    /// Its output says that a connection was refused.
    pub found_no_game: bool,
}

#[derive(Clone, Debug)]
pub struct Ruling {
    pub cause: Cause,
    pub phase: Phase,
    pub ground: Ground,
    /// What became of the game after a player had crashed.
    pub sequel: Option<Cause>,
}

/// Why the fault lies where it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ground {
    /// It lies with whatever failed.
    Plain,
    // The host's:
    DiskFull,
    FileSizeLimit,
    Frozen(Duration),
    Starved(Who, Duration),
    /// The machine took this much of the time for which the game waited for the slot.
    StartedLate(Slot, Duration),
    // A player's:
    NeverConnected(Slot),
    WaitedFor(Slot, Duration),
    // The game's:
    Refused(Slot),
    /// It was over before the time for which it says that it waits.
    DidNotWait(Slot, Duration),
    // Nobody can tell:
    MaybeNoRoom,
    MaybeNoMemory,
    /// The game was over this soon after the player started, and the player had not connected.
    MaybeLate(Slot, Duration),
    /// It was refused this long after the game came up, when the game may have stopped waiting.
    MaybeRefusedAsLate(Slot, Duration),
    WaitedForSeveral,
    CannotSeeInside,
}

impl Cause {
    /// The program that failed, which need not be the one at fault.
    pub fn suspect(&self) -> Who {
        match self {
            Self::PlayerEnded(slot, _) | Self::Lingered(slot) => Who::Player(*slot),
            Self::Plain(failure) | Self::NoAnswer(failure, _) => {
                failure.slot.map_or(Who::Game, Who::Player)
            }
            Self::GameEnded(_) | Self::Overdue | Self::DidNotExit | Self::Disturbed => Who::Game,
        }
    }

    fn ending(&self) -> Option<&Ending> {
        match self {
            Self::PlayerEnded(_, ending) | Self::GameEnded(ending) => Some(ending),
            _ => None,
        }
    }

    fn is_the_hosts(&self) -> bool {
        matches!(self.ending(), Some(Ending::Lost(_)))
            || matches!(self, Self::Plain(failure) if failure.party == Party::Host)
    }
}

impl Ruling {
    /// The party at fault, and the slot if that is a player.
    pub fn party(&self) -> (Party, Option<Slot>) {
        use Ground::*;
        match (self.ground, self.cause.suspect()) {
            _ if self.cause.is_the_hosts() => (Party::Host, None),
            (DiskFull | FileSizeLimit | Frozen(_) | Starved(..) | StartedLate(..), _) => {
                (Party::Host, None)
            }
            (NeverConnected(slot) | WaitedFor(slot, _), _) | (Plain, Who::Player(slot)) => {
                (Party::Player, Some(slot))
            }
            (Refused(_) | DidNotWait(..), _) | (Plain, Who::Game) => (Party::Game, None),
            (
                MaybeNoRoom
                | MaybeNoMemory
                | MaybeLate(..)
                | MaybeRefusedAsLate(..)
                | WaitedForSeveral
                | CannotSeeInside,
                _,
            ) => (Party::Unknown, None),
        }
    }

    pub fn error_type(&self) -> ErrorType {
        match (&self.cause, self.ground) {
            _ if self.party().0 == Party::Host => ErrorType::PlatformError,
            (_, Ground::Refused(_) | Ground::DidNotWait(..)) => ErrorType::GameContractViolation,
            (Cause::PlayerEnded(..), Ground::MaybeLate(..) | Ground::MaybeRefusedAsLate(..)) => {
                ErrorType::EpisodeInconclusive
            }
            (Cause::Plain(failure) | Cause::NoAnswer(failure, _), _) => failure.error_type,
            (Cause::PlayerEnded(..), _) => ErrorType::PlayerError,
            (Cause::GameEnded(_), _) => ErrorType::GameUnhealthy,
            (Cause::Overdue | Cause::DidNotExit, _) => ErrorType::EpisodeTimeout,
            (Cause::Lingered(_) | Cause::Disturbed, _) => ErrorType::EpisodeInconclusive,
        }
    }
}

impl Watch {
    /// `None` if the programs did all that they should.
    pub fn ruling(&self, evidence: &Evidence) -> Option<Ruling> {
        let Some((phase, cause, sequel)) = self.first_cause() else {
            let ground = self.disturbance(evidence)?;
            return Some(Ruling {
                cause: Cause::Disturbed,
                phase: Phase::Play,
                ground,
                sequel: None,
            });
        };
        Some(Ruling {
            phase,
            sequel,
            ..self.rule_on(cause, evidence)
        })
    }

    /// For what is found afterwards, such as results that are missing.
    pub fn rule_on(&self, cause: Cause, evidence: &Evidence) -> Ruling {
        let ground = match cause.is_the_hosts() {
            true => None,
            false => self
                .lack_of_room(&cause, evidence)
                .or_else(|| self.lack_of_time(&cause, evidence))
                .or_else(|| self.waiting(&cause, evidence)),
        };
        Ruling {
            ground: ground.unwrap_or(Ground::Plain),
            cause,
            phase: self.phase(),
            sequel: None,
        }
    }

    fn first_cause(&self) -> Option<(Phase, Cause, Option<Cause>)> {
        let fault = self.fault.clone();
        let game_fault = fault.clone().filter(|&(phase, _)| phase <= Phase::Play);
        if let Some((phase, cause)) = fault.clone().filter(|(_, cause)| cause.is_the_hosts()) {
            return Some((phase, cause, None));
        }
        // In a drill, a crash counts only if it took the game down as well.
        let crash = self
            .crash
            .filter(|_| self.terms.judges_players || game_fault.is_some());
        if let Some(cause) = crash.and_then(|slot| self.bad_exit(slot)) {
            return Some((Phase::Play, cause, game_fault.map(|(_, cause)| cause)));
        }
        let was_judged = self.terms.judges_players && self.began(Phase::Play).is_some();
        let mut slots = (0..self.players.len()).filter(|_| was_judged);
        let bad_exit = slots.find_map(|slot| Some((Phase::PlayerExit, self.bad_exit(slot)?)));
        game_fault
            .or(bad_exit)
            .or(fault)
            .map(|(phase, cause)| (phase, cause, None))
    }

    fn bad_exit(&self, slot: Slot) -> Option<Cause> {
        let (at, ending) = self.players[slot].ended.as_ref()?;
        // Stopping the game cuts its sockets, which no player need take well.
        let we_caused_it = self.game_stopped.is_some_and(|stopped| stopped <= *at);
        (!ending.is_success() && !we_caused_it).then(|| Cause::PlayerEnded(slot, ending.clone()))
    }

    /// Results do not count if the machine may have cost a player its moves.
    fn disturbance(&self, evidence: &Evidence) -> Option<Ground> {
        self.began(Phase::Play)?;
        let may_have_timed_out = evidence.slots.iter().any(|slot| slot.timeouts != Some(0));
        if !evidence.frozen.is_zero() && may_have_timed_out {
            return Some(Ground::Frozen(evidence.frozen));
        }
        let absent = self.absent().filter(|_| self.terms.judges_players);
        absent
            .filter(|&slot| !self.players[slot].left_early)
            .find_map(|slot| self.started_late(slot))
    }

    fn lack_of_room(&self, cause: &Cause, evidence: &Evidence) -> Option<Ground> {
        let says_so = match cause.suspect() {
            Who::Game => evidence.game_found_no_room,
            Who::Player(slot) => evidence.slots[slot].found_no_room && !self.terms.is_confined,
        };
        let was_killed = !matches!(cause.ending(), Some(Ending::OutOfMemory(_)))
            && cause.ending().and_then(Ending::code) == Some(KILLED);
        match evidence.room {
            Room::None => Some(Ground::DiskFull),
            Room::Little if says_so => Some(Ground::DiskFull),
            _ if cause.ending() == Some(&Ending::Signal(FILE_TOO_LARGE)) => {
                Some(Ground::FileSizeLimit)
            }
            _ if says_so => Some(Ground::MaybeNoRoom),
            _ if was_killed && evidence.machine_ran_out_of_memory => Some(Ground::MaybeNoMemory),
            _ => None,
        }
    }

    fn lack_of_time(&self, cause: &Cause, evidence: &Evidence) -> Option<Ground> {
        let limit = match cause {
            Cause::NoAnswer(_, limit) => *limit,
            Cause::Overdue | Cause::DidNotExit => self.terms.timeout,
            Cause::Lingered(_) => self.terms.exit_timeout,
            _ => return None,
        };
        if !evidence.frozen.is_zero() {
            return Some(Ground::Frozen(evidence.frozen));
        }
        // A game cannot finish faster than its players, so any of them may have held it up.
        let could_hold_it_up = |who| matches!(cause, Cause::Overdue) || who == cause.suspect();
        let players = self.players.iter().enumerate();
        let players = players.map(|(slot, player)| (Who::Player(slot), player.starved));
        let (who, starved) = players
            .chain([(Who::Game, self.game_starved)])
            .filter(|&(who, _)| could_hold_it_up(who))
            .max_by_key(|&(_, starved)| starved)?;
        (starved >= LEAST_TIME_LOST && starved * 3 >= limit)
            .then_some(Ground::Starved(who, starved))
    }

    /// What follows from who was waiting for whom.
    fn waiting(&self, cause: &Cause, evidence: &Evidence) -> Option<Ground> {
        match *cause {
            Cause::Overdue => self.held_up_by(evidence),
            Cause::PlayerEnded(_, Ending::OutOfMemory(_)) => None,
            Cause::PlayerEnded(slot, _) | Cause::Lingered(slot) => self.shut_out(slot, evidence),
            _ => None,
        }
    }

    fn held_up_by(&self, evidence: &Evidence) -> Option<Ground> {
        let mut absent = self
            .absent()
            .filter(|&slot| !self.players[slot].has_a_stand_in);
        match absent.next().map(|slot| (slot, self.presence(slot))) {
            Some((slot, Some(Presence::Refused))) => return Some(Ground::Refused(slot)),
            _ if !self.terms.judges_players => return None,
            Some((slot, _)) => return Some(Ground::NeverConnected(slot)),
            None => {}
        }
        let waits = evidence
            .slots
            .iter()
            .map(|slot| slot.waited_for)
            .enumerate();
        let mut slow = waits.filter(|&(_, waited)| waited.saturating_mul(3) >= self.terms.timeout);
        match (slow.next(), slow.next()) {
            (Some((slot, waited)), None) => Some(Ground::WaitedFor(slot, waited)),
            (Some(_), Some(_)) => Some(Ground::WaitedForSeveral),
            _ if self.terms.reports_connections || self.terms.has_only_own_players => None,
            _ => Some(Ground::CannotSeeInside),
        }
    }

    /// Whether a player that failed had no game to play in.
    fn shut_out(&self, slot: Slot, evidence: &Evidence) -> Option<Ground> {
        let player = &self.players[slot];
        let never_got_in = match player.presence {
            Some(Presence::Refused) if player.left_early => return self.turned_away(slot),
            Some(presence) => presence < Presence::Connected,
            None => evidence.slots[slot].found_no_game && !self.terms.is_confined,
        };
        if !never_got_in || player.left_early {
            return None;
        }
        let done = self.game_done?;
        let had = done.saturating_sub(player.started?);
        let waited = done.saturating_sub(self.began(Phase::GameStartUp)?);
        if !evidence.frozen.is_zero() {
            return Some(Ground::Frozen(evidence.frozen));
        } else if had >= AMPLE_TIME_TO_CONNECT {
            return self.started_late(slot);
        }
        match self.terms.connect_wait {
            Some(declared) if waited < declared => Some(Ground::DidNotWait(slot, declared)),
            _ if self.terms.is_confined => self.started_late(slot),
            _ => self
                .started_late(slot)
                .or(Some(Ground::MaybeLate(slot, had))),
        }
    }

    /// A game may refuse a player that comes after play has begun.
    fn turned_away(&self, slot: Slot) -> Option<Ground> {
        let (left, _) = self.players[slot].ended.as_ref()?;
        let came = left.saturating_sub(self.began(Phase::Probes)?);
        let is_in_time = came < self.terms.connect_wait.unwrap_or(SHORTEST_LIKELY_WAIT);
        Some(if is_in_time {
            Ground::Refused(slot)
        } else {
            Ground::MaybeRefusedAsLate(slot, came)
        })
    }

    /// Whether the machine took at least half of the time for which the game waited for this slot.
    fn started_late(&self, slot: Slot) -> Option<Ground> {
        let (player, opened, done) = (
            &self.players[slot],
            self.began(Phase::Probes)?,
            self.game_done?,
        );
        let lost = player.started?.saturating_sub(opened) + player.starved;
        let waited = done.saturating_sub(opened);
        let explains_it = match self.terms.connect_wait {
            Some(declared) => lost * 2 >= declared,
            None => lost * 2 >= waited && lost >= LEAST_TIME_LOST,
        };
        explains_it.then_some(Ground::StartedLate(slot, lost))
    }
}
