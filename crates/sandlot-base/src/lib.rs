//! What every other crate of sandlot shares: the error type, and pure helpers for text, JSON and
//! secrets. It does no I/O, and knows nothing of games, manifests or runtimes. Every game and every
//! player builds it, so its dependencies stay few and small.
//!
//! ```
//! use sandlot_base::error::Kind;
//! use sandlot_base::json;
//!
//! let error = json::parse::<Vec<u32>>("seeds.json", "[1,\n 2,]").unwrap_err();
//! assert_eq!(error.kind, Kind::Input);
//! assert_eq!(error.message, "seeds.json:2:4: trailing comma");
//! assert_eq!(error.hint.unwrap(), "remove the comma after the last item");
//! ```

#![deny(missing_docs)]

pub mod error;
pub mod json;
#[cfg(feature = "patterns")]
pub mod key_shapes;
pub mod mask;
pub mod seed;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
pub mod text;
