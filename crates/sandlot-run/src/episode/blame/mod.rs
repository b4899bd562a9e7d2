//! When an episode is over, and who answers for it if it went wrong.
//!
//! Nothing here has a process, a file or a clock. The caller tells a [`Watch`] what it observed and
//! when, with [`Watch::handle`] and [`Watch::handle_timeout`], does what [`Watch::poll_action`]
//! says, and sleeps until [`Watch::poll_deadline`]. Once the episode is over, it asks for the
//! [`Watch::ruling`].

mod ruling;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::Duration;

pub use ruling::{Evidence, Ground, Room, Ruling, SlotEvidence};
use sandlot_core::Slot;

use super::{Failure, Phase};
use crate::runtime::Ending;

/// How long a game that is not on the ask protocol gets to finish once a player has died.
const AFTER_A_CRASH: Duration = Duration::from_secs(10);
/// Such a game may start only when all slots are connected at once, so a stand-in stays a while.
const STAND_IN_STAY: Duration = Duration::from_secs(2);
/// A player that exits 0 this shortly before its game was simply done.
pub const NORMAL_HEAD_START: Duration = Duration::from_secs(2);
pub const SLOW_TO_CONNECT: Duration = Duration::from_secs(10);
/// How long a game may stay up once its files are whole and its players have left.
const SHORT_GRACE: Duration = Duration::from_secs(1);
/// The same while players are still there and quiet, or while its results cannot be read.
const LONG_GRACE: Duration = Duration::from_secs(10);

/// What is known of an episode before it starts.
#[derive(Clone, Debug)]
pub struct Terms {
    pub timeout: Duration,
    pub exit_timeout: Duration,
    /// How long the game says that it waits for its players.
    pub connect_wait: Option<Duration>,
    pub finish: Finish,
    pub speaks_ask_protocol: bool,
    /// The referee is sandlot's own, and reports whom it waited for.
    pub reports_connections: bool,
    /// Every slot holds one of the manifest's own players, or a drill.
    pub has_only_own_players: bool,
    /// It is false in a drill, where only the game is judged.
    pub judges_players: bool,
    /// The players are strangers' code, whose own word excuses nothing.
    pub is_confined: bool,
    pub slots: usize,
}

/// What shows that the game is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    /// It must exit.
    Exit,
    /// It may also stay up after it has written its results and its replay.
    ExitOrFiles,
    /// It runs its players itself, and need not exit at all.
    Files { needs_replay: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Who {
    Game,
    Player(Slot),
}

/// How far a slot's player got. It only ever rises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    /// It made no connection.
    NeverConnected,
    /// It gave the right slot and token, and the game turned it away.
    Refused,
    /// It connected, and what it sent is not known.
    Connected,
    /// It connected, and sent no message.
    Silent,
    /// It connected, and sent something.
    Spoke,
}

#[derive(Clone, Debug)]
pub enum Observation {
    Entered(Phase),
    PlayerStarted(Slot),
    Seen(Slot, Presence),
    /// If the game no longer answered afterwards, it went first and the player only followed.
    PlayerEnded {
        slot: Slot,
        ending: Ending,
        game_answered: bool,
    },
    GameEnded(Ending),
    /// The results are new or have changed. They are whole if they parse.
    ResultsWritten {
        are_whole: bool,
    },
    /// The replay is new, has changed, or is now known to be whole.
    ReplayWritten {
        is_whole: bool,
    },
    /// Some player has sent the game something.
    PlayersSpoke,
    FailureDeclared,
    /// So far, it has been ready to run for this long without getting a processor.
    Starved(Who, Duration),
    Failed(Cause),
}

/// What went wrong, before it is known whose fault that is.
#[derive(Clone, Debug)]
pub enum Cause {
    /// The runner saw it for itself: a program that cannot start, a wrong answer, a bad file.
    Plain(Box<Failure>),
    /// The same for an answer that did not come within this time.
    NoAnswer(Box<Failure>, Duration),
    PlayerEnded(Slot, Ending),
    GameEnded(Ending),
    /// The game did not finish in time.
    Overdue,
    /// It wrote its files, and had to exit as well.
    DidNotExit,
    /// The player was still running at the end of its time to exit.
    Lingered(Slot),
    /// The episode came to its results, but the machine had a hand in them.
    Disturbed,
}

