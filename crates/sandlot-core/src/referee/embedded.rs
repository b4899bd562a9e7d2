//! Drives the referee with function calls: no socket, no JSON, and a clock that stands still.

use std::time::Duration;

use sandlot_base::json;

use super::{Config, Invalid, Referee, replay};
use crate::{Dice, Game, Miss, NewPolicy, Policy, find_policy};

/// A bundled game with its config and policies in place, ready to play any seed.
pub trait EmbeddedGame: Send + Sync {
    fn play(&self, seed: u64, with_replay: bool) -> Option<Played>;
}

/// The same bytes that the WebSocket server writes.
pub struct Played {
    pub results: String,
    pub replay: Option<String>,
}

pub struct Seated<G: Game> {
    config: Config<G>,
    policies: Vec<NewPolicy<G>>,
}

impl<G: Game> Seated<G> {
    pub fn new(config: Config<G>, policies: &[&str]) -> Result<Self, String> {
        if policies.len() != config.slots() {
            return Err(format!("the config has {} players", config.slots()));
        }
        let find = |name: &&str| find_policy(name).ok_or(format!("`{name}` is not a pure policy"));
        Ok(Self {
            config,
            policies: policies.iter().map(find).collect::<Result<_, _>>()?,
        })
    }

    pub fn referee(&self, seed: u64) -> Referee<G> {
        const NOW: Duration = Duration::ZERO;
        // With a connect time-out of zero the game would start before the second slot sat down.
        let config = Config {
            player_connect_timeout_seconds: 1.0,
            ..self.config.clone()
        };
        let mut referee = Referee::new(&config, seed);
        let mut policies: Vec<Option<Box<dyn Policy<G>>>> = Vec::new();
        for slot in 0..config.slots() {
            referee.handle_connect(NOW, slot);
            policies.push(None);
        }
        while let Some(asked) = referee.poll_ask() {
            let slot = asked.slot;
            let policy = policies[slot]
                .get_or_insert_with(|| self.policies[slot](slot, Dice::new(asked.policy_seed)));
            let action = policy.decide(asked.ask, &asked.state, asked.events);
            let no_answer = || Invalid {
                reason: Miss::IllegalAction,
                detail: String::new(),
            };
            referee.handle_reply(NOW, slot, None, |_| action.clone().ok_or_else(no_answer));
        }
        referee
    }
}

impl<G: Game> EmbeddedGame for Seated<G> {
    fn play(&self, seed: u64, with_replay: bool) -> Option<Played> {
        let referee = self.referee(seed);
        let results = referee.results()?;
        let replay =
            with_replay.then(|| replay::write(&self.config, referee.decisions(), &results));
        Some(Played {
            results: json::compact(&results) + "\n",
            replay,
        })
    }
}
