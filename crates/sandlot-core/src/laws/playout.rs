//! One episode of a search: played from a script or at random, with a note of what everyone saw.

use std::collections::BTreeSet;

use sandlot_base::json;
use serde_json::{Value, json};

use super::Chance;
use super::moves::{Move, Moves, Script};
use crate::fault::{self, Trail};
use crate::referee::Config;
use crate::{Game, Slot};

/// How much of each state is noted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Only the rules that a game between programs needs are called.
    Quick,
    /// Also every other view, every picture, and the secrets.
    Thorough,
}

/// One state of a playout.
pub struct Moment {
    /// How many decisions led to it.
    pub moves: usize,
    /// How many draws did.
    pub draws: usize,
    /// Who is asked in it.
    pub asked: Vec<Slot>,
    /// For each slot and then a spectator, all that it is shown.
    pub sights: Vec<Value>,
    /// For the same, the draws that it must not know.
    pub secrets: Vec<Vec<usize>>,
    /// Every name that the rules give as secret from anyone.
    pub secret_names: BTreeSet<String>,
}

pub struct Playout<C> {
    pub episode: C,
    /// Empty unless it is [`Depth::Thorough`].
    pub moments: Vec<Moment>,
    /// `None` if the moves ran out first.
    pub outcome: Option<Value>,
}

/// What all playouts of one config share.
pub struct Stage<'a, G: Game> {
    pub config: &'a Config<G>,
    pub trail: &'a Trail<G>,
}

impl<G: Game> Stage<'_, G> {
    /// Each slot, and then a spectator.
    pub fn onlookers(&self) -> impl Iterator<Item = Option<Slot>> + use<G> {
        (0..self.config.slots()).map(Some).chain([None])
    }

    /// Plays until the game or the moves end. `script` gets each answer before the rules do, so
    /// that it is whole after a fault.
    pub fn play<C: Chance<G>>(
        &self,
        (seed, forced): (u64, &[Value]),
        mut moves: Moves,
        depth: Depth,
        script: &mut Script,
    ) -> Playout<C> {
        self.trail.begin(seed);
        script.clear();
        let mut events = Vec::new();
        let mut playout = Playout {
            episode: C::start(self.config, seed, forced, &mut events),
            moments: Vec::new(),
            outcome: None,
        };
        loop {
            let game = playout.episode.game();
            let slots = 0..self.config.slots();
            let asks: Vec<_> = slots
                .filter_map(|slot| Some((slot, game.ask(slot)?)))
                .collect();
            if depth == Depth::Thorough {
                playout
                    .moments
                    .push(self.moment(&playout.episode, script.len(), &events));
            }
            if asks.is_empty() {
                playout.outcome = Some(self.outcome(game));
                return playout;
            } else if script.len() >= self.config.about.most_moves {
                fault::no_end(self.config.about.most_moves);
            }
            let mut turn = Vec::new();
            for (slot, ask) in asks {
                let Some(decision) = moves.decide(game, (slot, ask), script.len()) else {
                    return playout;
                };
                script.push(Move::of(&decision));
                turn.push(decision);
            }
            self.trail.add(&turn);
            events.clear();
            playout.episode.step(&turn, &mut events);
        }
    }

    fn moment<C: Chance<G>>(&self, episode: &C, moves: usize, events: &[G::Event]) -> Moment {
        let game = episode.game();
        let events = fault::value("an event", &events);
        let sight = |onlooker: Option<Slot>| {
            let asked = onlooker.and_then(|slot| Some((slot, game.ask(slot)?)));
            json!({
                "view": fault::value("a view", &game.view(onlooker)),
                "ask": asked.map(|(_, ask)| json::value(&ask)),
                "legal": asked.map(|(slot, ask)| game.legal(slot, ask)),
                "events": events,
                "picture": game.picture(onlooker).inspect(|picture| check_picture(picture)),
            })
        };
        let slots = 0..self.config.slots();
        let named = |onlooker| BTreeSet::from_iter(episode.secrets(onlooker));
        let names: Vec<_> = self.onlookers().map(named).collect();
        let numbers = |names: &BTreeSet<String>| {
            let draws = episode.draws();
            Vec::from_iter((0..draws.len()).filter(|&number| names.contains(&draws[number].name)))
        };
        Moment {
            moves,
            draws: episode.draws().len(),
            asked: slots.filter(|&slot| game.ask(slot).is_some()).collect(),
            sights: self.onlookers().map(sight).collect(),
            secrets: names.iter().map(numbers).collect(),
            secret_names: names.into_iter().flatten().collect(),
        }
    }

    fn outcome(&self, game: &G) -> Value {
        let outcome = fault::value("the outcome", &game.outcome());
        let is_sound = outcome["scores"].as_array().is_some_and(|scores| {
            scores.len() == self.config.slots() && scores.iter().all(Value::is_number)
        });
        if !is_sound {
            let outcome = json::brief(&outcome);
            fault::raise(format!(
                "`scores` must have a finite number for each slot: {outcome}"
            ));
        }
        outcome
    }
}

fn check_picture(picture: &str) {
    if !picture.contains("<svg") {
        let start = sandlot_base::text::one_line(picture, 60);
        fault::raise(format!(
            "a picture must be an <svg> element, and not: {start}"
        ));
    }
}