impl From<Failure> for Cause {
    fn from(failure: Failure) -> Self {
        Self::Plain(Box::new(failure))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    WarnOfExit(Slot, Ending),
    WarnOfAbsence(Slot),
    /// Join as this slot and leave after `stay`, so that the game stops waiting for it.
    StandIn {
        slot: Slot,
        stay: Duration,
    },
    /// Report [`Observation::Starved`] for the programs that still run.
    Measure,
    StopGame,
}

#[derive(Clone, Debug, Default)]
struct Player {
    started: Option<Duration>,
    ended: Option<(Duration, Ending)>,
    /// It ended while the game still needed it.
    left_early: bool,
    presence: Option<Presence>,
    has_a_stand_in: bool,
    starved: Duration,
}

#[derive(Debug, Default)]
struct Files {
    has_results: bool,
    are_whole: bool,
    has_replay: bool,
    has_whole_replay: bool,
    is_declared: bool,
    /// The game writes results while it plays, so they do not show that it is done.
    are_drafts: bool,
    were_replaced: bool,
    changed: Duration,
}

#[derive(Debug)]
pub struct Watch {
    terms: Terms,
    /// Each phase and when it began; the last is the current one.
    phases: Vec<(Phase, Duration)>,
    players: Vec<Player>,
    running_players: usize,
    last_exit: Duration,
    last_report: Duration,
    files: Files,
    game_starved: Duration,
    /// When the game was seen to be done, by its files or by its end.
    game_done: Option<Duration>,
    /// When we stopped a game that was still up.
    game_stopped: Option<Duration>,
    deadline: Option<Duration>,
    roll_call: Option<Duration>,
    /// Players that exited 0 during play, each with the time at which that becomes suspicious.
    quitters: VecDeque<(Duration, Slot)>,
    /// The first player to die while the game was alive.
    crash: Option<Slot>,
    fault: Option<(Phase, Cause)>,
    is_over: bool,
    actions: VecDeque<Action>,
}

impl Watch {
    pub fn new(terms: Terms) -> Self {
        Self {
            players: vec![Player::default(); terms.slots],
            terms,
            phases: Vec::new(),
            running_players: 0,
            last_exit: Duration::ZERO,
            last_report: Duration::ZERO,
            files: Files::default(),
            game_starved: Duration::ZERO,
            game_done: None,
            game_stopped: None,
            deadline: None,
            roll_call: None,
            quitters: VecDeque::new(),
            crash: None,
            fault: None,
            is_over: false,
            actions: VecDeque::new(),
        }
    }

    pub fn handle(&mut self, now: Duration, observation: Observation) {
        match observation {
            Observation::Entered(phase) => self.enter(now, phase),
            Observation::PlayerStarted(slot) => {
                self.players[slot].started = Some(now);
                self.running_players += 1;
            }
            Observation::Seen(slot, presence) => {
                let player = &mut self.players[slot];
                if !player.has_a_stand_in {
                    player.presence = player.presence.max(Some(presence));
                }
            }
            Observation::PlayerEnded {
                slot,
                ending,
                game_answered,
            } => {
                self.player_ended(now, slot, ending, game_answered);
            }
            Observation::GameEnded(ending) => self.game_ended(now, ending),
            Observation::ResultsWritten { are_whole } => {
                self.files.were_replaced |= self.files.are_whole;
                self.files.are_drafts |= self.files.were_replaced || self.phase() < Phase::Play;
                (self.files.has_results, self.files.are_whole) = (true, are_whole);
                self.files_changed(now);
            }
            Observation::ReplayWritten { is_whole } => {
                (self.files.has_replay, self.files.has_whole_replay) = (true, is_whole);
                self.files_changed(now);
            }
            Observation::PlayersSpoke => self.last_report = now,
            Observation::FailureDeclared => {
                self.files.is_declared = true;
                self.files_changed(now);
            }
            Observation::Starved(Who::Game, time) => self.game_starved = time,
            Observation::Starved(Who::Player(slot), time) => self.players[slot].starved = time,
            Observation::Failed(cause) => {
                self.actions.push_back(Action::Measure);
                self.fail(cause);
                self.is_over = true;
            }
        }
    }

