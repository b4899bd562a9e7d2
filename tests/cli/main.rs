//! The real binary, run as a user runs it, against scripted games and players.

mod batches;
mod blame;
mod build;
mod certify;
mod containers;
mod coworld;
mod episodes;
mod mistakes;
mod python;
mod secrets;
mod server;
mod support;
