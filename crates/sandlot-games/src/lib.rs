//! The bundled games: their rules, pure policies and solvers. Rules see no clock, socket or file.

pub mod at_bat;
pub mod bot_arena;
pub mod draws;
pub mod ninth;
#[cfg(test)]
mod referee_tests;
