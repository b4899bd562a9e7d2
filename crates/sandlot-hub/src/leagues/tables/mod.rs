//! The SQL of leagues, in a file for each table.

pub mod entrants;
pub mod episodes;
pub mod leagues;
pub mod pairings;
pub mod ratings;
