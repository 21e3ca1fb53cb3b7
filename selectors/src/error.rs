//! What can go wrong. Each error names its descriptor, and keeps a fitting `ErrorKind` as an
//! `io::Error`.

use std::io::ErrorKind;
use std::{error, fmt, io};

use crate::sys::{RawFd, Refusal};

/// Why a call on a [`Selector`](crate::Selector) failed. The selector is as it was before the call.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The descriptor has a key already. Use `modify` or `add_events`.
    AlreadyRegistered {
        /// The descriptor.
        fd: RawFd,
    },
    /// The descriptor has no key.
    NotRegistered {
        /// The descriptor.
        fd: RawFd,
    },
    /// The key would be interested in nothing. Use `unregister`.
    EmptyMask {
        /// The descriptor.
        fd: RawFd,
    },
    /// The back end does not watch this kind of file. epoll refuses regular files and `/dev/null`,
    /// which never block.
    NotPollable {
        /// The descriptor.
        fd: RawFd,
    },
    /// The number is too high for `select`.
    OutOfRange {
        /// The descriptor.
        fd: RawFd,
        /// The lowest number that is refused: `FD_SETSIZE`.
        limit: usize,
    },
    /// The system refused to watch the descriptor, or to change its interest.
    Watch {
        /// The descriptor.
        fd: RawFd,
        /// The system's reason.
        source: io::Error,
    },
    /// The back end could not be opened.
    Unavailable {
        /// The back end's name.
        backend: &'static str,
        /// The system's reason, or `Unsupported` if this platform has no such back end.
        source: io::Error,
    },
    /// The wait failed, and not because of a signal.
    Wait {
        /// The system's reason.
        source: io::Error,
    },
}

impl Error {
    /// The kind that this error has as an [`io::Error`].
    pub fn kind(&self) -> ErrorKind {
        match self {
            Error::AlreadyRegistered { .. } => ErrorKind::AlreadyExists,
            Error::NotRegistered { .. } => ErrorKind::NotFound,
            Error::EmptyMask { .. } | Error::OutOfRange { .. } => ErrorKind::InvalidInput,
            Error::NotPollable { .. } => ErrorKind::Unsupported,
            Error::Watch { source, .. }
            | Error::Unavailable { source, .. }
            | Error::Wait { source } => source.kind(),
        }
    }

    pub(crate) fn refused(fd: RawFd, refusal: Refusal) -> Error {
        match refusal {
            Refusal::NotPollable => Error::NotPollable { fd },
            Refusal::OutOfRange { limit } => Error::OutOfRange { fd, limit },
            Refusal::System(source) => Error::Watch { fd, source },
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::AlreadyRegistered { fd } => write!(f, "descriptor {fd} is already registered"),
            Error::NotRegistered { fd } => write!(f, "descriptor {fd} is not registered"),
            Error::EmptyMask { fd } => write!(f, "cannot watch descriptor {fd} for no events"),
            Error::NotPollable { fd } => {
                write!(f, "cannot watch descriptor {fd}: this kind of file cannot be polled")
            }
            Error::OutOfRange { fd, limit } => {
                write!(
                    f,
                    "cannot watch descriptor {fd}: select takes only descriptors below {limit}"
                )
            }
            Error::Watch { fd, source } => write!(f, "cannot watch descriptor {fd}: {source}"),
            Error::Unavailable { backend, source } => {
                write!(f, "cannot open the {backend} selector: {source}")
            }
            Error::Wait { source } => write!(f, "cannot wait for events: {source}"),
        }
    }
}

impl error::Error for Error {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        match self {
            Error::Watch { source, .. }
            | Error::Unavailable { source, .. }
            | Error::Wait { source } => Some(source),
            _ => None,
        }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> io::Error {
        io::Error::new(error.kind(), error)
    }
}

/// A failed [`register`](crate::Selector::register), which hands back what it was given.
///
/// `?` turns it into an [`Error`] or an [`io::Error`], and drops the rest.
pub struct RegisterError<F, T> {
    /// What went wrong.
    pub error: Error,
    /// The file object, still open.
    pub fileobj: F,
    /// The data.
    pub data: T,
}

impl<F, T> fmt::Debug for RegisterError<F, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegisterError").field("error", &self.error).finish_non_exhaustive()
    }
}

impl<F, T> fmt::Display for RegisterError<F, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<F, T> error::Error for RegisterError<F, T> {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        self.error.source()
    }
}

impl<F, T> From<RegisterError<F, T>> for Error {
    fn from(failed: RegisterError<F, T>) -> Error {
        failed.error
    }
}

impl<F, T> From<RegisterError<F, T>> for io::Error {
    fn from(failed: RegisterError<F, T>) -> io::Error {
        failed.error.into()
    }
}
