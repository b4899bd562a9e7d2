//! The bundled games: their rules, pure policies and solvers. They are written against
//! `sandlot-core` as anyone's game would be, and see no clock, socket or file. They know nothing of
//! the runner or the hub, and neither of those depends on this crate.
//!
//! ```
//! use sandlot_core::referee::Config;
//! use sandlot_core::referee::embedded::Seated;
//! use sandlot_games::at_bat::AtBat;
//! use serde_json::json;
//!
//! let config = Config::read(json!({"players": [{"name": "Pitcher"}, {"name": "Batter"}]}))?;
//! let game = Seated::<AtBat>::new(config, &["equilibrium", "random"])?;
//! let results = game.referee(7).results().unwrap();
//! assert_eq!(results.outcome.scores.iter().sum::<f64>(), 1.0);
//! # Ok::<(), String>(())
//! ```

#![deny(missing_docs)]

pub mod at_bat;
pub mod bot_arena;
pub mod draws;
#[cfg(test)]
mod luck_tests;
pub mod ninth;
#[cfg(test)]
mod referee_tests;
