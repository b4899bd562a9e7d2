//! Sessions behind a real server, with a scripted upstream on loopback.

mod budgets;
mod faults;
mod recordings;
mod routes;
mod support;
