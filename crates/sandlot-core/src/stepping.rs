//! The step API, which is the only code that moves a game forward.

use std::fmt;

use crate::{Decision, Dice, Game, Miss, Odds, Slot};

/// One play-through of a game, moved a turn at a time. It has no clock and no players.
///
/// Chance is drawn within each step, so a match is always either asking or over. A clone has the
/// same dice, and so draws what the original would.
#[derive(Clone)]
pub struct Match<G: Game> {
    game: G,
    slots: usize,
    dice: Dice,
    /// Empty between steps. It is kept only so that a step need not allocate.
    odds: Odds<G::Roll>,
}

/// Whether a match goes on.
#[derive(Clone, Debug, PartialEq)]
pub enum Status<Outcome> {
    /// At least one slot is asked.
    Asking,
    /// Nobody is asked any more.
    Over(Outcome),
}

/// The decisions given to [`Match::step`] are not those that the turn asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrongTurn;

impl fmt::Display for WrongTurn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a turn takes one decision for each open ask, in slot order")
    }
}

impl std::error::Error for WrongTurn {}

impl<G: Game> Match<G> {
    /// Sets a game up, and adds what that makes public to `events`.
    pub fn start(
        settings: &G::Settings,
        slots: usize,
        seed: u64,
        events: &mut Vec<G::Event>,
    ) -> Self {
        let mut started = Self::before_chance(settings, slots, seed, events);
        started.draw_chance(events);
        started
    }

    /// [`Self::start`], for a caller that goes on with [`Self::roll_once`].
    pub(crate) fn before_chance(
        settings: &G::Settings,
        slots: usize,
        seed: u64,
        events: &mut Vec<G::Event>,
    ) -> Self {
        Self {
            game: G::new(settings, slots, seed, events),
            slots,
            dice: Dice::new(seed),
            odds: Odds::default(),
        }
    }

    /// The whole state, secrets included. It says what is legal, and parses answers.
    #[inline]
    pub fn game(&self) -> &G {
        &self.game
    }

    /// The open asks, in slot order.
    #[inline]
    pub fn asks(&self) -> impl Iterator<Item = (Slot, G::Ask)> {
        (0..self.slots).filter_map(|slot| Some((slot, self.game.ask(slot)?)))
    }

    /// What `slot` may know; for `None`, what a spectator may.
    #[inline]
    pub fn view(&self, slot: Option<Slot>) -> G::View {
        self.game.view(slot)
    }

    /// Whether it is over, and if so how it ended.
    pub fn status(&self) -> Status<G::Outcome> {
        match self.asks().next() {
            Some(_) => Status::Asking,
            None => Status::Over(self.game.outcome()),
        }
    }

    /// The decision for a slot that gave no valid answer: the game's fallback.
    pub fn missed(&self, slot: Slot, ask: G::Ask, reason: Miss) -> Decision<G> {
        Decision {
            slot,
            ask,
            action: self.game.fallback(slot, ask),
            fallback: Some(reason),
            retries: 0,
        }
    }

    /// Plays a turn and the chance that follows it, and adds what became public to `events`.
    /// The actions must be legal, as those from [`Game::parse`] are.
    #[inline]
    pub fn step(
        &mut self,
        turn: &[Decision<G>],
        events: &mut Vec<G::Event>,
    ) -> Result<(), WrongTurn> {
        let decided = turn.iter().map(|decision| (decision.slot, decision.ask));
        if turn.is_empty() || !self.asks().eq(decided) {
            return Err(WrongTurn);
        }
        self.step_unchecked(turn, events);
        Ok(())
    }

    /// [`Self::step`], for a caller that has just made `turn` from [`Self::asks`].
    #[inline(always)]
    pub(crate) fn step_unchecked(&mut self, turn: &[Decision<G>], events: &mut Vec<G::Event>) {
        self.play_before_chance(turn, events);
        self.draw_chance(events);
    }

    #[inline(always)]
    pub(crate) fn play_before_chance(&mut self, turn: &[Decision<G>], events: &mut Vec<G::Event>) {
        self.game.play(turn, events);
    }

    /// Lets chance move once, and says whether it had anything to decide. `watch` sees the odds first.
    #[inline(always)]
    pub(crate) fn roll_once(
        &mut self,
        events: &mut Vec<G::Event>,
        watch: impl FnOnce(&G, &Odds<G::Roll>),
    ) -> bool {
        self.game.odds(&mut self.odds);
        watch(&self.game, &self.odds);
        let Some(roll) = self.odds.draw(&mut self.dice) else {
            return false;
        };
        self.game.roll(roll, events);
        true
    }

    #[inline(always)]
    fn draw_chance(&mut self, events: &mut Vec<G::Event>) {
        while self.roll_once(events, |_, _| {}) {}
    }
}
