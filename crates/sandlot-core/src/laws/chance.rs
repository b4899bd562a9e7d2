//! An episode whose chance can be seen and steered.

use serde_json::Value;

use crate::linked::{Draw, Linked};
use crate::referee::Config;
use crate::{Decision, Dice, Game, Odds, Slot};

/// How a search plays the rules `G`. It is [`Rolled`] for rules in Rust, and [`Linked`] for others.
pub trait Chance<G: Game> {
    /// Sets an episode up. Draw number N gives `forced[N]`, if that is among its options.
    fn start(config: &Config<G>, seed: u64, forced: &[Value], events: &mut Vec<G::Event>) -> Self;
    /// The state.
    fn game(&self) -> &G;
    /// Plays a turn, and the chance that follows it.
    fn step(&mut self, turn: &[Decision<G>], events: &mut Vec<G::Event>);
    /// The draws so far.
    fn draws(&self) -> &[Draw];
    /// The names of the draws that `onlooker` must not know now. Some may be yet to come.
    fn secrets(&self, onlooker: Option<Slot>) -> Vec<String>;
}

/// Rules whose chance is in [`Game::odds`]. Unless a draw is forced, it is the one of a
/// [`Match`](crate::Match) with the same seed.
pub struct Rolled<G: Game> {
    game: G,
    dice: Dice,
    forced: Vec<Value>,
    draws: Vec<Draw>,
    rolls: Vec<G::Roll>,
}

impl<G: Game> Rolled<G> {
    fn draw_chance(&mut self, events: &mut Vec<G::Event>) {
        // A roll need not have JSON or an equality, so it is known by how it prints.
        let label = |roll: &G::Roll| Value::from(format!("{roll:?}"));
        loop {
            let mut odds = Odds::default();
            self.game.odds(&mut odds);
            let options: Vec<_> = odds.probabilities().map(|(roll, _)| roll).collect();
            let Some(drawn) = odds.draw(&mut self.dice) else {
                return;
            };
            let wanted = self.forced.get(self.draws.len());
            let forced = options.iter().find(|roll| Some(&label(roll)) == wanted);
            let roll = forced.copied().unwrap_or(drawn);
            self.draws.push(Draw {
                name: format!("roll {}", self.draws.len() + 1),
                options: options.iter().map(label).collect(),
                value: label(&roll),
            });
            self.rolls.push(roll);
            self.game.roll(roll, events);
        }
    }
}

impl<G: Game> Chance<G> for Rolled<G> {
    fn start(config: &Config<G>, seed: u64, forced: &[Value], events: &mut Vec<G::Event>) -> Self {
        let mut started = Self {
            game: G::new(&config.settings, config.slots(), seed, events),
            dice: Dice::new(seed),
            forced: forced.to_vec(),
            draws: Vec::new(),
            rolls: Vec::new(),
        };
        started.draw_chance(events);
        started
    }

    fn game(&self) -> &G {
        &self.game
    }

    fn step(&mut self, turn: &[Decision<G>], events: &mut Vec<G::Event>) {
        self.game.play(turn, events);
        self.draw_chance(events);
    }

    fn draws(&self) -> &[Draw] {
        &self.draws
    }

    fn secrets(&self, onlooker: Option<Slot>) -> Vec<String> {
        let draws = self.rolls.iter().zip(&self.draws);
        let secret = draws.filter(|&(&roll, _)| self.game.is_secret(roll, onlooker));
        secret.map(|(_, draw)| draw.name.clone()).collect()
    }
}

impl Chance<Self> for Linked {
    fn start(config: &Config<Self>, seed: u64, forced: &[Value], events: &mut Vec<Value>) -> Self {
        Self::start(&config.settings, config.slots(), seed, Some(forced), events)
    }

    fn game(&self) -> &Self {
        self
    }

    fn step(&mut self, turn: &[Decision<Self>], events: &mut Vec<Value>) {
        self.play(turn, events);
    }

    fn draws(&self) -> &[Draw] {
        self.draws()
    }

    fn secrets(&self, onlooker: Option<Slot>) -> Vec<String> {
        self.secrets(onlooker)
    }
}
