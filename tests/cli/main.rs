//! The real binary, run as a user runs it, against scripted games and players.

mod at_bat;
mod batches;
mod blame;
mod bot_arena;
mod build;
mod callouts;
mod certify;
mod cluster;
mod containers;
mod contests;
mod coworld;
mod episodes;
mod formats;
mod hub;
mod limits;
mod mistakes;
mod pages;
mod policies;
mod project;
mod reuse;
mod secrets;
mod seeds;
mod server;
mod soak;
mod starters;
mod support;
