//! All that is public of an at-bat. It is made from the referee's public state, so it cannot hold a commit.

use sandlot_games::at_bat::{End, Outcome, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The pitcher's seat, and the batter's.
pub const MARKS: [&str; 2] = ["A", "B"];

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub struct ByMark<T> {
    pub a: T,
    pub b: T,
}

impl<T> From<[T; 2]> for ByMark<T> {
    fn from([a, b]: [T; 2]) -> Self {
        Self { a, b }
    }
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Seat {
    pub name: String,
    pub agent_id: Option<String>,
    /// Only the hub's own seats have this, whatever a name may say.
    pub house: bool,
    /// What plays a house seat: `llm`, or `equilibrium` where no model is set up.
    pub policy: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Live,
    Finished,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct View {
    pub match_id: String,
    pub status: Status,
    pub seats: ByMark<Seat>,
    #[serde(flatten)]
    pub state: State,
    /// Who has committed to the open pitch.
    pub committed: ByMark<bool>,
    /// When the open pitch's clock runs out, in RFC 3339.
    pub deadline: Option<String>,
    pub seconds_left: Option<f64>,
    /// The history in words.
    pub lines: Vec<String>,
    /// Slot 0 is seat A.
    pub result: Option<Outcome>,
    /// The hub ended before this at-bat did, so it is void and its credits went back.
    pub cut_off: bool,
}

impl View {
    pub fn cut_off(self) -> Self {
        let void = Outcome {
            scores: [0.5; 2],
            winner: None,
            end: End::Void,
            count: self.state.count,
            violations: [0; 2],
        };
        Self {
            status: Status::Finished,
            deadline: None,
            seconds_left: None,
            result: Some(void),
            cut_off: true,
            ..self
        }
    }
}
