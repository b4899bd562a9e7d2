//! The one error type: what failed, why, and the next move.

use std::path::Path;
use std::{fmt, io};

use crate::text::without_logins;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The hint of every error that a full disk causes.
pub const FULL_DISK: &str = "free some disk space and try again";

/// Who has to change something. This decides the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A file, a value or a program that the user gave.
    Input,
    /// The command line contradicts itself.
    Usage,
    /// The machine: no engine, a full disk.
    Machine,
}

/// Something that kept sandlot from doing its job. It holds no address's login.
#[derive(Clone, Debug)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    pub causes: Vec<String>,
    pub hint: Option<String>,
}

impl Error {
    fn new(kind: Kind, message: String) -> Self {
        Self {
            kind,
            message: without_logins(&message),
            causes: Vec::new(),
            hint: None,
        }
    }

    pub fn input(message: impl Into<String>) -> Self {
        Self::new(Kind::Input, message.into())
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Kind::Usage, message.into())
    }

    pub fn machine(message: impl Into<String>) -> Self {
        Self::new(Kind::Machine, message.into())
    }

    /// A failed file operation: a wrong path is the user's to fix, anything else the machine's.
    pub fn io(verb: &str, path: &Path, error: &io::Error) -> Self {
        use io::ErrorKind::*;
        let failed = format!("cannot {verb} {}", path.display());
        match error.kind() {
            NotFound | NotADirectory | IsADirectory | AlreadyExists | InvalidFilename => {
                Self::input(failed).cause(error).hint("check the path")
            }
            PermissionDenied | ReadOnlyFilesystem => Self::input(failed)
                .cause(error)
                .hint("check its permissions, or name another path"),
            StorageFull | QuotaExceeded => Self::machine(failed).cause(error).hint(FULL_DISK),
            _ => Self::machine(failed).cause(error),
        }
    }

    pub fn cause(mut self, cause: impl fmt::Display) -> Self {
        self.causes.push(without_logins(&cause.to_string()));
        self
    }

    pub fn causes(self, causes: impl IntoIterator<Item = impl fmt::Display>) -> Self {
        causes.into_iter().fold(self, Self::cause)
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(without_logins(&hint.into()));
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.causes
            .iter()
            .try_for_each(|cause| write!(f, ": {cause}"))
    }
}

impl std::error::Error for Error {}

/// Names the file in an I/O error.
pub trait AtPath<T> {
    fn at(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|error| Error::io(verb, path, &error))
    }
}

/// The innermost cause, which for HTTP clients is the only one that says what happened.
pub fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
