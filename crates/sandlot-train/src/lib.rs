//! Games as arrays, for training. An [`Encoding`] says how one game's views become numbers. On it
//! are built a [`Table`] for learners, a [`Vector`] of many tables, an [`Encoder`] for live frames
//! and the JSONL [`Bridge`]. It does no I/O, and knows nothing of Python, manifests or the runner.
//!
//! This plays the first legal choice against `heuristic` until the game is over:
//!
//! ```
//! use sandlot_train::{Arrays, Opponent, Reward, Setup};
//! use serde_json::json;
//!
//! let game = sandlot_train::bundled("at-bat")?;
//! let setup = Setup {
//!     config: json!({"players": [{"name": "Pitcher"}, {"name": "Batter"}]}),
//!     against: Some((0, Opponent::Policy("heuristic".into()))),
//!     reward: Reward::Outcome,
//!     narrates: false,
//! };
//! let mut table = game.table(&setup)?;
//! let mut observation = vec![0.0; table.layout().features.len()];
//! let mut mask = vec![0; table.layout().mask_width()];
//!
//! table.reset(Some(7))?;
//! while !table.is_over() {
//!     table.observe(0, Arrays { observation: &mut observation, mask: &mut mask });
//!     let choice = mask.iter().position(|&is_legal| is_legal == 1).unwrap();
//!     assert!(table.decide(0, &[choice])?);
//! }
//! assert_eq!(table.scores().unwrap().iter().sum::<f64>(), 1.0);
//! # Ok::<(), sandlot_train::Raised>(())
//! ```

#![deny(missing_docs)]

mod bridge;
mod encoding;
mod games;
mod live;
mod opponent;
mod play;
mod share;
mod table;
#[cfg(test)]
mod tests;
mod trainable;
mod vector;

pub use bridge::{Bridge, BridgeSetup};
pub use encoding::{Arrays, Encoding, Head, Layout, Seen};
pub use games::{BUNDLED, bundled};
pub use live::Encoder;
pub use opponent::{Function, NewFunction, Opponent, Raised};
pub use table::{Ending, Report, Reward, Setup, Table, seed_after};
pub use trainable::{Of, Trainable};
pub use vector::{Autoreset, Stepped, Vector};
