//! The referee as a state machine. It holds no clock and no socket.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use sandlot_base::text;
use serde::{Deserialize, Serialize};

use super::config::{Config, Fallbacks, Results, seconds};
use super::overdue::Overdue;
use crate::fault::{self, Trail};
use crate::{About, Decision, Game, Legal, Match, Miss, Slot, luck};

/// Runs one episode.
///
/// Tell it what happened through the `handle_*` methods, each with the time since the episode was
/// set up. After each, drain [`Referee::poll_ask`] and [`Referee::poll_fallback`], and call
/// [`Referee::handle_timeout`] no later than [`Referee::poll_deadline`].
pub struct Referee<G: Game> {
    game: Match<G>,
    about: Arc<About>,
    trail: Option<Arc<Trail<G>>>,
    seed: u64,
    phase: Phase,
    action_timeout: Duration,
    startup_grace: Duration,
    seats: Vec<Seat<G>>,
    events: Vec<G::Event>,
    /// Every decision so far. Those from `turn_start` on belong to the open turn.
    decisions: Vec<Decision<G>>,
    turn_start: usize,
    open_asks: usize,
    misses: VecDeque<MissedAsk<G>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Gathering { until: Duration },
    Playing,
    Over,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Link {
    Awaited,
    Connected,
    Gone,
}

struct Seat<G: Game> {
    link: Link,
    policy_seed: u64,
    last_ask_id: u64,
    has_been_asked: bool,
    /// Whether an ask has gone out on the current connection.
    has_sent_an_ask: bool,
    open: Option<Open>,
    overdue: Overdue<G>,
    rejected: Option<Rejected>,
    events_sent: usize,
    fallbacks: Fallbacks,
}

#[derive(Clone, Copy)]
struct Open {
    decision: usize,
    since: Duration,
    due: Duration,
    events_from: usize,
    sent: bool,
}

/// Why a reply is no answer.
#[derive(Clone, Debug)]
pub struct Invalid {
    /// The kind of fault.
    pub reason: Miss,
    /// The fault in words for the policy's author.
    pub detail: String,
}

/// Tells a slot why its previous ask got no valid answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejected {
    /// The ask that got none.
    pub ask_id: u64,
    /// The kind of fault.
    pub reason: Miss,
    /// The fault in words for the policy's author.
    pub detail: String,
}

/// An ask to put to a slot.
pub struct Asked<'a, G: Game> {
    /// The game's name.
    pub name: &'a str,
    /// Who is asked.
    pub slot: Slot,
    /// What it is asked.
    pub ask: G::Ask,
    /// Counts this slot's asks, from 1.
    pub ask_id: u64,
    /// Whether it is the first on this connection.
    pub is_first: bool,
    /// When the fallback is played, as a time since the episode was set up.
    pub due: Duration,
    /// The seed for the policy's own dice.
    pub policy_seed: u64,
    /// The slot's view.
    pub state: G::View,
    /// What has become public since the slot's previous ask.
    pub events: &'a [G::Event],
    /// Why the previous answer did not count, if it did not.
    pub rejected: Option<&'a Rejected>,
    /// Private, so that whoever is given an ask cannot read the secrets.
    game: &'a G,
}

impl<G: Game> Asked<'_, G> {
    /// The choices that the slot has.
    pub fn legal(&self) -> Legal {
        self.game.legal(self.slot, self.ask)
    }

    /// Lists the slot's actions, if the game does that.
    #[inline]
    pub fn actions(&self, actions: &mut Vec<G::Action>) {
        self.game.actions(self.slot, self.ask, actions);
    }

    /// The schema of an answer, if the game has one.
    pub fn action_schema(&self) -> Option<serde_json::Value> {
        self.game.action_schema(self.slot, self.ask)
    }
}

/// An ask that was missed. This is for the operator: it can give a secret commit away.
pub struct MissedAsk<G: Game> {
    /// Who missed it.
    pub slot: Slot,
    /// What it was asked.
    pub ask: G::Ask,
    /// What the slot is told.
    pub why: Rejected,
}

