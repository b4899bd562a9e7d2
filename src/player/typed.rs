//! A policy that is one function of a game's own types.

use super::{Agent, Connection, pure};
use crate::games::{Dice, Game};
use crate::util::error::Error;
use crate::util::json;

/// One ask, with all that the slot may know.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Observation<Ask, State, Event> {
    /// The slot that is asked, from 0.
    pub slot: usize,
    pub ask: Ask,
    pub state: State,
    /// What has become public since the previous ask.
    pub events: Vec<Event>,
    /// The time left to answer.
    pub timeout_seconds: f64,
}

type Decide<'a, G> = &'a mut dyn FnMut(
    &Observation<<G as Game>::Ask, <G as Game>::View, <G as Game>::Event>,
    &mut Dice,
) -> <G as Game>::Action;

pub fn play<G: Game>(decide: Decide<G>) -> Result<(), Error> {
    Connection::from_environment()?.play(|_| Ok(Box::new(Typed::<G>(decide, None))))
}

struct Typed<'a, G: Game>(Decide<'a, G>, Option<Dice>);

impl<G: Game> Agent for Typed<'_, G> {
    fn act(&mut self, frame: &str) -> Result<Option<String>, Error> {
        let pure::Observation::<G> { slot, ask, state, events, timeout_seconds, policy_seed } =
            pure::Observation::read(frame)?;
        let dice = self.1.get_or_insert_with(|| Dice::new(policy_seed));
        Ok(Some(json::compact(&self.0(
            &Observation { slot, ask, state, events, timeout_seconds },
            dice,
        ))))
    }
}
