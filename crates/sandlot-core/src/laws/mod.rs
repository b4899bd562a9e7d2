//! What must hold for every game. [`check`] plays one episode under the referee, and [`examine`]
//! searches many for a fault.

mod chance;
mod leaks;
mod moves;
mod playout;
mod refereed;
mod search;

pub use chance::{Chance, Rolled};
pub use refereed::{Coverage, check};
pub use search::{EPISODES, Report, examine};