    pub fn handle_timeout(&mut self, now: Duration) {
        let is_due = |time: Option<Duration>| time.is_some_and(|time| time <= now);
        if self.is_over {
            return;
        }
        if is_due(self.roll_call) {
            self.roll_call = None;
            let absent: Vec<_> = self
                .absent()
                .filter(|&slot| self.is_running(slot))
                .collect();
            self.actions
                .extend(absent.into_iter().map(Action::WarnOfAbsence));
        }
        while let Some((_, slot)) = self.quitters.pop_front_if(|&mut (due, _)| due <= now) {
            self.replace_quitter(slot);
        }
        if is_due(self.end_of_grace()) {
            self.stop_game(now);
        } else if is_due(self.deadline) {
            self.actions.push_back(Action::Measure);
            match self.phase() {
                Phase::Play => self.play_ran_out(now),
                _ => self.exit_ran_out(),
            }
        }
    }

    pub fn poll_deadline(&self) -> Option<Duration> {
        let quitter = self.quitters.front().map(|&(due, _)| due);
        let times = [self.deadline, self.roll_call, quitter, self.end_of_grace()];
        times.into_iter().flatten().min().filter(|_| !self.is_over)
    }

    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// Whether there is nothing left to wait for.
    pub fn is_over(&self) -> bool {
        self.is_over
    }

    pub fn phase(&self) -> Phase {
        self.phases.last().map_or(Phase::SetUp, |&(phase, _)| phase)
    }

    /// Each phase that was entered, and when.
    pub fn phases(&self) -> &[(Phase, Duration)] {
        &self.phases
    }

    pub fn presence(&self, slot: Slot) -> Option<Presence> {
        self.players[slot].presence
    }

    /// Whether results were seen that the game went on to replace.
    pub fn has_seen_draft_results(&self) -> bool {
        self.files.were_replaced
    }

    pub fn has_seen_a_crash(&self) -> bool {
        self.crash.is_some()
    }

    /// Whether the game came to an end of its own that was no failure, so its files are its last word.
    pub fn game_finished(&self) -> bool {
        self.began(Phase::PlayerExit).is_some()
            && self
                .fault
                .as_ref()
                .is_none_or(|&(phase, _)| phase >= Phase::PlayerExit)
    }

    fn began(&self, wanted: Phase) -> Option<Duration> {
        self.phases
            .iter()
            .find(|&&(phase, _)| phase == wanted)
            .map(|&(_, began)| began)
    }

    fn enter(&mut self, now: Duration, phase: Phase) {
        self.phases.push((phase, now));
        self.quitters.clear();
        let limit = match phase {
            Phase::Play => Some(self.terms.timeout),
            Phase::PlayerExit => Some(self.terms.exit_timeout),
            _ => None,
        };
        self.deadline = limit.map(|limit| now.saturating_add(limit));
        self.roll_call =
            (phase == Phase::Play && self.terms.judges_players).then(|| now + SLOW_TO_CONNECT);
    }

    /// Only the first failure counts; the rest follow from it.
    fn fail(&mut self, cause: Cause) {
        let phase = self.phase();
        self.fault.get_or_insert((phase, cause));
    }

    fn is_running(&self, slot: Slot) -> bool {
        self.players[slot].started.is_some() && self.players[slot].ended.is_none()
    }

    /// The slots whose players are known not to have got in.
    fn absent(&self) -> impl Iterator<Item = Slot> {
        let is_absent = |presence: Presence| presence < Presence::Connected;
        (0..self.players.len()).filter(move |&slot| self.presence(slot).is_some_and(is_absent))
    }

    fn player_ended(&mut self, now: Duration, slot: Slot, ending: Ending, game_answered: bool) {
        self.running_players -= usize::from(self.is_running(slot));
        self.last_exit = now;
        let left_early = self.phase() == Phase::Play && game_answered && self.game_done.is_none();
        self.players[slot].left_early = left_early;
        self.players[slot].ended = Some((now, ending.clone()));
        if let Ending::Lost(_) = ending {
            self.fault = Some((self.phase(), Cause::PlayerEnded(slot, ending)));
            self.is_over = true;
        } else if self.phase() == Phase::PlayerExit {
            self.end_if_all_have_left();
        } else if left_early && ending.is_success() {
            self.quitters.push_back((now + NORMAL_HEAD_START, slot));
        } else if left_early {
            self.stand_in(slot, ending);
            self.crash.get_or_insert(slot);
            if !self.terms.speaks_ask_protocol && self.terms.judges_players {
                self.deadline = self.deadline.min(Some(now + AFTER_A_CRASH));
            }
        }
    }

    /// In a game with a protocol of its own, a player may leave once it has nothing more to do.
    fn replace_quitter(&mut self, slot: Slot) {
        let never_came = self.presence(slot) == Some(Presence::NeverConnected);
        if self.game_done.is_none() && (self.terms.speaks_ask_protocol || never_came) {
            self.stand_in(slot, Ending::Status(0));
        }
    }

