//! Errors that say what was being done, and to what.

use std::error::Error;
use std::{fmt, io};

pub(crate) trait Context<T> {
    /// Prefixes an error's message. Its kind survives, and the error itself becomes the source.
    fn context<S: Into<String>>(self, doing: impl FnOnce() -> S) -> io::Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn context<S: Into<String>>(self, doing: impl FnOnce() -> S) -> io::Result<T> {
        self.map_err(|cause| io::Error::new(cause.kind(), Failed { doing: doing().into(), cause }))
    }
}

/// An error with the same kind and message.
#[cold]
pub(crate) fn duplicate(error: &io::Error) -> io::Error {
    match error.raw_os_error() {
        Some(code) => io::Error::from_raw_os_error(code),
        None => io::Error::new(error.kind(), error.to_string()),
    }
}

#[derive(Debug)]
struct Failed {
    doing: String,
    cause: io::Error,
}

impl fmt::Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.doing, self.cause)
    }
}

impl Error for Failed {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.cause)
    }
}
