//! Games as arrays, for training.

#![deny(missing_docs)]

mod encoding;
mod games;

pub use encoding::{Arrays, Encoding, Head, Layout, Seen};
