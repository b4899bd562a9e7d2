//! Tic-tac-toe, in which what is legal depends on the board.

use std::ops::RangeInclusive;

use sandlot_core::{Choices, Decision, Field, Game, Legal, NoChance, Object, Slot};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const LINES: [[usize; 3]; 8] = [
    [0, 1, 2],
    [3, 4, 5],
    [6, 7, 8],
    [0, 3, 6],
    [1, 4, 7],
    [2, 5, 8],
    [0, 4, 8],
    [2, 4, 6],
];

#[derive(Clone, Default)]
pub struct TicTacToe {
    /// Who holds each square.
    board: [Option<Slot>; 9],
    to_move: Slot,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Settings {}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    Mark,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    pub square: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    pub scores: [f64; 2],
}

impl TicTacToe {
    fn empty_squares(&self) -> Vec<usize> {
        (0..9)
            .filter(|&square| self.board[square].is_none())
            .collect()
    }

    fn square_field(&self) -> Field {
        let squares = self.empty_squares().into_iter().map(Into::into);
        Field::new("square", Choices::Values(squares.collect()))
    }

    fn has_won(&self, slot: Slot) -> bool {
        let holds = |square: &usize| self.board[*square] == Some(slot);
        LINES.iter().any(|line| line.iter().all(holds))
    }
}

impl Game for TicTacToe {
    const NAME: &'static str = "tic-tac-toe";
    const RULES_VERSION: u32 = 1;
    const SLOTS: RangeInclusive<usize> = 2..=2;
    const ACTION_TIMEOUT_SECONDS: f64 = 5.0;

    type Settings = Settings;
    type Ask = Ask;
    type Action = Mark;
    type View = [Option<Slot>; 9];
    type Event = Mark;
    type Roll = NoChance;
    type Outcome = Outcome;

    fn new(_: &Settings, _slots: usize, _seed: u64, _: &mut Vec<Mark>) -> Self {
        Self::default()
    }

    fn ask(&self, slot: Slot) -> Option<Ask> {
        let is_over = self.has_won(0) || self.has_won(1) || self.empty_squares().is_empty();
        (slot == self.to_move && !is_over).then_some(Ask::Mark)
    }

    fn view(&self, _: Option<Slot>) -> Self::View {
        self.board
    }

    fn legal(&self, _: Slot, _: Ask) -> Legal {
        Legal::of([self.square_field()])
    }

    fn parse(&self, _: Slot, _: Ask, action: &Object) -> Result<Mark, String> {
        let square = self.empty_squares()[self.square_field().read(action)?];
        Ok(Mark { square })
    }

    fn fallback(&self, _: Slot, _: Ask) -> Option<Mark> {
        let square = *self.empty_squares().first()?;
        Some(Mark { square })
    }

    fn play(&mut self, turn: &[Decision<Self>], events: &mut Vec<Mark>) {
        if let Some(mark) = &turn[0].action {
            self.board[mark.square] = Some(self.to_move);
            events.push(mark.clone());
        }
        self.to_move = 1 - self.to_move;
    }

    fn outcome(&self) -> Outcome {
        let scores = match (self.has_won(0), self.has_won(1)) {
            (true, _) => [1.0, 0.0],
            (_, true) => [0.0, 1.0],
            _ => [0.5, 0.5],
        };
        Outcome { scores }
    }

    fn scoreboard(Outcome { scores: [x, o] }: &Outcome) -> String {
        format!("X {x}, O {o}")
    }
}
