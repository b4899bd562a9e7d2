//! Drives the referee with function calls: no socket, and a clock that stands still.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::functions::{Conduct, Functions, NoFunctions, consult, frame};
use super::{Config, Fallbacks, Invalid, Referee, replay};
use crate::fault::{self, Fault, Trail};
use crate::{Dice, Game, Miss, NewPolicy, Object, Policy, RANDOM, Slot, find_policy};

pub(super) const NOW: Duration = Duration::ZERO;
/// Room for so many listed actions saves growing the list in every episode.
const USUAL_ACTIONS: usize = 16;

/// A game with its config and policies in place, ready to play any seed.
pub trait EmbeddedGame: Send + Sync {
    /// Plays the first of these seeds, and as many of the next as suits it. With none, it was cut off.
    fn play(&self, seeds: &[u64], with_files: bool) -> Vec<Result<Played, Fault>>;
}

/// A finished episode. Most of a short one's cost would be its results as text, so it has only what
/// a record needs, unless its files are asked for.
#[derive(Serialize, Deserialize)]
pub struct Played {
    /// The game's own part of the results.
    pub outcome: Box<RawValue>,
    /// By slot. It is empty if no slot had any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fallbacks: Vec<Fallbacks>,
    /// Only if they were asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<Box<Files>>,
    /// By slot, if functions took part.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conduct: Vec<Conduct>,
    /// Slot 0's, if it was asked for and the game can tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub luck: Option<f64>,
}

/// The same bytes that the WebSocket server writes.
#[derive(Serialize, Deserialize)]
pub struct Files {
    /// The results file.
    pub results: String,
    /// The replay file.
    pub replay: String,
}

/// The [`EmbeddedGame`] of the rules `G`.
pub struct Seated<G: Game> {
    config: Config<G>,
    waiting_for_all: Config<G>,
    /// By slot.
    kinds: Vec<Kind<G>>,
    /// By slot, the name of its policy.
    names: Vec<Option<String>>,
    measures_luck: bool,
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
        Ok(Self {
            waiting_for_all: config.waiting_for_all(),
            config,
            kinds,
            names: names.iter().map(|name| name.map(str::to_owned)).collect(),
            measures_luck: false,
        })
    }

    /// Says whether each episode is to come with its luck.
    pub fn measuring_luck(self, measures_luck: bool) -> Self {
        Self {
            measures_luck,
            ..self
        }
    }

    /// The referee of an episode that has been played to its end.
    pub fn referee(&self, seed: u64) -> Referee<G> {
        self.referee_with(seed, &mut NoFunctions, None)
    }

    /// Plays one episode to its end, on `trail`. The caller adds [`Played::conduct`].
    pub fn play_with(
        &self,
        seed: u64,
        with_files: bool,
        functions: &mut dyn Functions,
        trail: &Arc<Trail<G>>,
    ) -> Result<Played, Fault> {
        let referee = trail.guard(|| self.referee_with(seed, functions, Some(trail.clone())))?;
        trail.guard_replaying(|| self.played(&referee, with_files))
    }

    fn played(&self, referee: &Referee<G>, with_files: bool) -> Played {
        let Some(results) = referee.results() else {
            fault::raise("the episode did not end".to_owned());
        };
        let outcome = to_raw_value(&results.outcome);
        let outcome =
            outcome.unwrap_or_else(|why| fault::raise(format!("the outcome is not JSON: {why}")));
        let files = with_files.then(|| Files {
            results: fault::compact("the outcome", &results) + "\n",
            replay: replay::write(&self.config, referee.decisions(), &results),
        });
        let luck = self
            .measures_luck
            .then(|| referee.luck(&self.config, &self.names));
        let has_any = |fallbacks: &Vec<Fallbacks>| fallbacks.iter().any(|slot| slot.total() > 0);
        Played {
            outcome,
            fallbacks: Some(results.fallbacks).filter(has_any).unwrap_or_default(),
            files: files.map(Box::new),
            conduct: Vec::new(),
            luck: luck.flatten(),
        }
    }

    fn referee_with(
        &self,
        seed: u64,
        functions: &mut dyn Functions,
        trail: Option<Arc<Trail<G>>>,
    ) -> Referee<G> {
        let config = &self.waiting_for_all;
        let mut referee = Referee::on_trail(config, seed, trail);
        let mut listed = Vec::with_capacity(USUAL_ACTIONS);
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
                    listed.clear();
                    asked.actions(&mut listed);
                    if listed.is_empty() {
                        let action = asked.legal().random(dice);
                        reply_with_json(&mut referee, slot, &action);
                    } else {
                        // This is the pick that `legal` would give, with no JSON on the way.
                        let action = &listed[dice.below(listed.len())];
                        referee.handle_reply(NOW, slot, None, |_, _, _| Ok(action.clone()));
                    }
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
    /// This is for the bundled games, which keep no trail since that costs time on every turn.
    fn play(&self, seeds: &[u64], with_files: bool) -> Vec<Result<Played, Fault>> {
        let play = |&seed: &u64| Ok(self.played(&self.referee(seed), with_files));
        // Replays can be large, so no more than one is held.
        let most = if with_files { 1 } else { seeds.len() };
        seeds.iter().take(most).map(play).collect()
    }
}