    fn stand_in(&mut self, slot: Slot, ending: Ending) {
        let stay = if self.terms.speaks_ask_protocol {
            Duration::ZERO
        } else {
            STAND_IN_STAY
        };
        self.players[slot].has_a_stand_in = true;
        self.actions.extend([
            Action::WarnOfExit(slot, ending),
            Action::StandIn { slot, stay },
        ]);
    }

    fn files_changed(&mut self, now: Duration) {
        self.files.changed = now;
        if self.phase() != Phase::Play {
            return;
        }
        match self.has_written_everything() {
            true => self.note_that_the_game_is_done(now),
            false => self.game_done = None,
        }
    }

    fn has_written_everything(&self) -> bool {
        let Files {
            has_results,
            has_replay,
            has_whole_replay,
            is_declared,
            are_drafts,
            ..
        } = self.files;
        match self.terms.finish {
            Finish::Files { needs_replay } => {
                is_declared || has_results && (has_replay || !needs_replay)
            }
            _ => is_declared || has_results && has_whole_replay && !are_drafts,
        }
    }

    fn note_that_the_game_is_done(&mut self, now: Duration) {
        if self.game_done.is_some() {
            return;
        }
        self.game_done = Some(now);
        let may_be_late =
            |slot| self.is_running(slot) && self.presence(slot) < Some(Presence::Connected);
        if (0..self.players.len()).any(may_be_late) {
            self.actions.push_back(Action::Measure);
        }
    }

    /// When to stop a game that has written its files and stays up.
    fn end_of_grace(&self) -> Option<Duration> {
        let Files {
            are_whole,
            has_replay,
            is_declared,
            changed,
            ..
        } = self.files;
        if self.phase() != Phase::Play || self.game_done.is_none() {
            return None;
        }
        let long = changed.max(self.last_report)
            + LONG_GRACE.min(self.terms.exit_timeout.max(SHORT_GRACE));
        match self.terms.finish {
            Finish::Exit => None,
            _ if !(are_whole || is_declared) || self.running_players > 0 => Some(long),
            // The contract has such a game write its results last.
            Finish::Files { .. } if has_replay => Some(changed),
            _ => Some(changed.max(self.last_exit) + SHORT_GRACE),
        }
    }

    fn game_ended(&mut self, now: Duration, ending: Ending) {
        if self.phase() >= Phase::PlayerExit {
            return;
        }
        let is_excused =
            matches!(self.terms.finish, Finish::Files { .. }) && self.game_done.is_some();
        self.is_over = matches!(ending, Ending::Lost(_));
        if !ending.is_success() && !is_excused {
            self.fail(Cause::GameEnded(ending));
        }
        self.note_that_the_game_is_done(now);
        self.await_players(now);
    }

    fn play_ran_out(&mut self, now: Duration) {
        let has_results = self.files.are_whole && !self.files.are_drafts;
        match (has_results || self.files.is_declared, self.terms.finish) {
            (false, _) => self.fail(Cause::Overdue),
            (true, Finish::Exit) => self.fail(Cause::DidNotExit),
            (true, _) => {}
        }
        self.stop_game(now);
    }

    fn stop_game(&mut self, now: Duration) {
        self.game_stopped = Some(now);
        self.game_done.get_or_insert(now);
        self.actions.push_back(Action::StopGame);
        self.await_players(now);
    }

    fn await_players(&mut self, now: Duration) {
        self.enter(now, Phase::PlayerExit);
        self.end_if_all_have_left();
    }

    /// After a failure the others still get their time, since they may have artifacts to write.
    fn end_if_all_have_left(&mut self) {
        let only_the_absent_remain = || {
            let absent = self.absent().filter(|&slot| self.is_running(slot));
            self.fault.is_some() && absent.count() == self.running_players
        };
        // A game that was over before its probes has had no players, and none is at fault.
        let has_had_players = self.began(Phase::Play).is_some();
        self.is_over |= self.running_players == 0
            || !has_had_players
            || !self.terms.judges_players
            || only_the_absent_remain();
    }

    fn exit_ran_out(&mut self) {
        if let Some(slot) = (0..self.players.len()).find(|&slot| self.is_running(slot)) {
            self.fail(Cause::Lingered(slot));
        }
        self.is_over = true;
    }
}
