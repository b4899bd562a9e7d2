//! The one error type: what failed, why, and what to do about it.

use std::path::Path;
use std::{fmt, io};

use crate::text::without_logins;

/// A result whose error is [`Error`] unless another is named.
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

/// Something that kept sandlot from doing its job.
///
/// The constructors replace the user and password in any address with `***`.
#[derive(Clone, Debug)]
pub struct Error {
    /// Who has to change something.
    pub kind: Kind,
    /// What failed, in lower case and with no full stop.
    pub message: String,
    /// Why it failed. Each cause is shown on a line of its own.
    pub causes: Vec<String>,
    /// What the user can do about it. It is not part of the `Display` form.
    pub hint: Option<String>,
    /// Whether a full disk or quota caused it, which a server reports with a status of its own.
    pub is_disk_full: bool,
}

impl Error {
    fn new(kind: Kind, message: String) -> Self {
        Self {
            kind,
            message: without_logins(&message),
            causes: Vec::new(),
            hint: None,
            is_disk_full: false,
        }
    }

    /// An error in a file, a value or a program that the user gave.
    pub fn input(message: impl Into<String>) -> Self {
        Self::new(Kind::Input, message.into())
    }

    /// An error in how the command line is put together.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Kind::Usage, message.into())
    }

    /// An error that no change to the user's input would mend.
    pub fn machine(message: impl Into<String>) -> Self {
        Self::new(Kind::Machine, message.into())
    }

    /// A machine error that a full disk caused, with the hint for it.
    pub fn disk_full(message: impl Into<String>) -> Self {
        Self {
            is_disk_full: true,
            ..Self::machine(message).hint(FULL_DISK)
        }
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
            StorageFull | QuotaExceeded => Self::disk_full(failed).cause(error),
            _ => Self::machine(failed).cause(error),
        }
    }

    /// Adds a cause after those that it has.
    pub fn cause(mut self, cause: impl fmt::Display) -> Self {
        self.causes.push(without_logins(&cause.to_string()));
        self
    }

    /// Adds several causes, in order.
    pub fn causes(self, causes: impl IntoIterator<Item = impl fmt::Display>) -> Self {
        causes.into_iter().fold(self, Self::cause)
    }

    /// Sets the hint, in place of any that it had.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(without_logins(&hint.into()));
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        for cause in &self.causes {
            write!(f, ": {cause}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

/// Names the file in an I/O error.
pub trait AtPath<T> {
    /// Turns a failure into "cannot VERB PATH", as [`Error::io`] does.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_error_says_who_must_act_and_whether_the_disk_is_full() {
        let classify = |kind: io::ErrorKind| {
            let error = Error::io("write", Path::new("f"), &kind.into());
            (error.kind, error.is_disk_full)
        };
        assert_eq!(classify(io::ErrorKind::NotFound), (Kind::Input, false));
        assert_eq!(classify(io::ErrorKind::StorageFull), (Kind::Machine, true));
        assert_eq!(classify(io::ErrorKind::Other), (Kind::Machine, false));
    }
}
