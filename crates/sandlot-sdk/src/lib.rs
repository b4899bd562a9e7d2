//! What an author links: a server that puts any `Game` on the container contract, with its pages,
//! and the loop of a player. It knows no game by name, and nothing of the runner that starts it.
//!
//! A game's `main` awaits `server::serve::<G>`. A player's gives an [`Agent`](player::Agent) to a
//! [`Connection`](player::Connection), and an agent can be tried with no game at hand:
//!
//! ```
//! use sandlot_sdk::player::{Agent, AnyGameRandom};
//!
//! let observation = r#"{"type": "observation", "legal": {"square": [4]}}"#;
//! let action = AnyGameRandom::default().act(observation)?;
//! assert_eq!(action.unwrap(), r#"{"square":4}"#);
//! # Ok::<(), sandlot_base::error::Error>(())
//! ```

#![deny(missing_docs)]

#[cfg(feature = "server")]
pub mod pages;
pub mod player;
#[cfg(feature = "server")]
pub mod server;
