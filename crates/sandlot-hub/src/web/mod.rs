//! What all of the hub's routes share: their description, their errors and their limits.

mod api;
mod extract;
mod guard;
mod listener;
mod openapi;
mod problem;

pub use api::Api;
pub(crate) use api::Routes;
pub use extract::{Body, Json, Origin, Raw, bearer};
pub use guard::{Guard, SignUp};
pub(crate) use listener::accept;
pub use openapi::{Described, Operation, Signature};
use problem::Dialect;
pub use problem::{Answer, Problem};
