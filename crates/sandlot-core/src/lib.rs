//! What a game is, and the bundled games. Rules see no clock, socket or file.

mod bounded;
mod dice;
mod legal;
mod policy;
pub mod referee;

use std::fmt::Debug;
use std::ops::RangeInclusive;

pub use bounded::Bounded;
pub use dice::Dice;
pub use legal::{Choices, Field, Legal, Misspelling};
pub use policy::{NewPolicy, Policy, find_policy, policy_names};
use sandlot_base::json;
use sandlot_base::json::Object;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A player's place in a game, counted from 0.
pub type Slot = usize;

/// What crosses the wire in both directions.
pub trait Data: Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static {}
impl<T: Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static> Data for T {}

/// The rules of a game, as a state machine that moves in turns.
///
/// A turn asks any number of slots at once. The referee reads them from [`Game::ask`], keeps each
/// answer to itself until all are in or overdue, and hands them to [`Game::play`] together. The
/// game is over when a turn asks nobody.
pub trait Game: Sized + Send + 'static {
    const NAME: &'static str;
    const TITLE: &'static str = Self::NAME;
    /// Without one, pages list the state and build a form from `legal`.
    const SCENE: Option<Scene> = None;
    /// Raised whenever the same seed and decisions would play out differently.
    const RULES_VERSION: u32;
    const SLOTS: RangeInclusive<usize>;
    const ACTION_TIMEOUT_SECONDS: f64;
    /// How many invalid answers to one ask make a miss. Until then the slot is asked again.
    const ATTEMPTS: u8 = 1;
    /// How many events and decisions to make room for, so that an ordinary game allocates nothing.
    /// A game that the hub holds by the thousand leaves this at zero.
    const ROOM: usize = 0;
    /// The game's own pure policies. `random` comes for free.
    const POLICIES: &'static [(&'static str, NewPolicy<Self>)];

    /// The game's own config fields.
    type Settings: Data + JsonSchema;
    type Ask: Data + Copy + PartialEq;
    type Action: Clone + Debug + Serialize + Send + Sync + 'static;
    type View: Data;
    /// Something that has become public.
    type Event: Data;
    /// The game's own part of the results, with `scores` among it.
    type Outcome: Data + JsonSchema;

    fn new(
        settings: &Self::Settings,
        slots: usize,
        seed: u64,
        events: &mut Vec<Self::Event>,
    ) -> Self;

    /// What this turn asks of `slot`.
    fn ask(&self, slot: Slot) -> Option<Self::Ask>;

    /// What `slot` may know; for `None`, what a spectator may.
    fn view(&self, slot: Option<Slot>) -> Self::View;

    fn legal(ask: Self::Ask) -> Legal;

    /// For an action that holds more than `legal` lists: its JSON Schema, in the flat shape that chat models take.
    fn action_schema(_ask: Self::Ask) -> Option<serde_json::Value> {
        None
    }

    /// Checks an answer, or says what is wrong with it in words for the policy's author.
    fn parse(ask: Self::Ask, action: &Object) -> Result<Self::Action, String>;

    /// A key that [`Game::parse`] passed over, and that looks like an optional one misspelt.
    fn misspelling(ask: Self::Ask, action: &Object) -> Option<Misspelling> {
        let known: Vec<_> = Self::legal(ask).0.iter().map(|field| field.0).collect();
        Misspelling::find(action, &known)
    }

    /// What is played for a slot that misses `ask`. With `None`, [`Game::play`] deals with the miss.
    fn fallback(ask: Self::Ask) -> Option<Self::Action>;

    /// Plays a turn: one decision for each slot that was asked, in slot order.
    fn play(&mut self, turn: &[Decision<Self>], events: &mut Vec<Self::Event>);

    /// `Some` once the game is over.
    fn outcome(&self) -> Option<Self::Outcome>;

    /// One uniform pick for each field of `legal`, in order. Override it to be faster, or if
    /// actions hold more than `legal` lists.
    fn random(ask: Self::Ask, _view: &Self::View, dice: &mut Dice) -> Option<Self::Action> {
        Self::parse(
            ask,
            &Legal::pick(json::value(&Self::legal(ask)).as_object()?, dice),
        )
        .ok()
    }

    /// An event as a line of play-by-play. With no indent it is a heading; with four spaces, a detail.
    /// An empty one is left out. `names` are the players' by slot, where they are known.
    fn narrate(event: &Self::Event, _names: &[String]) -> String {
        json::compact(event)
    }

    /// One step of a replay in words. A reader of text sees no scene, so a game should add how it
    /// stands `after` these events.
    fn retell(events: &[Self::Event], _after: &Self::View, names: &[String]) -> Vec<String> {
        play_by_play::<Self>(events, names)
    }

    /// The result as a few lines for a terminal.
    fn scoreboard(outcome: &Self::Outcome) -> String;
}

pub fn play_by_play<G: Game>(events: &[G::Event], names: &[String]) -> Vec<String> {
    events
        .iter()
        .map(|event| G::narrate(event, names))
        .filter(|line| !line.is_empty())
        .collect()
}

/// How a game is drawn in a browser.
#[derive(Clone, Copy)]
pub struct Scene {
    /// Overrides parts of `pages/scene.js`.
    pub script: &'static str,
    pub style: &'static str,
    /// What the script needs of the rules, as its `facts`, so that it need not repeat them.
    pub facts: fn() -> serde_json::Value,
}

/// Why an ask got no valid answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Miss {
    Timeout,
    InvalidJson,
    IllegalAction,
    Disconnected,
}

impl Miss {
    pub const ALL: [Self; 4] = [
        Self::Timeout,
        Self::InvalidJson,
        Self::IllegalAction,
        Self::Disconnected,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Timeout => "timeout",
            Self::InvalidJson => "invalid_json",
            Self::IllegalAction => "illegal_action",
            Self::Disconnected => "disconnected",
        }
    }
}

/// How one ask was settled.
#[derive(Debug, Serialize)]
#[serde(bound = "")]
pub struct Decision<G: Game> {
    pub slot: Slot,
    pub ask: G::Ask,
    /// `None` for a miss in a game with no fallback action.
    pub action: Option<G::Action>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Miss>,
    /// Invalid answers after which the slot was asked again.
    #[serde(skip_serializing_if = "is_zero")]
    pub retries: u8,
}

fn is_zero(count: &u8) -> bool {
    *count == 0
}
