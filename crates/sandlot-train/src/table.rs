//! One game at which learners play, episode after episode.

use std::sync::Arc;

use sandlot_base::seed;
use sandlot_core::referee::{Config, Player as Named};
use sandlot_core::{Miss, Slot, play_by_play};

use crate::opponent::{Checked, Player};
use crate::play::Play;
use crate::{Arrays, Encoding, Layout, Opponent, Raised};

/// A game with its types erased. Opponents move by themselves, so only learners are ever asked.
///
/// A `slot` must be one of the game's, and `choices` must have passed [`Layout::check`].
pub trait Table: Send {
    /// The shapes of its arrays.
    fn layout(&self) -> &Arc<Layout>;
    /// How many slots it has.
    fn slots(&self) -> usize;
    /// Starts the episode that `run-episode --seed` would. With `None`, the seed follows from the
    /// previous one.
    fn reset(&mut self, seed: Option<u64>) -> Result<(), Raised>;
    /// The seed of this episode.
    fn seed(&self) -> u64;
    /// Whether an episode has been started, and no opponent has failed in it.
    fn is_ready(&self) -> bool;
    /// Whether the episode has ended.
    fn is_over(&self) -> bool;
    /// Whether `slot` has yet to decide in this turn.
    fn is_asked(&self, slot: Slot) -> bool;
    /// Writes what `slot` knows.
    fn observe(&self, slot: Slot, arrays: Arrays);
    /// Decides for `slot`, and says whether that was legal. If not, the fallback is played.
    fn decide(&mut self, slot: Slot, choices: &[usize]) -> Result<bool, Raised>;
    /// What `slot` has earned since this was last called.
    fn take_reward(&mut self, slot: Slot) -> f32;
    /// By slot, once the episode has ended.
    fn scores(&self) -> Option<Vec<f64>>;
    /// The play-by-play so far, and at the end the result. It needs [`Setup::narrates`].
    fn narrate(&self) -> String;

    /// Decides for the only learner, and writes what it then knows. If the episode had ended, it
    /// starts the next in place of that. With `resets_at_once` it never waits for that next call.
    fn step(
        &mut self,
        slot: Slot,
        choices: &[usize],
        resets_at_once: bool,
        arrays: Arrays,
    ) -> Result<Report, Raised> {
        let mut report = Report::default();
        if self.is_over() {
            self.reset(None)?;
        } else {
            report.is_illegal = !self.decide(slot, choices)?;
            report.reward = self.take_reward(slot);
            if let Some(scores) = self.scores() {
                let mut observation = Vec::new();
                if resets_at_once {
                    observation = vec![0.0; arrays.observation.len()];
                    let last = Arrays {
                        observation: &mut observation,
                        mask: arrays.mask,
                    };
                    self.observe(slot, last);
                    self.reset(None)?;
                }
                report.ending = Some(Box::new(Ending {
                    scores,
                    observation,
                }));
            }
        }
        self.observe(slot, arrays);
        Ok(report)
    }
}

/// What [`Table::step`] gives, besides the arrays.
#[derive(Default)]
pub struct Report {
    /// What the learner earned.
    pub reward: f32,
    /// Whether the fallback was played.
    pub is_illegal: bool,
    /// `Some` if the episode ended in this step.
    pub ending: Option<Box<Ending>>,
}

/// How an episode ended.
pub struct Ending {
    /// By slot.
    pub scores: Vec<f64>,
    /// The last observation, if the next episode has begun; else it is empty.
    pub observation: Vec<f32>,
}

/// How a [`Table`] is set up.
#[derive(Clone)]
pub struct Setup {
    /// The game's config.
    pub config: serde_json::Value,
    /// The one slot of a learner, and who plays in the others. With `None`, all slots learn.
    pub against: Option<(Slot, Opponent)>,
    /// What a learner is paid for.
    pub reward: Reward,
    /// Whether it keeps every event, for [`Table::narrate`].
    pub narrates: bool,
}

/// What a learner is paid for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reward {
    /// Only the result, as [`Encoding::utility`].
    Outcome,
    /// The result, and each change in [`Encoding::standing`] on the way.
    Shaped,
}

pub(crate) struct TableOf<G: Encoding> {
    config: Config<G>,
    layout: Arc<Layout>,
    against: Option<(Slot, Checked<G>)>,
    reward: Reward,
    play: Play<G>,
    is_ready: bool,
    /// By slot. A learner's is `None`.
    opponents: Vec<Option<Player<G>>>,
    /// By slot, the worth of the state when it was last paid.
    paid: Vec<f32>,
}

