use std::ops::RangeInclusive;

use sandlot_sdk::{Bounded, Decision, Game, Odds, Scores, Slot};

sandlot_sdk::data! {
    #[serde(default)]
    struct Settings {
        /// The pile before the die adds to it.
        stones: Bounded<0, 100>,
    }

    #[derive(Copy)]
    enum Ask { Take }

    struct Take { take: u64 }

    struct View { stones: u64 }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            stones: Bounded(10),
        }
    }
}

#[derive(Clone)]
struct Rules {
    stones: u64,
    has_rolled: bool,
    to_move: Slot,
}

impl Game for Rules {
    const NAME: &str = "my-game";
    const RULES: &str = "Two slots take turns to take 1, 2 or 3 stones from a pile. Whoever takes \
        the last one wins.\n\nA die adds 1 to 6 stones to the pile before the first turn.";
    const SLOTS: RangeInclusive<usize> = 2..=2;

    type Settings = Settings;
    type Ask = Ask;
    type Action = Take;
    type View = View;
    type Event = String;
    type Roll = u64;
    type Outcome = Scores;

    fn new(settings: &Settings, _slots: usize, _seed: u64, _: &mut Vec<String>) -> Self {
        Self {
            stones: settings.stones.0,
            has_rolled: false,
            to_move: 0,
        }
    }

    fn odds(&self, odds: &mut Odds<u64>) {
        if !self.has_rolled {
            (1..=6).for_each(|pips| odds.add(pips, 1));
        }
    }

    fn roll(&mut self, pips: u64, _: &mut Vec<String>) {
        self.stones += pips;
        self.has_rolled = true;
    }

    fn ask(&self, slot: Slot) -> Option<Ask> {
        (slot == self.to_move && self.stones > 0).then_some(Ask::Take)
    }

    fn view(&self, _: Option<Slot>) -> View {
        View {
            stones: self.stones,
        }
    }

    fn actions(&self, _: Slot, _: Ask, actions: &mut Vec<Take>) {
        actions.extend((1..=self.stones.min(3)).map(|take| Take { take }));
    }

    fn play(&mut self, turn: &[Decision<Self>], events: &mut Vec<String>) {
        if let Some(Take { take }) = turn[0].action {
            self.stones -= take;
            events.push(format!("slot {} takes {take}", self.to_move));
        }
        self.to_move = 1 - self.to_move;
    }

    fn outcome(&self) -> Scores {
        Scores::of_winner(Some(1 - self.to_move), 2)
    }
}

fn main() -> std::process::ExitCode {
    sandlot_sdk::main::<Rules>()
}

#[test]
fn obeys_the_laws() {
    sandlot_sdk::assert_laws::<Rules>();
}
