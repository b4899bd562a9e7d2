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
use crate::player::typed;
use crate::{Dice, Error};

/// Slot 0 is HOME, and slot 1 is AWAY.
pub type Observation = crate::Observation<Ask, State, Event>;

/// Joins the game that `COWORLD_PLAYER_WS_URL` names, and answers its asks until it is over.
///
/// The dice are seeded by the game, so a policy that uses no other chance repeats with its seed.
pub fn play(mut decide: impl FnMut(&Observation, &mut Dice) -> Action) -> Result<(), Error> {
    typed::play::<BottomOfTheNinth>(&mut decide)
}
