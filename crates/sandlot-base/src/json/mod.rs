//! JSON: reading it with errors that name a place, writing it, and paths that lead to a value.

mod numbers;
mod path;
mod read;
mod write;

#[cfg(feature = "patterns")]
pub use numbers::replace_non_finite;
pub use numbers::{may_be_rounded, whole, whole_floats_to_integers};
pub use path::{JsonPath, Step, first_difference};
pub use read::{parse, typed};
pub use write::{brief, compact, pretty, readable, value, word};

/// The fields of a JSON object, in the order in which they were written.
pub type Object = serde_json::Map<String, serde_json::Value>;
