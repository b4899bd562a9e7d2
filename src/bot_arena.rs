//! A typed client for writing Bot Arena governors.
//!
//! ```no_run
//! use sandlot::bot_arena::{Action, Order, Priority, play};
//!
//! play(|seen, _| {
//!     let refinery_priority = Some(Priority::Aggressive);
//!     let hub = Order { planet_id: seen.state.sector[0].clone(), refinery_priority, ..Order::default() };
//!     Action { strategies: vec![hub] }
//! })?;
//! # Ok::<(), sandlot::Error>(())
//! ```

use crate::games::bot_arena::BotArena;
pub use crate::games::bot_arena::{
    Action, Ask, Event, Goods, Kind, Location, Order, PlanetState, Pricing, Priority, Refining,
    Role, State, Strategy,
};
use crate::player::typed;
use crate::{Dice, Error};

/// `state.sector` lists the planets that the slot is scored on.
pub type Observation = crate::Observation<Ask, State, Event>;

/// Joins the game that `COWORLD_PLAYER_WS_URL` names, and answers its asks until it is over.
///
/// The dice are seeded by the game, so a policy that uses no other chance repeats with its seed.
pub fn play(mut decide: impl FnMut(&Observation, &mut Dice) -> Action) -> Result<(), Error> {
    typed::play::<BotArena>(&mut decide)
}
