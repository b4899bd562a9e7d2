//! What must hold for every game.

mod refereed;

pub use refereed::{Coverage, check};
