//! A game's config and results: the game's own fields, and those that all games share.

use std::sync::Arc;
use std::time::Duration;

use sandlot_base::text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Rulebook;
use crate::{About, Bounded, Game, Miss};

const LONGEST_ASK_SECONDS: f64 = 600.0;

/// A seed that fits a signed 64-bit integer.
pub type Seed = Bounded<0, { i64::MAX as u64 }>;

/// The config file of one episode.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(bound = "", deny_unknown_fields)]
#[schemars(bound = "", rename = "Config")]
#[schemars(description = "")]
pub struct Config<G: Game> {
    /// One for each slot, put there by the runner.
    #[serde(default, skip_serializing)]
    #[schemars(inner(length(min = 1)), extend("uniqueItems" = true))]
    pub tokens: Vec<String>,
    /// One for each slot.
    #[schemars(description = "")]
    pub players: Vec<Player>,
    /// The game's own fields.
    #[serde(flatten)]
    #[schemars(description = "")]
    pub settings: G::Settings,
    /// How long a slot has to answer one ask.
    #[serde(default = "action_timeout::<G>")]
    #[schemars(range(max = LONGEST_ASK_SECONDS), extend("exclusiveMinimum" = 0))]
    pub action_timeout_seconds: f64,
    /// How long the first ask waits for every slot to connect.
    #[serde(default = "connect_timeout")]
    #[schemars(range(min = 0))]
    pub player_connect_timeout_seconds: f64,
    /// Added to each slot's first ask, for a policy that connects before it has loaded.
    #[serde(default)]
    #[schemars(range(min = 0, max = LONGEST_ASK_SECONDS))]
    pub startup_grace_seconds: f64,
    /// Decides all chance. Without it, one is drawn and recorded in the results and the replay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Seed")]
    pub seed: Option<Seed>,
    /// The game that it is a config of.
    #[serde(skip, default = "about::<G>")]
    pub about: Arc<About>,
}

/// A player as the config names it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
pub struct Player {
    /// The name that pages show.
    #[schemars(description = "")]
    pub name: String,
}

impl Player {
    /// The names, by slot.
    pub fn names(players: &[Self]) -> Vec<String> {
        players.iter().map(|player| player.name.clone()).collect()
    }
}

fn action_timeout<G: Game>() -> f64 {
    G::ACTION_TIMEOUT_SECONDS
}

fn about<G: Game>() -> Arc<About> {
    Arc::new(About::of::<G>())
}

fn connect_timeout() -> f64 {
    180.0
}

// A derive would ask for `G: Clone`.
impl<G: Game> Clone for Config<G> {
    fn clone(&self) -> Self {
        let (tokens, players) = (self.tokens.clone(), self.players.clone());
        Self {
            tokens,
            players,
            settings: self.settings.clone(),
            about: self.about.clone(),
            ..*self
        }
    }
}

impl<G: Game> Config<G> {
    /// Reads a config. Only a server needs its tokens; see [`Config::check_tokens`].
    pub fn read(value: Value) -> Result<Self, String> {
        Rulebook::compiled().config(value)
    }

    /// Fails unless the fields that all games share are in their ranges.
    pub(super) fn check(&self) -> Result<(), String> {
        let (ask, grace) = (self.action_timeout_seconds, self.startup_grace_seconds);
        let [fewest, most] = self.about.slots;
        if !(fewest..=most).contains(&self.slots()) {
            Err(format!(
                "players: {} cannot play this game",
                text::count(self.slots(), "player")
            ))
        } else if ask <= 0.0 || ask > LONGEST_ASK_SECONDS {
            Err(format!(
                "action_timeout_seconds must be above 0 and at most {LONGEST_ASK_SECONDS}"
            ))
        } else if !(0.0..=LONGEST_ASK_SECONDS).contains(&grace) {
            Err(format!(
                "startup_grace_seconds must be from 0 to {LONGEST_ASK_SECONDS}"
            ))
        } else if self.player_connect_timeout_seconds < 0.0 {
            Err("player_connect_timeout_seconds must be 0 or more".to_owned())
        } else {
            Ok(())
        }
    }

    /// Fails unless each slot has a token of its own.
    pub fn check_tokens(&self) -> Result<(), String> {
        let mut tokens = self.tokens.iter().enumerate();
        let usable =
            tokens.all(|(slot, token)| !token.is_empty() && !self.tokens[..slot].contains(token));
        if usable && self.tokens.len() == self.slots() {
            return Ok(());
        }
        Err("tokens must hold one non-empty string for each player, all different".to_owned())
    }

    /// The same for a referee whose clock stands still. With a connect time-out of zero, that would
    /// start before the second slot sat down.
    pub(super) fn waiting_for_all(&self) -> Self {
        Self {
            player_connect_timeout_seconds: 1.0,
            ..self.clone()
        }
    }

    /// How many slots the episode has.
    pub fn slots(&self) -> usize {
        self.players.len()
    }
}

/// A number of seconds from a config, where "for ever" may be written as any huge number.
pub fn seconds(seconds: f64) -> Duration {
    const A_YEAR: f64 = 365.0 * 86_400.0;
    Duration::try_from_secs_f64(seconds.min(A_YEAR)).unwrap_or_default()
}

/// How many asks of one slot got no valid answer, by reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Fallbacks {
    /// No reply came before the deadline.
    #[schemars(description = "")]
    pub timeout: u64,
    /// The reply was not JSON.
    #[schemars(description = "")]
    pub invalid_json: u64,
    /// The reply was not an action that the game takes.
    #[schemars(description = "")]
    pub illegal_action: u64,
    /// The slot had no connection.
    #[schemars(description = "")]
    pub disconnected: u64,
}

impl Fallbacks {
    /// Counts `more` misses for this reason.
    pub fn add(&mut self, reason: Miss, more: u64) {
        let count = match reason {
            Miss::Timeout => &mut self.timeout,
            Miss::InvalidJson => &mut self.invalid_json,
            Miss::IllegalAction => &mut self.illegal_action,
            Miss::Disconnected => &mut self.disconnected,
        };
        *count = count.saturating_add(more);
    }

    /// Each reason with its count.
    pub fn by_reason(&self) -> impl Iterator<Item = (Miss, u64)> + use<> {
        let counts = [
            self.timeout,
            self.invalid_json,
            self.illegal_action,
            self.disconnected,
        ];
        Miss::ALL.into_iter().zip(counts)
    }

    /// For all reasons together.
    pub fn total(&self) -> u64 {
        self.by_reason()
            .fold(0, |sum, (_, count)| sum.saturating_add(count))
    }
}

/// The results file of one episode.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(bound = "")]
#[schemars(bound = "", rename = "Results")]
#[schemars(description = "")]
pub struct Results<G: Game> {
    /// The game's own fields.
    #[serde(flatten)]
    #[schemars(description = "")]
    pub outcome: G::Outcome,
    /// The seed that was played. Slots and spectators are sent the results without it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Seed")]
    pub seed: Option<u64>,
    /// By slot.
    pub fallbacks: Vec<Fallbacks>,
}

impl<G: Game> Results<G> {
    /// The results as slots and spectators are sent them.
    pub fn without_seed(self) -> Self {
        Self { seed: None, ..self }
    }
}