/// What became of a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    /// It was taken as the reply to the open ask, valid or not, after this long.
    Taken(Duration),
    /// It was late, or no ask was open.
    Dropped,
}

impl<G: Game> Referee<G> {
    /// Sets an episode up. The first ask waits for the slots to connect.
    pub fn new(config: &Config<G>, seed: u64) -> Self {
        Self::on_trail(config, seed, None)
    }

    /// The same, and each turn goes on `trail` before the rules are given it.
    pub fn on_trail(config: &Config<G>, seed: u64, trail: Option<Arc<Trail<G>>>) -> Self {
        trail.iter().for_each(|trail| trail.begin(seed));
        let seat = |slot| Seat {
            link: Link::Awaited,
            policy_seed: policy_seed(seed, slot),
            last_ask_id: 0,
            has_been_asked: false,
            has_sent_an_ask: false,
            open: None,
            overdue: Overdue::default(),
            rejected: None,
            events_sent: 0,
            fallbacks: Fallbacks::default(),
        };
        let mut events = Vec::with_capacity(G::EXPECTED_LENGTH);
        Self {
            game: Match::start(&config.settings, config.slots(), seed, &mut events),
            about: config.about.clone(),
            trail,
            seed,
            phase: Phase::Gathering {
                until: seconds(config.player_connect_timeout_seconds),
            },
            action_timeout: seconds(config.action_timeout_seconds),
            startup_grace: seconds(config.startup_grace_seconds),
            seats: (0..config.slots()).map(seat).collect(),
            events,
            decisions: Vec::with_capacity(G::EXPECTED_LENGTH),
            turn_start: 0,
            open_asks: 0,
            misses: VecDeque::new(),
        }
    }

    /// `slot` has a new connection, which replaces any older one.
    pub fn handle_connect(&mut self, now: Duration, slot: Slot) {
        self.handle_timeout(now);
        let seat = &mut self.seats[slot];
        seat.link = Link::Connected;
        seat.has_sent_an_ask = false;
        seat.overdue.clear();
        if let Some(open) = &mut seat.open {
            open.sent = false;
        }
        self.advance(now);
    }

    /// `slot` has lost its connection. Its asks fall back at once until it has a new one.
    pub fn handle_disconnect(&mut self, now: Duration, slot: Slot) {
        self.handle_timeout(now);
        self.seats[slot].link = Link::Gone;
        self.miss_as_absent(slot);
        self.advance(now);
    }

    /// `slot` has replied. `read` checks the reply as an answer to an ask, in the state in which that
    /// was asked. It may be given an overdue ask too, to tell a late reply from a timely one.
    #[inline]
    pub fn handle_reply(
        &mut self,
        now: Duration,
        slot: Slot,
        ask_id: Option<u64>,
        read: impl Fn(&G, Slot, G::Ask) -> Result<G::Action, Invalid>,
    ) -> Reply {
        let latest_id = self.seats[slot].last_ask_id;
        if self.seats[slot].open.is_some_and(|open| open.due <= now) {
            self.handle_timeout(now);
        }
        let seat = &mut self.seats[slot];
        // Nobody can answer an ask that the time-out above has only just opened.
        let Some(open) = seat.open.filter(|_| seat.last_ask_id == latest_id) else {
            seat.overdue.settle(ask_id);
            return Reply::Dropped;
        };
        let answer = read(self.game.game(), slot, self.decisions[open.decision].ask);
        let is_for_the_open_ask = match ask_id {
            Some(id) => id == latest_id,
            // A reply that names no ask is for the oldest, unless it fits only the open one.
            None => match seat.overdue.oldest(&self.decisions) {
                Some((then, ask)) => answer.is_ok() && read(then, slot, ask).is_err(),
                None => true,
            },
        };
        if !is_for_the_open_ask {
            seat.overdue.settle(ask_id);
            return Reply::Dropped;
        }
        seat.overdue.clear();
        match answer {
            Ok(action) => {
                self.decisions[open.decision].action = Some(action);
                seat.open = None;
                seat.rejected = None;
                self.open_asks -= 1;
            }
            Err(invalid) => self.refuse(slot, open, invalid),
        }
        self.advance(now);
        Reply::Taken(now.saturating_sub(open.since))
    }

