//! Games as arrays, for training.

#![deny(missing_docs)]

mod encoding;
mod games;
mod opponent;
mod play;
mod table;

pub use encoding::{Arrays, Encoding, Head, Layout, Seen};
pub use opponent::{Function, Opponent, Raised};
pub use table::{Ending, Report, Reward, Setup, Table};
