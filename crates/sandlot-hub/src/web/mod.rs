//! What all of the hub's routes share: their description, their errors and their limits.

mod api;
mod extract;
mod guard;
mod listener;
mod problem;

pub use api::{Api, Described, Operation};
pub use extract::{Body, Json, Origin, Raw, bearer};
pub use guard::{Guard, SignUp};
pub use listener::accept;
use problem::Dialect;
pub use problem::{Answer, Problem};