    /// Time has passed. Every ask that is due by `now` gets its fallback.
    pub fn handle_timeout(&mut self, now: Duration) {
        for slot in 0..self.seats.len() {
            let seat = &mut self.seats[slot];
            let Some(open) = seat.open.filter(|open| open.due <= now) else {
                continue;
            };
            seat.overdue
                .add(seat.last_ask_id, open.decision, &self.game, self.turn_start);
            let late = Invalid {
                reason: Miss::Timeout,
                detail: format!("no reply within {}", text::duration(open.due - open.since)),
            };
            self.miss(slot, late);
        }
        self.advance(now);
    }

    /// The next ask to send. Its clock is running.
    #[inline]
    pub fn poll_ask(&mut self) -> Option<Asked<'_, G>> {
        let unsent = |seat: &Seat<G>| seat.open.is_some_and(|open| !open.sent);
        let slot = self.seats.iter().position(unsent)?;
        let seat = &mut self.seats[slot];
        let open = seat.open.as_mut()?;
        open.sent = true;
        seat.events_sent = self.events.len();
        Some(Asked {
            name: &self.about.name,
            slot,
            ask: self.decisions[open.decision].ask,
            ask_id: seat.last_ask_id,
            is_first: !std::mem::replace(&mut seat.has_sent_an_ask, true),
            due: open.due,
            policy_seed: seat.policy_seed,
            state: self.game.view(Some(slot)),
            game: self.game.game(),
            events: &self.events[open.events_from..],
            rejected: seat.rejected.as_ref(),
        })
    }

    /// The next ask that was missed.
    pub fn poll_fallback(&mut self) -> Option<MissedAsk<G>> {
        self.misses.pop_front()
    }

    /// `None` once the episode is over.
    pub fn poll_deadline(&self) -> Option<Duration> {
        match self.phase {
            Phase::Gathering { until } => Some(until),
            _ => self
                .seats
                .iter()
                .filter_map(|seat| Some(seat.open?.due))
                .min(),
        }
    }

    /// `Some` once the episode is over.
    pub fn results(&self) -> Option<Results<G>> {
        if self.phase != Phase::Over {
            return None;
        }
        let fallbacks = self.seats.iter().map(|seat| seat.fallbacks).collect();
        Some(Results {
            outcome: self.game().outcome(),
            seed: Some(self.seed),
            fallbacks,
        })
    }

    /// The luck of slot 0's side in a finished episode, if the game has a value function. `policies`
    /// names, by slot, those of the game's own policies that played.
    pub fn luck(&self, config: &Config<G>, policies: &[Option<String>]) -> Option<f64> {
        luck::of_episode(config, self.seed, (self.decisions(), self.game()), policies)
    }

    /// What `slot` has yet to answer.
    pub fn open_ask(&self, slot: Slot) -> Option<G::Ask> {
        self.seats[slot]
            .open
            .map(|open| self.decisions[open.decision].ask)
    }

    /// The whole state, secrets included.
    pub fn game(&self) -> &G {
        self.game.game()
    }

    /// What a spectator may know.
    pub fn public_view(&self) -> G::View {
        self.game.view(None)
    }

    /// All that has become public so far.
    pub fn events(&self) -> &[G::Event] {
        &self.events
    }

    /// What has become public since the last ask to `slot`.
    pub fn unsent_events(&self, slot: Slot) -> &[G::Event] {
        &self.events[self.seats[slot].events_sent..]
    }

    /// The decisions of all finished turns, secret ones among them.
    pub fn decisions(&self) -> &[Decision<G>] {
        &self.decisions[..self.turn_start]
    }

    /// Plays every turn that has no ask left open.
    // This and what it calls are always inlined, since a call would cost as much as their work.
    #[inline(always)]
    fn advance(&mut self, now: Duration) {
        if let Phase::Gathering { until } = self.phase
            && (now >= until || self.seats.iter().all(|seat| seat.link != Link::Awaited))
        {
            self.phase = Phase::Playing;
            self.open_turn(now);
        }
        while self.open_asks == 0 && self.phase == Phase::Playing {
            let turn = &self.decisions[self.turn_start..];
            if self.turn_start >= self.about.most_moves {
                fault::no_end(self.about.most_moves);
            }
            if let Some(trail) = &self.trail {
                trail.add(turn);
            }
            self.game.step_unchecked(turn, &mut self.events);
            self.turn_start = self.decisions.len();
            self.open_turn(now);
        }
    }

    #[inline(always)]
    fn open_turn(&mut self, now: Duration) {
        for slot in 0..self.seats.len() {
            let Some(ask) = self.game.game().ask(slot) else {
                continue;
            };
            let seat = &mut self.seats[slot];
            let connected = seat.link == Link::Connected;
            let mut due = now + self.action_timeout;
            if connected && !seat.has_been_asked {
                seat.has_been_asked = true;
                due += self.startup_grace;
            }
            seat.last_ask_id += 1;
            let (decision, events_from) = (self.decisions.len(), seat.events_sent);
            seat.open = Some(Open {
                decision,
                since: now,
                due,
                events_from,
                sent: false,
            });
            self.decisions.push(Decision {
                slot,
                ask,
                action: None,
                fallback: None,
                retries: 0,
            });
            self.open_asks += 1;
            if !connected {
                self.miss_as_absent(slot);
            }
        }
        if self.decisions.len() == self.turn_start {
            self.phase = Phase::Over;
        }
    }

    /// Asks again if the game allows another attempt.
    #[cold]
    fn refuse(&mut self, slot: Slot, open: Open, invalid: Invalid) {
        let retries = &mut self.decisions[open.decision].retries;
        if *retries + 1 >= G::ATTEMPTS {
            return self.miss(slot, invalid);
        }
        *retries += 1;
        let seat = &mut self.seats[slot];
        seat.open = Some(Open {
            sent: false,
            events_from: seat.events_sent,
            ..open
        });
        seat.reject(invalid);
    }

    #[cold]
    fn miss_as_absent(&mut self, slot: Slot) {
        let detail = match self.seats[slot].link {
            Link::Awaited => "the slot never connected",
            _ => "the slot's connection was closed",
        };
        self.miss(
            slot,
            Invalid {
                reason: Miss::Disconnected,
                detail: detail.to_owned(),
            },
        );
    }

    /// Closes the slot's open ask, if it has one, with the game's fallback.
    #[cold]
    fn miss(&mut self, slot: Slot, invalid: Invalid) {
        let seat = &mut self.seats[slot];
        let Some(open) = seat.open.take() else { return };
        self.open_asks -= 1;
        let decision = &mut self.decisions[open.decision];
        decision.action = self.game.game().fallback(slot, decision.ask);
        decision.fallback = Some(invalid.reason);
        seat.fallbacks.add(invalid.reason, 1);
        let why = seat.reject(invalid).clone();
        self.misses.push_back(MissedAsk {
            slot,
            ask: decision.ask,
            why,
        });
    }
}

impl<G: Game> Seat<G> {
    fn reject(&mut self, Invalid { reason, detail }: Invalid) -> &Rejected {
        self.rejected.insert(Rejected {
            ask_id: self.last_ask_id,
            reason,
            detail,
        })
    }
}

/// A slot's own seed: one-way, so that it does not give the game's away, and below 2^53.
pub fn policy_seed(seed: u64, slot: Slot) -> u64 {
    sandlot_base::seed::derived(&[
        b"sandlot policy seed",
        &seed.to_le_bytes(),
        &(slot as u64).to_le_bytes(),
    ])
}
