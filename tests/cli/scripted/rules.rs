//! A game on the SDK whose rules have the flaw that the variable `FLAW` names.
//!
//! Each slot is dealt a secret digit. They add 1 or 2 to a total in turn, until that is 20 or more.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU8, Ordering};

use sandlot_sdk::{Decision, Evaluator, Game, NewPolicy, NoSettings, Odds, Policy, Scores, Slot};

static FLAW: LazyLock<String> = LazyLock::new(|| std::env::var("FLAW").unwrap_or_default());
static EPISODES: AtomicU8 = AtomicU8::new(0);

sandlot_sdk::data! {
    #[derive(Copy)]
    enum Ask { Add }

    struct Add { add: u8 }

    /// JSON has no such keys, so it takes `pairs` only while that is empty.
    struct View { total: u8, digits: Vec<Option<u8>>, pairs: BTreeMap<(u8, u8), u8> }
}

#[derive(Clone)]
struct Race {
    digits: Vec<u8>,
    total: u8,
    to_move: Slot,
    slots: usize,
}

struct Always(u8);

impl Policy<Race> for Always {
    fn decide(&mut self, _: Ask, _: &View, _: &[String]) -> Option<Add> {
        Some(Add { add: self.0 })
    }
}

impl Game for Race {
    const NAME: &str = "race";
    const SLOTS: RangeInclusive<usize> = 2..=3;
    const MOST_MOVES: usize = 100;
    const POLICIES: &[(&str, NewPolicy<Self>)] = &[
        ("quick", |_, _| Box::new(Always(2))),
        ("slow", |_, _| Box::new(Always(1))),
    ];

    type Settings = NoSettings;
    type Ask = Ask;
    type Action = Add;
    type View = View;
    type Event = String;
    type Roll = (Slot, u8);
    type Outcome = Scores;

    fn new(_: &NoSettings, slots: usize, seed: u64, _: &mut Vec<String>) -> Self {
        let total = match FLAW.as_str() {
            "chance" => EPISODES.fetch_add(1, Ordering::Relaxed) % 2 * 10,
            "abort" if seed == 3 => std::process::exit(9),
            _ => 0,
        };
        Self {
            digits: Vec::new(),
            total,
            to_move: 0,
            slots,
        }
    }

    fn odds(&self, odds: &mut Odds<(Slot, u8)>) {
        if self.digits.len() < self.slots {
            (0..10).for_each(|digit| odds.add((self.digits.len(), digit), 1));
        }
    }

    /// The digits decide nothing, so this is a poor value function.
    fn evaluator(_: &NoSettings) -> Option<Box<dyn Evaluator<Self>>> {
        let value = |race: &Self| race.digits.first().map_or(0.45, |&it| f64::from(it) / 10.0);
        Some(Box::new(value))
    }

    fn roll(&mut self, (_, digit): (Slot, u8), _: &mut Vec<String>) {
        self.digits.push(digit);
    }

    fn is_secret(&self, (holder, _): (Slot, u8), onlooker: Option<Slot>) -> bool {
        onlooker != Some(holder)
    }

    fn ask(&self, slot: Slot) -> Option<Ask> {
        (slot == self.to_move && self.total < 20).then_some(Ask::Add)
    }

    fn view(&self, slot: Option<Slot>) -> View {
        let leaks = *FLAW == "leak" && self.total >= 3 && slot == Some(1);
        let digit = |(holder, &digit)| (slot == Some(holder) || leaks).then_some(digit);
        let has_a_pair = *FLAW == "view" && self.total >= 4;
        View {
            total: self.total,
            digits: self.digits.iter().enumerate().map(digit).collect(),
            pairs: has_a_pair.then_some(((0, 0), 0)).into_iter().collect(),
        }
    }

    fn actions(&self, _: Slot, _: Ask, actions: &mut Vec<Add>) {
        actions.extend([Add { add: 1 }, Add { add: 2 }]);
    }

    fn play(&mut self, turn: &[Decision<Self>], events: &mut Vec<String>) {
        let add = turn[0].action.as_ref().map_or(0, |action| action.add);
        self.total += add;
        events.push(format!("slot {} adds {add}", self.to_move));
        self.to_move = (self.to_move + 1) % self.slots;
        match FLAW.as_str() {
            "panic" => assert!(self.total != 10, "ten is too round"),
            "loop" if self.total == 4 => loop {
                std::thread::park();
            },
            "no-end" => self.total = 0,
            "print" => print!("half a line"),
            _ => {}
        }
    }

    fn outcome(&self) -> Scores {
        Scores::of_winner(
            Some((self.to_move + self.slots - 1) % self.slots),
            self.slots,
        )
    }
}

fn main() -> std::process::ExitCode {
    sandlot_sdk::main::<Race>()
}
