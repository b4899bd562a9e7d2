//! Drives the referee with function calls: no socket, and a clock that stands still.

use std::time::Duration;

use sandlot_base::json;
use serde::{Deserialize, Serialize};

use super::functions::{Conduct, Functions, NoFunctions, consult, frame};
use super::{Config, Invalid, Referee, replay};
use crate::{Dice, Game, Miss, NewPolicy, Object, Policy, RANDOM, Slot, find_policy};

pub(super) const NOW: Duration = Duration::ZERO;

/// A game with its config and policies in place, ready to play any seed.
pub trait EmbeddedGame: Send + Sync {
    /// Plays one episode to its end. With `None` it was cut off.
    fn play(&self, seed: u64, with_replay: bool) -> Option<Played>;
}

/// The same bytes that the WebSocket server writes.
#[derive(Serialize, Deserialize)]
pub struct Played {
    /// The results file.
    pub results: String,
    /// The replay file, if it was asked for.
    pub replay: Option<String>,
    /// By slot, if functions took part.
    pub conduct: Vec<Conduct>,
}

/// The [`EmbeddedGame`] of the rules `G`.
pub struct Seated<G: Game> {
    config: Config<G>,
    /// By slot.
    kinds: Vec<Kind<G>>,
}

enum Kind<G: Game> {
    Policy(NewPolicy<G>),
    PicksFromLegal,
    Function,
}

enum Player<G: Game> {
    Policy(Box<dyn Policy<G>>),
    PicksFromLegal(Box<Dice>),
    Function,
}

impl<G: Game> Seated<G> {
    /// Seats the pure policies of these names, one in each slot.
    pub fn new(config: Config<G>, names: &[&str]) -> Result<Self, String> {
        let names: Vec<_> = names.iter().copied().map(Some).collect();
        Self::with_functions(config, &names)
    }

    /// The same, with a function of [`Self::play_with`]'s in each slot that has no name.
    pub fn with_functions(config: Config<G>, names: &[Option<&str>]) -> Result<Self, String> {
        if names.len() != config.slots() {
            return Err(format!("the config has {} players", config.slots()));
        }
        let mut kinds = Vec::new();
        for &name in names {
            kinds.push(match (name, name.and_then(find_policy)) {
                (_, Some(policy)) => Kind::Policy(policy),
                (None, None) => Kind::Function,
                (Some(RANDOM), None) => Kind::PicksFromLegal,
                (Some(name), None) => return Err(format!("`{name}` is not a pure policy")),
            });
        }
        Ok(Self { config, kinds })
    }

    /// The referee of an episode that has been played to its end.
    pub fn referee(&self, seed: u64) -> Referee<G> {
        self.referee_with(seed, &mut NoFunctions)
    }

    /// Plays one episode to its end. The caller adds [`Played::conduct`].
    pub fn play_with(
        &self,
        seed: u64,
        with_replay: bool,
        functions: &mut dyn Functions,
    ) -> Option<Played> {
        let referee = self.referee_with(seed, functions);
        let results = referee.results()?;
        let replay =
            with_replay.then(|| replay::write(&self.config, referee.decisions(), &results));
        Some(Played {
            results: json::compact(&results) + "\n",
            replay,
            conduct: Vec::new(),
        })
    }

    fn referee_with(&self, seed: u64, functions: &mut dyn Functions) -> Referee<G> {
        // With a connect time-out of zero the game would start before the second slot sat down.
        let config = Config {
            player_connect_timeout_seconds: 1.0,
            ..self.config.clone()
        };
        let mut referee = Referee::new(&config, seed);
        let mut players: Vec<Option<Player<G>>> = Vec::new();
        for slot in 0..config.slots() {
            referee.handle_connect(NOW, slot);
            players.push(None);
        }
        while let Some(asked) = referee.poll_ask() {
            let slot = asked.slot;
            match players[slot].get_or_insert_with(|| self.player(slot, asked.policy_seed)) {
                Player::Policy(policy) => {
                    let action = policy.decide(asked.ask, &asked.state, asked.events);
                    referee.handle_reply(NOW, slot, None, |_, _, _| {
                        action.clone().ok_or_else(|| illegal(String::new()))
                    });
                }
                Player::PicksFromLegal(dice) => {
                    let action = asked.legal().random(dice);
                    reply_with_json(&mut referee, slot, &action);
                }
                Player::Function => {
                    let ask = asked.ask;
                    let frame = frame(asked, functions);
                    consult(&mut referee, functions, (slot, ask), &frame);
                }
            }
        }
        referee
    }

    fn player(&self, slot: Slot, policy_seed: u64) -> Player<G> {
        let dice = Dice::new(policy_seed);
        match self.kinds[slot] {
            Kind::Policy(new_policy) => Player::Policy(new_policy(slot, dice)),
            Kind::PicksFromLegal => Player::PicksFromLegal(Box::new(dice)),
            Kind::Function => Player::Function,
        }
    }
}

fn reply_with_json<G: Game>(referee: &mut Referee<G>, slot: Slot, action: &Object) {
    referee.handle_reply(NOW, slot, None, |game, slot, ask| {
        game.parse(slot, ask, action).map_err(illegal)
    });
}

fn illegal(detail: String) -> Invalid {
    Invalid {
        reason: Miss::IllegalAction,
        detail,
    }
}

impl<G: Game> EmbeddedGame for Seated<G> {
    fn play(&self, seed: u64, with_replay: bool) -> Option<Played> {
        self.play_with(seed, with_replay, &mut NoFunctions)
    }
}
