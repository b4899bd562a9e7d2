//! What Bottom of the Ninth's players send and are sent.

use sandlot_core::{Bounded, Slot};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const HOME: Slot = 0;
pub const AWAY: Slot = 1;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// Innings in a full game.
    pub innings: Bounded<2, 9>,
    /// A half-inning ends after this many plate appearances, whatever the outs.
    pub max_pa_per_half: Bounded<1, 50>,
    /// After this many pitches the batter walks if balls outnumber strikes, and else is out.
    pub max_pitches_per_pa: Bounded<1, 30>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            innings: Bounded(9),
            max_pa_per_half: Bounded(12),
            max_pitches_per_pa: Bounded(10),
        }
    }
}

/// The four questions of a plate appearance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    PaSetupFielding,
    PaSetupBatting,
    Pitch,
    Swing,
}

/// An answer to the [`Ask`] of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Action {
    PaSetupFielding { shift: Shift },
    PaSetupBatting { approach: Approach, steal: bool },
    Pitch { pitch_type: PitchType, zone: u8 },
    Swing { swing: bool },
}

/// Where the fielders stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shift {
    Standard,
    Pull,
    Spread,
}

/// How the batter goes about a plate appearance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approach {
    Patient,
    Balanced,
    Aggressive,
}

/// What is thrown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PitchType {
    Fastball,
    Slider,
    Changeup,
}

/// AWAY bats in the top of an inning, and HOME in the bottom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Half {
    Top,
    Bottom,
}

impl Half {
    /// The slot at bat.
    pub fn batting(self) -> Slot {
        match self {
            Self::Top => AWAY,
            Self::Bottom => HOME,
        }
    }
}

/// Everything public about the game as it stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct State {
    pub inning: u8,
    pub innings: u8,
    pub half: Half,
    pub outs: u8,
    pub balls: u8,
    pub strikes: u8,
    /// In this plate appearance.
    pub pitches: u8,
    /// Finished in this half.
    pub plate_appearances: u8,
    /// First, second and third.
    pub bases: [bool; 3],
    /// By slot.
    pub scores: [u16; 2],
    pub shift: Option<Shift>,
    pub approach: Option<Approach>,
    pub max_pa_per_half: u8,
    pub max_pitches_per_pa: u8,
}

/// What became of a pitch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Ball,
    CalledStrike,
    SwingingStrike,
    Foul,
    InPlay,
}

/// How a plate appearance ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Play {
    Strikeout,
    Walk,
    Groundout,
    Flyout,
    SacrificeFly,
    Single,
    Double,
    Triple,
    Homerun,
}

/// Something that both slots have learned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    HalfInning {
        inning: u8,
        half: Half,
    },
    Setup {
        shift: Shift,
        approach: Approach,
    },
    Steal {
        safe: bool,
    },
    Pitch {
        pitch_type: PitchType,
        zone: u8,
        swing: bool,
        call: Call,
    },
    PaEnd {
        outcome: Play,
        runs: u16,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum End {
    WalkOff,
    BottomSkipped,
    TieToHome,
    Regulation,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    /// Runs by slot: HOME, then AWAY.
    pub scores: [u16; 2],
    /// The winning slot. A tie goes to HOME, so read this and not only the scores.
    #[schemars(range(max = 1))]
    pub winner: Slot,
    pub end: End,
    /// By slot, the runs in each half-inning that it batted.
    pub line_score: [Vec<u16>; 2],
}
