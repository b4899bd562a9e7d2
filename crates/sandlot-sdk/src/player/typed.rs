//! A policy that is one function of a game's own types.

use std::cell::RefCell;

use sandlot_base::error::Error;
use sandlot_base::json;
use sandlot_core::{Dice, Game};
use serde::Deserialize;

use super::{Agent, Connection, Sharing};

/// What messages call a frame.
pub const SOURCE: &str = "the game's observation";

/// One ask, with all that the slot may know.
///
/// It deserializes from an `observation` frame, such as one that `--trace` saved.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Observation<Ask, State, Event> {
    /// The slot that is asked, from 0.
    pub slot: usize,
    /// What it must decide.
    pub ask: Ask,
    /// The game as this slot sees it.
    pub state: State,
    /// What has become public since the previous ask.
    pub events: Vec<Event>,
    /// The time left to answer.
    pub timeout_seconds: f64,
    pub(crate) policy_seed: u64,
}

/// An observation of the game `G`.
pub type Seen<G> = Observation<<G as Game>::Ask, <G as Game>::View, <G as Game>::Event>;

/// Reads an `observation` frame.
pub fn read<G: Game>(frame: &str) -> Result<Seen<G>, Error> {
    json::parse(SOURCE, frame)
}

/// The seed that the game gave to the policy in this slot.
// This is no method, because `Observation` is part of the `sandlot` library's API.
pub fn policy_seed<Ask, State, Event>(seen: &Observation<Ask, State, Event>) -> u64 {
    seen.policy_seed
}

/// Connects as the environment says, and answers every ask with `decide` until the game is over.
pub fn play<G: Game>(decide: impl FnMut(&Seen<G>, &mut Dice) -> G::Action) -> Result<(), Error> {
    // A closure that has captured nothing has no size. Any other may hold one episode's state.
    let sharing = match size_of_val(&decide) {
        0 => Sharing::Accepted,
        _ => Sharing::Declined,
    };
    let decide = &RefCell::new(decide);
    play_with::<G, _>(sharing, || {
        move |seen: &Seen<G>, dice: &mut Dice| decide.borrow_mut()(seen, dice)
    })
}

/// The same with a function from `new_policy` for each episode.
pub fn play_each<G: Game, Decide: FnMut(&Seen<G>, &mut Dice) -> G::Action>(
    new_policy: impl FnMut() -> Decide,
) -> Result<(), Error> {
    play_with::<G, _>(Sharing::Accepted, new_policy)
}

fn play_with<G: Game, Decide: FnMut(&Seen<G>, &mut Dice) -> G::Action>(
    sharing: Sharing,
    mut new_policy: impl FnMut() -> Decide,
) -> Result<(), Error> {
    let connection = Connection::from_environment(sharing)?;
    connection.play(|_| Ok(Box::new(Typed::<G>(Box::new(new_policy()), None))))
}

type BoxedDecide<'a, G> = Box<dyn FnMut(&Seen<G>, &mut Dice) -> <G as Game>::Action + 'a>;

struct Typed<'a, G: Game>(BoxedDecide<'a, G>, Option<Dice>);

impl<G: Game> Agent for Typed<'_, G> {
    fn act(&mut self, frame: &str) -> Result<Option<String>, Error> {
        let seen = read::<G>(frame)?;
        let dice = self.1.get_or_insert_with(|| Dice::new(seen.policy_seed));
        Ok(Some(json::compact(&self.0(&seen, dice))))
    }
}
