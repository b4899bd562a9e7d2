//! Files as people save them, HTTP clients and random tokens. This crate knows no game.

pub mod dotenv;
pub mod files;
pub mod hashing;
pub mod http;
pub mod random;
