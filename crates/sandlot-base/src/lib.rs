//! The error type, and pure helpers for text and JSON. This crate does no I/O and knows no game.

pub mod error;
pub mod json;
pub mod key_shapes;
pub mod mask;
pub mod seed;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
pub mod text;
