//! A typed client for writing Bottom of the Ninth policies.
//!
//! A policy is a function, which `main` gives to [`play`] and a test calls directly:
//!
//! ```
//! use sandlot_client::Dice;
//! use sandlot_client::bottom_of_the_ninth::{Action, Approach, Ask, Observation, PitchType, Shift};
//!
//! fn decide(seen: &Observation, dice: &mut Dice) -> Action {
//!     match seen.ask {
//!         Ask::PaSetupFielding => Action::PaSetupFielding { shift: Shift::Standard },
//!         Ask::PaSetupBatting => Action::PaSetupBatting { approach: Approach::Balanced, steal: false },
//!         Ask::Pitch => Action::Pitch { pitch_type: PitchType::Slider, zone: dice.pick([2, 4, 6, 8]) },
//!         Ask::Swing => Action::Swing { swing: seen.state.strikes == 2 },
//!     }
//! }
//!
//! let seen = serde_json::from_str(
//!     r#"{"slot": 1, "ask": "swing", "timeout_seconds": 3, "policy_seed": 1, "events": [], "state":
//!         {"inning": 1, "innings": 9, "half": "top", "outs": 0, "balls": 0, "strikes": 2, "pitches": 2,
//!          "plate_appearances": 0, "bases": [false, false, false], "scores": [0, 0],
//!          "max_pa_per_half": 20, "max_pitches_per_pa": 12}}"#,
//! )?;
//! assert_eq!(decide(&seen, &mut Dice::new(1)), Action::Swing { swing: true });
//! # Ok::<(), serde_json::Error>(())
//! ```

use sandlot_games::ninth::BottomOfTheNinth;
pub use sandlot_games::ninth::{
    Action, Approach, Ask, Call, Event, Half, PitchType, Play, Shift, State,
};
use sandlot_sdk::player::typed;

use crate::{Dice, Error};

/// Slot 0 is HOME, and slot 1 is AWAY.
pub type Observation = crate::Observation<Ask, State, Event>;

/// Joins the game that `COWORLD_PLAYER_WS_URL` names, and answers its asks until it is over.
///
/// The dice are seeded by the game, so a policy that uses no other chance repeats with its seed.
/// In a batch, one process plays many episodes at once, unless `decide` is a closure that has
/// captured something. For that, there is [`play_each`].
pub fn play(decide: impl FnMut(&Observation, &mut Dice) -> Action) -> Result<(), Error> {
    typed::play::<BottomOfTheNinth>(decide).map_err(Error)
}

/// As [`play`], for a policy with state. `new_policy` is called once for each episode, so that one
/// process can play many at once.
pub fn play_each<Decide>(new_policy: impl FnMut() -> Decide) -> Result<(), Error>
where
    Decide: FnMut(&Observation, &mut Dice) -> Action,
{
    typed::play_each::<BottomOfTheNinth, _>(new_policy).map_err(Error)
}
