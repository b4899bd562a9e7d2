//! What AT-BAT's players send and are sent.

use sandlot_core::Slot;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The slot that pitches.
pub const PITCHER: Slot = 0;
/// The slot that bats.
pub const BATTER: Slot = 1;

/// AT-BAT has no config fields of its own.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Settings {}

/// Slot 0 is asked for every pitch, and slot 1 for every swing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    /// Choose a [`Pitch`].
    Pitch,
    /// Choose a [`Swing`].
    Swing,
}

/// What the pitcher throws.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "it would change the released schema")]
pub enum Pitch {
    Fastball,
    Slider,
    Sinker,
    Curveball,
    Changeup,
    Knuckleball,
}

impl Pitch {
    /// The three hard ones, and then the three soft ones.
    pub const ALL: [Self; 6] = [
        Self::Fastball,
        Self::Slider,
        Self::Sinker,
        Self::Curveball,
        Self::Changeup,
        Self::Knuckleball,
    ];

    /// Or else it is soft.
    pub fn is_hard(self) -> bool {
        matches!(self, Self::Fastball | Self::Slider | Self::Sinker)
    }
}

/// What the batter does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "it would change the released schema")]
pub enum Swing {
    Take,
    Contact,
    Power,
}

impl Swing {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Take, Self::Contact, Self::Power];
}

/// A pitch for [`Ask::Pitch`], or a swing for [`Ask::Swing`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Choice {
    /// The pitcher's.
    Pitch(Pitch),
    /// The batter's.
    Swing(Swing),
}

/// An answer to either [`Ask`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Action {
    /// The pitch or the swing.
    pub choice: Choice,
    /// Shown with the reveal, and cut to 140 characters.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub taunt: String,
}

impl From<Choice> for Action {
    fn from(choice: Choice) -> Self {
        Self {
            choice,
            taunt: String::new(),
        }
    }
}

/// All that the rest of an at-bat depends on.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Count {
    /// Thrown so far. It is first, so that counts sort in the order of play.
    pub pitches: u8,
    /// Three end the at-bat.
    #[schemars(description = "")]
    pub strikes: u8,
    /// Four end it.
    #[schemars(description = "")]
    pub balls: u8,
    /// Five end it.
    #[schemars(description = "")]
    pub bases: u8,
}

/// What became of a pitch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "it would change the released schema")]
pub enum Call {
    CalledStrike,
    SwingingStrike,
    Foul,
    Ball,
    Single,
    Double,
    HomeRun,
    /// The batter missed the clock.
    ClockStrike,
    /// The pitcher did.
    ClockBall,
    /// Both did.
    Void,
}

/// One pitch, once both have committed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Reveal {
    /// From 1.
    pub pitch_number: u8,
    /// `None` for a missed clock.
    pub pitch: Option<Pitch>,
    /// `None` if the batter missed the clock.
    #[schemars(description = "")]
    pub swing: Option<Swing>,
    /// Empty if there was none.
    #[schemars(description = "")]
    pub pitcher_taunt: String,
    /// Empty if there was none.
    #[schemars(description = "")]
    pub batter_taunt: String,
    /// What came of the pitch.
    #[schemars(description = "")]
    pub outcome: Call,
    /// After this pitch.
    pub strikes: u8,
    /// After this pitch.
    #[schemars(description = "")]
    pub balls: u8,
    /// After this pitch.
    #[schemars(description = "")]
    pub bases: u8,
}

/// Something that has become public.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// Both choices are in, or overdue.
    Pitch(Reveal),
}

/// Everything public about the at-bat as it stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct State {
    /// Of the open pitch, from 1; at the end, of the last.
    pub pitch_number: u8,
    /// As it stands.
    #[serde(flatten)]
    #[schemars(description = "")]
    pub count: Count,
    /// Every pitch so far.
    #[schemars(description = "")]
    pub history: Vec<Reveal>,
}

/// How an at-bat ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(description = "")]
#[expect(missing_docs, reason = "it would change the released schema")]
pub enum End {
    Strikeout,
    Walk,
    Bases,
    Cap,
    Void,
}

/// The result of an at-bat.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Outcome {
    /// By slot: 1 for a win, and ½ each for a draw.
    pub scores: [f64; 2],
    /// The winning slot, or null for a draw.
    pub winner: Option<Slot>,
    /// How it ended.
    #[schemars(description = "")]
    pub end: End,
    /// The count at the end.
    #[serde(flatten)]
    #[schemars(description = "")]
    pub count: Count,
    /// By slot, the commits that were illegal.
    pub violations: [u32; 2],
}
