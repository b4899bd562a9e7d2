pub mod games;
pub mod player;
pub mod referee;
pub mod stats;
pub mod util;
