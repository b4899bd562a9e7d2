//! A typed client for writing AT-BAT policies.
//!
//! ```no_run
//! use sandlot::at_bat::{Ask, Choice, Pitch, Swing, play};
//!
//! play(|seen, dice| match seen.ask {
//!     Ask::Pitch => Choice::Pitch(dice.pick(Pitch::ALL)).into(),
//!     Ask::Swing => Choice::Swing(dice.pick(Swing::ALL)).into(),
//! })?;
//! # Ok::<(), sandlot::Error>(())
//! ```

use crate::games::at_bat::AtBat;
pub use crate::games::at_bat::{
    Action, Ask, Call, Choice, Count, Event, Pitch, Reveal, State, Swing,
};
use crate::player::typed;
use crate::{Dice, Error};

/// Slot 0 pitches, and slot 1 bats.
pub type Observation = crate::Observation<Ask, State, Event>;

/// Joins the game that `COWORLD_PLAYER_WS_URL` names, and answers its asks until it is over.
///
/// The dice are seeded by the game, so a policy that uses no other chance repeats with its seed.
pub fn play(mut decide: impl FnMut(&Observation, &mut Dice) -> Action) -> Result<(), Error> {
    typed::play::<AtBat>(&mut decide)
}
