//! Games as arrays, for training.

#![deny(missing_docs)]

mod encoding;
mod games;
mod live;
mod opponent;
mod play;
mod table;
mod vector;

pub use encoding::{Arrays, Encoding, Head, Layout, Seen};
pub use live::Encoder;
pub use opponent::{Function, Opponent, Raised};
pub use table::{Ending, Report, Reward, Setup, Table};
pub use vector::{Autoreset, Stepped, Vector};
