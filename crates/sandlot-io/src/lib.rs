//! The plumbing between sandlot and its machine: reading files as people save them, writing files
//! that are whole or absent, HTTP, and random tokens. Every read has a limit, and every error names
//! its file or address. It knows nothing of games, manifests or runtimes.
//!
//! ```
//! use sandlot_io::{dotenv, files};
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join(".env");
//! // As Notepad saves it: with a byte order mark and CRLF.
//! files::write_atomic(&path, "\u{feff}LEVEL=3\r\n".as_bytes())?;
//! assert_eq!(dotenv::read(&path)?, [("LEVEL".to_owned(), "3".to_owned())]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(missing_docs)]

pub mod cache;
pub mod dotenv;
pub mod files;
pub mod hashing;
#[cfg(feature = "http")]
pub mod http;
pub mod random;
