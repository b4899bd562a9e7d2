//! A typed client for writing AT-BAT policies.
//!
//! A policy is a function, which `main` gives to [`play`] and a test calls directly:
//!
//! ```
//! use sandlot_client::Dice;
//! use sandlot_client::at_bat::{Action, Ask, Choice, Observation, Pitch, Swing};
//!
//! fn decide(seen: &Observation, dice: &mut Dice) -> Action {
//!     match seen.ask {
//!         Ask::Pitch => Choice::Pitch(dice.pick(Pitch::ALL)).into(),
//!         Ask::Swing if seen.state.count.balls == 3 => Choice::Swing(Swing::Take).into(),
//!         Ask::Swing => Choice::Swing(Swing::Contact).into(),
//!     }
//! }
//!
//! let seen = serde_json::from_str(
//!     r#"{"slot": 1, "ask": "swing", "timeout_seconds": 90, "policy_seed": 1, "events": [], "state":
//!         {"pitch_number": 4, "pitches": 3, "strikes": 0, "balls": 3, "bases": 0, "history": []}}"#,
//! )?;
//! assert_eq!(decide(&seen, &mut Dice::new(1)).choice, Choice::Swing(Swing::Take));
//! # Ok::<(), serde_json::Error>(())
//! ```

use sandlot_games::at_bat::AtBat;
pub use sandlot_games::at_bat::{
    Action, Ask, Call, Choice, Count, Event, Pitch, Reveal, State, Swing,
};
use sandlot_sdk::player::typed;

use crate::{Dice, Error};

/// Slot 0 pitches, and slot 1 bats.
pub type Observation = crate::Observation<Ask, State, Event>;

/// Joins the game that `COWORLD_PLAYER_WS_URL` names, and answers its asks until it is over.
///
/// The dice are seeded by the game, so a policy that uses no other chance repeats with its seed.
/// In a batch, one process plays many episodes at once, unless `decide` is a closure that has
/// captured something. For that, there is [`play_each`].
pub fn play(decide: impl FnMut(&Observation, &mut Dice) -> Action) -> Result<(), Error> {
    typed::play::<AtBat>(decide).map_err(Error)
}

/// As [`play`], for a policy with state. `new_policy` is called once for each episode, so that one
/// process can play many at once.
pub fn play_each<Decide>(new_policy: impl FnMut() -> Decide) -> Result<(), Error>
where
    Decide: FnMut(&Observation, &mut Dice) -> Action,
{
    typed::play_each::<AtBat, _>(new_policy).map_err(Error)
}
