use std::ops::RangeInclusive;

use sandlot_sdk::{Decision, Game, NoChance, NoSettings, Scores, Slot};

const COLUMNS: usize = 7;
const ROWS: usize = 6;

sandlot_sdk::data! {
    #[derive(Copy)]
    enum Ask { Drop }

    struct Move { column: usize }

    struct Dropped { slot: Slot, column: usize }

    /// The top row is first. A square has the slot whose disc is in it.
    struct View { board: [[Option<u8>; COLUMNS]; ROWS] }
}

#[derive(Clone, Default)]
struct ConnectFour {
    board: [[Option<u8>; COLUMNS]; ROWS],
    heights: [usize; COLUMNS],
    /// For each slot, a bit for each of its discs. A spare bit above each column ends a line there.
    discs: [u64; 2],
    moves: usize,
    winner: Option<Slot>,
}

fn has_four(discs: u64) -> bool {
    [1, ROWS, ROWS + 1, ROWS + 2].into_iter().any(|step| {
        let pairs = discs & discs >> step;
        pairs & pairs >> (2 * step) != 0
    })
}

impl Game for ConnectFour {
    const NAME: &str = "connect-four";
    const TITLE: &str = "Connect Four";
    const RULES: &str = "Two slots take turns to drop a disc into one of seven columns, numbered \
        from 0. The first to have four in a line wins. A full board is a draw.";
    const TAGS: &[&str] = &["board", "two-player", "perfect-information"];
    const SLOTS: RangeInclusive<usize> = 2..=2;
    const EXPECTED_LENGTH: usize = COLUMNS * ROWS;

    type Settings = NoSettings;
    type Ask = Ask;
    type Action = Move;
    type View = View;
    type Event = Dropped;
    type Roll = NoChance;
    type Outcome = Scores;

    fn new(_: &NoSettings, _slots: usize, _seed: u64, _: &mut Vec<Dropped>) -> Self {
        Self::default()
    }

    fn ask(&self, slot: Slot) -> Option<Ask> {
        let is_over = self.winner.is_some() || self.moves == COLUMNS * ROWS;
        (slot == self.moves % 2 && !is_over).then_some(Ask::Drop)
    }

    fn view(&self, _: Option<Slot>) -> View {
        View { board: self.board }
    }

    fn actions(&self, _: Slot, _: Ask, actions: &mut Vec<Move>) {
        for (column, &height) in self.heights.iter().enumerate() {
            if height < ROWS {
                actions.push(Move { column });
            }
        }
    }

    fn play(&mut self, turn: &[Decision<Self>], events: &mut Vec<Dropped>) {
        let (slot, Some(Move { column })) = (turn[0].slot, turn[0].action.clone()) else {
            return;
        };
        let height = self.heights[column];
        self.board[ROWS - 1 - height][column] = Some(slot as u8);
        self.discs[slot] |= 1 << (column * (ROWS + 1) + height);
        self.heights[column] += 1;
        self.moves += 1;
        self.winner = has_four(self.discs[slot]).then_some(slot);
        events.push(Dropped { slot, column });
    }

    fn outcome(&self) -> Scores {
        Scores::of_winner(self.winner, 2)
    }

    fn narrate(Dropped { slot, column }: &Dropped, names: &[String]) -> String {
        let name = names.get(*slot).map_or("A player", String::as_str);
        format!("  {name} drops a disc into column {column}")
    }

    fn picture(&self, _: Option<Slot>) -> Option<String> {
        let mut svg = String::from(r#"<svg viewBox="0 0 70 60">"#);
        svg += r#"<rect width="70" height="60" fill="navy"/>"#;
        for (row, squares) in self.board.iter().enumerate() {
            for (column, disc) in squares.iter().enumerate() {
                let colour = disc.map_or("white", |slot| ["red", "gold"][usize::from(slot)]);
                let (x, y) = (10 * column + 5, 10 * row + 5);
                svg += &format!(r#"<circle cx="{x}" cy="{y}" r="4" fill="{colour}"/>"#);
            }
        }
        Some(svg + "</svg>")
    }
}

fn main() -> std::process::ExitCode {
    sandlot_sdk::main::<ConnectFour>()
}

#[test]
fn obeys_the_laws() {
    sandlot_sdk::assert_laws::<ConnectFour>();
}
