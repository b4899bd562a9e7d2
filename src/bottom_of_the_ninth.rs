//! A typed client for writing Bottom of the Ninth policies.
//!
//! ```no_run
//! use sandlot::bottom_of_the_ninth::{Action, Approach, Ask, PitchType, Shift, play};
//!
//! play(|seen, dice| match seen.ask {
//!     Ask::PaSetupFielding => Action::PaSetupFielding { shift: Shift::Standard },
//!     Ask::PaSetupBatting => Action::PaSetupBatting { approach: Approach::Balanced, steal: false },
//!     Ask::Pitch => Action::Pitch { pitch_type: PitchType::Slider, zone: dice.pick([2, 4, 6, 8]) },
//!     Ask::Swing => Action::Swing { swing: seen.state.strikes == 2 },
//! })?;
//! # Ok::<(), sandlot::Error>(())
//! ```

use crate::games::ninth::BottomOfTheNinth;
pub use crate::games::ninth::{
    Action, Approach, Ask, Call, Event, Half, PitchType, Play, Shift, State,
};
use crate::player::{Agent, Connection, pure};
use crate::util::json;
use crate::{Dice, Error};

/// One ask, with all that the slot may know.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Observation {
    /// 0 is HOME, and 1 is AWAY.
    pub slot: usize,
    pub ask: Ask,
    pub state: State,
    /// What has become public since the previous ask.
    pub events: Vec<Event>,
    /// The time left to answer.
    pub timeout_seconds: f64,
}

/// Joins the game that `COWORLD_PLAYER_WS_URL` names, and answers its asks until it is over.
///
/// The dice are seeded by the game, so a policy that uses no other chance repeats with its seed.
pub fn play(decide: impl FnMut(&Observation, &mut Dice) -> Action) -> Result<(), Error> {
    Connection::from_environment()?.play(|_| Ok(Box::new(Typed(decide, None))))
}

struct Typed<F>(F, Option<Dice>);

impl<F: FnMut(&Observation, &mut Dice) -> Action> Agent for Typed<F> {
    fn act(&mut self, frame: &str) -> Result<Option<String>, Error> {
        let pure::Observation::<BottomOfTheNinth> {
            slot,
            ask,
            state,
            events,
            timeout_seconds,
            policy_seed,
        } = pure::Observation::read(frame)?;
        let dice = self.1.get_or_insert_with(|| Dice::new(policy_seed));
        Ok(Some(json::compact(&self.0(
            &Observation { slot, ask, state, events, timeout_seconds },
            dice,
        ))))
    }
}
