//! What Bottom of the Ninth's players send and are sent.

use sandlot_core::{Bounded, Slot};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The slot that bats second.
pub const HOME: Slot = 0;
/// The slot that bats first.
pub const AWAY: Slot = 1;

/// The game's own config fields.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(description = "")]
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
    /// Choose a [`Shift`].
    PaSetupFielding,
    /// Choose an [`Approach`], and whether to steal.
    PaSetupBatting,
    /// Choose a pitch, which stays secret until the swing is in.
    Pitch,
    /// Choose whether to swing.
    Swing,
}

/// An answer to the [`Ask`] of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Action {
    /// Answers [`Ask::PaSetupFielding`].
    PaSetupFielding {
        /// How the fielders stand.
        shift: Shift,
    },
    /// Answers [`Ask::PaSetupBatting`].
    PaSetupBatting {
        /// How the batter goes about it.
        approach: Approach,
        /// It counts only with a runner on first and none on second.
        steal: bool,
    },
    /// Answers [`Ask::Pitch`].
    Pitch {
        /// What is thrown.
        pitch_type: PitchType,
        /// From 1 to 9, with 5 in the centre.
        zone: u8,
    },
    /// Answers [`Ask::Swing`].
    Swing {
        /// Whether to swing.
        swing: bool,
    },
}

/// Where the fielders stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shift {
    /// Between the other two.
    Standard,
    /// More outs, and more home runs.
    Pull,
    /// More singles, and fewer home runs.
    Spread,
}

/// How the batter goes about a plate appearance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approach {
    /// Fewer called strikes, and more fouls.
    Patient,
    /// Between the other two.
    Balanced,
    /// More called strikes, and fewer fouls.
    Aggressive,
}

/// What is thrown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PitchType {
    /// The likeliest to be a strike, and the easiest to hit.
    Fastball,
    /// Between the other two.
    Slider,
    /// The hardest to hit, and the likeliest to be a ball.
    Changeup,
}

/// AWAY bats in the top of an inning, and HOME in the bottom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Half {
    /// The away side bats.
    Top,
    /// The home side bats.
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
    /// From 1.
    pub inning: u8,
    /// How many the game has.
    pub innings: u8,
    /// Which half of the inning it is.
    pub half: Half,
    /// In this half.
    pub outs: u8,
    /// In this plate appearance.
    pub balls: u8,
    /// In this plate appearance.
    pub strikes: u8,
    /// In this plate appearance.
    pub pitches: u8,
    /// Finished in this half.
    pub plate_appearances: u8,
    /// First, second and third.
    pub bases: [bool; 3],
    /// By slot.
    pub scores: [u16; 2],
    /// `None` until it is chosen for this plate appearance.
    pub shift: Option<Shift>,
    /// `None` until it is chosen for this plate appearance.
    pub approach: Option<Approach>,
    /// A half ends after so many plate appearances.
    pub max_pa_per_half: u8,
    /// A plate appearance ends after so many pitches.
    pub max_pitches_per_pa: u8,
}

/// What became of a pitch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    /// No swing, and no strike.
    Ball,
    /// No swing, and a strike.
    CalledStrike,
    /// The swing missed.
    SwingingStrike,
    /// It is a strike, unless there are two already.
    Foul,
    /// A fair ball, which ends the plate appearance.
    InPlay,
}

/// How a plate appearance ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Play {
    /// An out.
    Strikeout,
    /// The batter goes to first, and forced runners move up.
    Walk,
    /// An out.
    Groundout,
    /// An out.
    Flyout,
    /// An out on which the runner from third scores.
    SacrificeFly,
    /// Everyone moves one base.
    Single,
    /// Everyone moves two bases.
    Double,
    /// Everyone moves three bases.
    Triple,
    /// Everyone scores.
    Homerun,
}

/// Something that both slots have learned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// A half begins.
    HalfInning {
        /// From 1.
        inning: u8,
        /// Which half.
        half: Half,
    },
    /// Both sides have chosen for a plate appearance.
    Setup {
        /// The fielding side's choice.
        shift: Shift,
        /// The batting side's choice.
        approach: Approach,
    },
    /// The runner on first has tried for second.
    Steal {
        /// If not, it is an out.
        safe: bool,
    },
    /// A pitch has been answered.
    Pitch {
        /// What was thrown.
        pitch_type: PitchType,
        /// Where, from 1 to 9.
        zone: u8,
        /// Whether the batter swung.
        swing: bool,
        /// What came of it.
        call: Call,
    },
    /// A plate appearance has ended.
    PaEnd {
        /// How.
        outcome: Play,
        /// How many scored on it.
        runs: u16,
    },
}

/// How a game ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(description = "")]
#[expect(missing_docs, reason = "it would change the released schema")]
pub enum End {
    WalkOff,
    BottomSkipped,
    TieToHome,
    Regulation,
}

/// The result of a game.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Outcome {
    /// Runs by slot: HOME, then AWAY.
    pub scores: [u16; 2],
    /// The winning slot. A tie goes to HOME, so read this and not only the scores.
    #[schemars(range(max = 1))]
    pub winner: Slot,
    /// How it ended.
    #[schemars(description = "")]
    pub end: End,
    /// By slot, the runs in each half-inning that it batted.
    pub line_score: [Vec<u16>; 2],
}
