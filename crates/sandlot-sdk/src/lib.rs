//! What an author links: a server for a game, with its pages, and the loop of a player.

#[cfg(feature = "server")]
pub mod pages;
pub mod player;
#[cfg(feature = "server")]
pub mod server;
