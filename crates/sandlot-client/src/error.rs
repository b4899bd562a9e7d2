//! The error that a policy sees.

use std::fmt;

/// Something that kept a policy from playing. It holds no address's login.
// The wrapper keeps the fields and constructors of the inner type out of this library's API.
#[derive(Clone)]
pub struct Error(pub(crate) sandlot_base::error::Error);

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl std::error::Error for Error {}
