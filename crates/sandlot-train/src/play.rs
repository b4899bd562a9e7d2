//! A match whose slots decide one at a time.

use sandlot_core::referee::frames::Frame;
use sandlot_core::referee::{Config, Rejected, policy_seed};
use sandlot_core::{Decision, Match, Miss, Slot};

use crate::{Arrays, Encoding, Layout, Seen};

/// One episode. The decisions of a turn are held back until all are in, so none is seen early.
pub(crate) struct Play<G: Encoding> {
    pub game: Match<G>,
    pub seed: u64,
    /// Those that some slot has not been told; or all, if `keeps_events`.
    events: Vec<G::Event>,
    keeps_events: bool,
    memory: G::Memory,
    seats: Vec<Seat<G>>,
    turn: Vec<Decision<G>>,
    open_asks: usize,
}

struct Seat<G: Encoding> {
    /// What it has yet to answer.
    ask: Option<G::Ask>,
    ask_id: u64,
    /// Where the events begin that came after its previous decision.
    news_from: usize,
}

impl<G: Encoding> Seat<G> {
    const NEW: Self = Self {
        ask: None,
        ask_id: 0,
        news_from: 0,
    };
}

impl<G: Encoding> Play<G> {
    pub fn start(config: &Config<G>, seed: u64, keeps_events: bool) -> Self {
        let mut events = Vec::new();
        let mut play = Self {
            game: Match::start(&config.settings, config.slots(), seed, &mut events),
            seed,
            events,
            keeps_events,
            memory: G::Memory::default(),
            seats: (0..config.slots()).map(|_| Seat::NEW).collect(),
            turn: Vec::with_capacity(config.slots()),
            open_asks: 0,
        };
        play.open_turn(0);
        play
    }

    /// Starts another episode in the same memory, so that a thousand tables stay close together.
    pub fn restart(&mut self, config: &Config<G>, seed: u64) {
        self.events.clear();
        self.game = Match::start(&config.settings, config.slots(), seed, &mut self.events);
        self.seed = seed;
        self.memory = G::Memory::default();
        self.seats.fill_with(|| Seat::NEW);
        self.turn.clear();
        self.open_asks = 0;
        self.open_turn(0);
    }

    #[inline(always)]
    fn open_turn(&mut self, events_before: usize) {
        for event in &self.events[events_before..] {
            G::remember(&mut self.memory, event);
        }
        for (slot, ask) in self.game.asks() {
            self.seats[slot].ask = Some(ask);
            self.seats[slot].ask_id += 1;
            self.open_asks += 1;
        }
    }

    /// What `slot` has yet to answer.
    #[inline]
    pub fn ask(&self, slot: Slot) -> Option<G::Ask> {
        self.seats.get(slot)?.ask
    }

    /// The asks that are still open, in slot order.
    #[inline]
    pub fn asks(&self) -> impl Iterator<Item = (Slot, G::Ask)> {
        let seats = self.seats.iter().enumerate();
        seats.filter_map(|(slot, seat)| Some((slot, seat.ask?)))
    }

    /// `None` until the game is over.
    #[inline]
    pub fn outcome(&self) -> Option<G::Outcome> {
        self.is_over().then(|| self.game.game().outcome())
    }

    #[inline]
    pub fn is_over(&self) -> bool {
        self.open_asks == 0
    }

    /// What has become public since the slot's previous decision.
    #[inline]
    pub fn news(&self, slot: Slot) -> &[G::Event] {
        &self.events[self.seats[slot].news_from..]
    }

    pub fn ask_id(&self, slot: Slot) -> u64 {
        self.seats[slot].ask_id
    }

    pub fn events(&self) -> &[G::Event] {
        &self.events
    }

    /// Settles the slot's open ask, and plays the turn if that was its last.
    #[inline(always)]
    pub fn decide(&mut self, slot: Slot, action: Result<G::Action, Miss>) {
        let seat = &mut self.seats[slot];
        let Some(ask) = seat.ask.take() else { return };
        seat.news_from = self.events.len();
        let decision = match action {
            Ok(action) => Decision::answered(slot, ask, action),
            Err(reason) => self.game.missed(slot, ask, reason),
        };
        self.turn.push(decision);
        self.open_asks -= 1;
        if self.open_asks > 0 {
            return;
        }
        if self.turn.len() > 1 {
            self.turn.sort_unstable_by_key(|decision| decision.slot);
        }
        let mut events_before = self.events.len();
        // The events of a thousand whole games would not fit in the processor's cache.
        if !self.keeps_events && self.seats.iter().all(|it| it.news_from == events_before) {
            self.events.clear();
            self.seats.iter_mut().for_each(|seat| seat.news_from = 0);
            events_before = 0;
        }
        // The turn was made from the match's own asks, so the match takes it.
        let _ = self.game.step(&self.turn, &mut self.events);
        self.turn.clear();
        self.open_turn(events_before);
    }

    /// Writes what `slot` knows.
    #[inline]
    pub fn observe(&self, slot: Slot, layout: &Layout, arrays: Arrays) {
        let seen = Seen::<G> {
            slot,
            ask: self.ask(slot),
            view: &self.game.view(Some(slot)),
            memory: &self.memory,
        };
        layout.fill(seen, arrays);
    }

    /// The frame that a referee would send for the slot's open ask.
    pub fn frame<'a>(
        &'a self,
        config: &Config<G>,
        (slot, ask): (Slot, G::Ask),
        rejected: Option<&'a Rejected>,
    ) -> Frame<'a, G> {
        let (game, ask_id) = (self.game.game(), self.ask_id(slot));
        Frame::Observation {
            game: G::NAME,
            slot,
            ask,
            ask_id,
            timeout_seconds: config.action_timeout_seconds,
            policy_seed: policy_seed(self.seed, slot),
            legal: game.legal(slot, ask),
            action_schema: (ask_id == 1)
                .then(|| game.action_schema(slot, ask))
                .flatten(),
            state: game.view(Some(slot)),
            events: self.news(slot),
            rejected,
        }
    }
}
