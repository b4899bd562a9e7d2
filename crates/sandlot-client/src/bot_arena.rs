//! A typed client for writing Bot Arena governors.
//!
//! A governor is a function, which `main` gives to [`play`]. An order sends only what it sets:
//!
//! ```
//! use sandlot_client::Dice;
//! use sandlot_client::bot_arena::{Action, Observation, Order, Priority};
//!
//! fn refine(planet: &str) -> Order {
//!     let refinery_priority = Some(Priority::Aggressive);
//!     Order { planet_id: planet.to_owned(), refinery_priority, ..Order::default() }
//! }
//!
//! fn decide(seen: &Observation, _: &mut Dice) -> Action {
//!     Action { strategies: vec![refine(&seen.state.sector[0])] }
//! }
//!
//! let sent = serde_json::to_string(&refine("sol-hub"))?;
//! assert_eq!(sent, r#"{"planet_id":"sol-hub","refinery_priority":"aggressive"}"#);
//! # Ok::<(), serde_json::Error>(())
//! ```

use sandlot_games::bot_arena::BotArena;
pub use sandlot_games::bot_arena::{
    Action, Ask, Event, Goods, Kind, Location, Order, PlanetState, Pricing, Priority, Refining,
    Role, State, Strategy,
};
use sandlot_sdk::player::typed;

use crate::{Dice, Error};

/// `state.sector` lists the planets that the slot is scored on.
pub type Observation = crate::Observation<Ask, State, Event>;

/// Joins the game that `COWORLD_PLAYER_WS_URL` names, and answers its asks until it is over.
///
/// The dice are seeded by the game, so a policy that uses no other chance repeats with its seed.
/// In a batch, one process plays many episodes at once, unless `decide` is a closure that has
/// captured something. For that, there is [`play_each`].
pub fn play(decide: impl FnMut(&Observation, &mut Dice) -> Action) -> Result<(), Error> {
    typed::play::<BotArena>(decide).map_err(Error)
}

/// As [`play`], for a policy with state. `new_policy` is called once for each episode, so that one
/// process can play many at once.
pub fn play_each<Decide>(new_policy: impl FnMut() -> Decide) -> Result<(), Error>
where
    Decide: FnMut(&Observation, &mut Dice) -> Action,
{
    typed::play_each::<BotArena, _>(new_policy).map_err(Error)
}
