//! How a game's views become arrays, and choices become its actions.

use sandlot_core::{Game, Slot};

/// A game that can be trained on.
///
/// An encoding is given only a slot's view and the public events, which is what a frame holds. So
/// an array cannot hold a secret, and a live frame gives the same array as a step of training.
///
/// An action is one choice for each [`Head`]. A slot that is not asked may take only choice 0.
pub trait Encoding: Game {
    /// What is kept of the events so far.
    type Memory: Default + Send;

    /// The name of each number in an observation.
    fn features() -> Vec<String>;

    /// The parts of an action.
    fn heads() -> Vec<Head>;

    /// Takes in an event.
    fn remember(_memory: &mut Self::Memory, _event: &Self::Event) {}

    /// Writes one number from -1 to 1 for each feature.
    fn observe(seen: Seen<Self>, observation: &mut [f32]);

    /// Writes 1 for each legal choice and 0 for any other, with the heads one after another.
    fn allow(ask: Self::Ask, view: &Self::View, mask: &mut [i8]);

    /// The action for one choice of each head, or `None` unless [`Self::allow`] allows them all.
    fn action(ask: Self::Ask, view: &Self::View, choices: &[usize]) -> Option<Self::Action>;

    /// The choices that come closest to a legal action.
    fn choices(view: &Self::View, action: &Self::Action) -> Vec<usize>;

    /// How well the slot is doing so far. A shaped reward pays for each change in it.
    fn standing(slot: Slot, view: &Self::View) -> f32;

    /// By slot, the results' `scores`.
    fn scores(outcome: &Self::Outcome) -> Vec<f64>;

    /// What the result is worth to a slot, from -1 to 1.
    fn utility(outcome: &Self::Outcome, slot: Slot) -> f64;
}

/// All that one slot knows.
pub struct Seen<'a, G: Encoding> {
    /// Whose knowledge it is.
    pub slot: Slot,
    /// What it has to answer, if anything.
    pub ask: Option<G::Ask>,
    /// Its view.
    pub view: &'a G::View,
    /// What is kept of the events.
    pub memory: &'a G::Memory,
}

/// One part of an action.
#[derive(Clone, Debug)]
pub struct Head {
    /// What it decides.
    pub name: String,
    /// The name of each choice.
    pub choices: Vec<String>,
}

/// The shapes of one game's arrays.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The name of each number in an observation.
    pub features: Vec<String>,
    /// The parts of an action.
    pub heads: Vec<Head>,
}

impl Layout {
    /// That of `G`.
    pub fn of<G: Encoding>() -> Self {
        Self {
            features: G::features(),
            heads: G::heads(),
        }
    }

    /// How many choices the heads have together.
    pub fn mask_width(&self) -> usize {
        self.heads.iter().map(|head| head.choices.len()).sum()
    }

    /// Checks that `numbers` are whole actions, one after another, and within their heads.
    pub fn check(&self, numbers: &[i64]) -> Result<Vec<usize>, String> {
        if !numbers.len().is_multiple_of(self.heads.len()) {
            let (wanted, given) = (self.heads.len(), numbers.len());
            return Err(format!("an action has {wanted} numbers, not {given}"));
        }
        let mut choices = Vec::with_capacity(numbers.len());
        for (&number, head) in numbers.iter().zip(self.heads.iter().cycle()) {
            match usize::try_from(number) {
                Ok(choice) if choice < head.choices.len() => choices.push(choice),
                _ => {
                    let (name, last) = (&head.name, head.choices.len() - 1);
                    return Err(format!("{name} must be from 0 to {last}, not {number}"));
                }
            }
        }
        Ok(choices)
    }

    /// Writes a slot's observation and its mask.
    #[inline(always)]
    pub(crate) fn fill<G: Encoding>(&self, seen: Seen<G>, arrays: Arrays) {
        match seen.ask {
            Some(ask) => G::allow(ask, seen.view, arrays.mask),
            None => {
                arrays.mask.fill(0);
                let mut start = 0;
                for head in &self.heads {
                    arrays.mask[start] = 1;
                    start += head.choices.len();
                }
            }
        }
        G::observe(seen, arrays.observation);
    }
}

/// Where one slot's arrays are written. They must have the lengths of the game's [`Layout`].
pub struct Arrays<'a> {
    /// One number for each feature.
    pub observation: &'a mut [f32],
    /// For each choice of each head, 1 if it is legal.
    pub mask: &'a mut [i8],
}