impl<G: Encoding> TableOf<G> {
    pub fn new(setup: &Setup, layout: Arc<Layout>) -> Result<Self, String> {
        let config = Config::<G>::read(setup.config.clone())?;
        let against = match &setup.against {
            Some((slot, _)) if *slot >= config.slots() => {
                let last = config.slots() - 1;
                return Err(format!("slot must be from 0 to {last}, not {slot}"));
            }
            Some((slot, opponent)) => Some((*slot, Checked::new(opponent)?)),
            None => None,
        };
        Ok(Self {
            layout,
            against,
            reward: setup.reward,
            play: Play::start(&config, 0, setup.narrates),
            is_ready: false,
            opponents: Vec::with_capacity(config.slots()),
            paid: vec![0.0; config.slots()],
            config,
        })
    }

    /// Plays on until only learners are asked.
    #[inline]
    fn let_opponents_move(&mut self) -> Result<(), Raised> {
        self.is_ready = false;
        loop {
            let is_theirs = |&(slot, _): &(Slot, G::Ask)| self.opponents[slot].is_some();
            let Some(asked @ (slot, _)) = self.play.asks().find(is_theirs) else {
                self.is_ready = true;
                return Ok(());
            };
            if let Some(opponent) = &mut self.opponents[slot] {
                let action = opponent.answer(&self.config, &self.play, asked)?;
                self.play.decide(slot, action);
            }
        }
    }

    /// The sum of all rewards up to this state, but for a constant.
    #[inline]
    fn worth(&self, slot: Slot) -> f32 {
        let result = self.play.outcome();
        let result = result.map_or(0.0, |outcome| G::utility(&outcome, slot) as f32);
        match self.reward {
            Reward::Outcome => result,
            Reward::Shaped => result + G::standing(slot, &self.play.game.view(Some(slot))),
        }
    }
}

/// The seed of a table's next episode. Adding 1 would not do, since tables that start at
/// neighbouring seeds would repeat each other.
pub fn seed_after(seed: u64) -> u64 {
    seed::derived(&[b"sandlot next episode", &seed.to_le_bytes()])
}

impl<G: Encoding> Table for TableOf<G> {
    fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    fn slots(&self) -> usize {
        self.config.slots()
    }

    fn reset(&mut self, seed: Option<u64>) -> Result<(), Raised> {
        let seed = seed.unwrap_or_else(|| seed_after(self.play.seed));
        self.is_ready = false;
        self.play.restart(&self.config, seed);
        self.opponents.clear();
        for slot in 0..self.slots() {
            let opponent = self.against.as_ref().filter(|(own, _)| *own != slot);
            let player = opponent.map(|(_, opponent)| opponent.seat(slot, seed));
            self.opponents.push(player.transpose()?);
            self.paid[slot] = self.worth(slot);
        }
        self.let_opponents_move()
    }

    fn seed(&self) -> u64 {
        self.play.seed
    }

    fn is_ready(&self) -> bool {
        self.is_ready
    }

    fn is_over(&self) -> bool {
        self.play.is_over()
    }

    fn is_asked(&self, slot: Slot) -> bool {
        self.play.ask(slot).is_some()
    }

    #[inline]
    fn observe(&self, slot: Slot, arrays: Arrays) {
        self.play.observe(slot, &self.layout, arrays);
    }

    #[inline]
    fn decide(&mut self, slot: Slot, choices: &[usize]) -> Result<bool, Raised> {
        let Some(ask) = self.play.ask(slot) else {
            return Ok(choices.iter().all(|&choice| choice == 0));
        };
        let action = G::action(ask, &self.play.game.view(Some(slot)), choices);
        let is_legal = action.is_some();
        self.play.decide(slot, action.ok_or(Miss::IllegalAction));
        self.let_opponents_move().map(|()| is_legal)
    }

    #[inline]
    fn take_reward(&mut self, slot: Slot) -> f32 {
        let worth = self.worth(slot);
        worth - std::mem::replace(&mut self.paid[slot], worth)
    }

    #[inline]
    fn scores(&self) -> Option<Vec<f64>> {
        self.play.outcome().as_ref().map(G::scores)
    }

    fn narrate(&self) -> String {
        let names = Named::names(&self.config.players);
        let mut lines = play_by_play::<G>(self.play.events(), &names);
        lines.extend(self.play.outcome().as_ref().map(G::scoreboard));
        lines.join("\n")
    }
}
