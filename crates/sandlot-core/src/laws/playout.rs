//! One episode of a search: played from a script or at random, with a note of what everyone saw.

use sandlot_base::json;
use serde_json::{Value, json};

use super::Chance;
use crate::fault::{self, Trail};
use crate::referee::Config;
use crate::{Decision, Dice, Game, Miss, Object, Slot};

/// For each ask in turn, its answer. `None` is a miss.
pub type Script = Vec<Option<Object>>;

/// Where a playout's answers come from.
pub enum Moves<'a> {
    /// Random ones, no more than so many. One ask in twenty is missed.
    Random(Box<Dice>, usize),
    /// Every ask is missed, as when no player comes.
    Missed,
    /// These. One that is not legal is a miss.
    Loose(&'a [Option<Object>]),
    /// These, up to the first that is not legal.
    Exact(&'a [Option<Object>]),
}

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
    /// Whether the rules say that anything is secret.
    pub has_secrets: bool,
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
                let Some((answer, decision)) = moves.decide(game, (slot, ask), script.len()) else {
                    return playout;
                };
                script.push(answer);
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
        let secrets: Vec<_> = self
            .onlookers()
            .map(|it| episode.secret_draws(it))
            .collect();
        Moment {
            moves,
            draws: episode.draws().len(),
            asked: slots.filter(|&slot| game.ask(slot).is_some()).collect(),
            sights: self.onlookers().map(sight).collect(),
            has_secrets: secrets.iter().any(Option::is_some),
            secrets: secrets.into_iter().map(Option::unwrap_or_default).collect(),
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

impl Moves<'_> {
    /// The answer to ask number `index`, and the decision that comes of it. With `None` they end.
    fn decide<G: Game>(
        &mut self,
        game: &G,
        (slot, ask): (Slot, G::Ask),
        index: usize,
    ) -> Option<(Option<Object>, Decision<G>)> {
        let answer = match self {
            Self::Random(_, most) if index >= *most => return None,
            Self::Random(dice, _) => {
                (dice.below(20) > 0).then(|| game.legal(slot, ask).random(dice))
            }
            Self::Missed => None,
            Self::Loose(script) | Self::Exact(script) => script.get(index)?.clone(),
        };
        match (answer.as_ref().map(|it| game.parse(slot, ask, it)), self) {
            (Some(Ok(action)), _) => Some((answer, Decision::answered(slot, ask, action))),
            (Some(Err(_)), Self::Exact(_)) => None,
            (Some(Err(why)), Self::Random(..)) => {
                let answer = json::compact(&answer);
                fault::raise(format!("the legal action {answer} is refused: {why}"))
            }
            _ => Some((None, missed(game, slot, ask))),
        }
    }
}

/// A replay stores the fallback like any action, so the rules must accept it.
fn missed<G: Game>(game: &G, slot: Slot, ask: G::Ask) -> Decision<G> {
    let action = game.fallback(slot, ask);
    if let Value::Object(fallback) = json::value(&action)
        && let Err(why) = game.parse(slot, ask, &fallback)
    {
        let fallback = json::compact(&fallback);
        fault::raise(format!("the fallback {fallback} is refused: {why}"));
    }
    Decision {
        slot,
        ask,
        action,
        fallback: Some(Miss::Timeout),
        retries: 0,
    }
}
