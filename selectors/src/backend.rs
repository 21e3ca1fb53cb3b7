//! The names of the five back ends, and the order in which they are preferred.

use std::fmt;
use std::str::FromStr;

use crate::error::Error;
use crate::sys::{self, Poller};

/// The system interface under a [`Selector`](crate::Selector).
///
/// Every name exists on every platform; [`Backend::available`] tells which work here. They print
/// and parse as `select`, `poll`, `epoll`, `kqueue` and `devpoll`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Backend {
    /// `select`: everywhere. A round costs time for each key. On Unix it takes only descriptors
    /// below `FD_SETSIZE`.
    Select,
    /// `poll`: every Unix. A round costs time for each key.
    Poll,
    /// `epoll`: Linux. A round costs time only for what is ready. It refuses regular files.
    Epoll,
    /// `kqueue`: macOS and FreeBSD. A round costs time only for what is ready.
    Kqueue,
    /// `/dev/poll`: illumos. A round costs time only for what is ready.
    Devpoll,
}

impl Backend {
    // ANCHOR: preference
    /// All five, best first.
    pub const ALL: [Backend; 5] =
        [Backend::Kqueue, Backend::Epoll, Backend::Devpoll, Backend::Poll, Backend::Select];

    /// The back ends that work here, best first. Each is really tried, because a sandbox may forbid
    /// one.
    pub fn available() -> Vec<Backend> {
        Backend::ALL.into_iter().filter(|backend| backend.open().is_ok()).collect()
    }

    /// Opens the best back end that this system has.
    pub(crate) fn open_best() -> Result<(Backend, Box<dyn Poller>), Error> {
        let [better @ .., last] = Backend::ALL;
        for backend in better {
            match backend.open() {
                Ok(poller) => return Ok((backend, poller)),
                Err(Error::Unavailable { source, .. }) if sys::is_missing(&source) => {}
                // A passing shortage of descriptors must not leave the program on a slower back end
                // for life.
                Err(error) => return Err(error),
            }
        }
        Ok((last, last.open()?))
    }
    // ANCHOR_END: preference

    pub(crate) fn open(self) -> Result<Box<dyn Poller>, Error> {
        let poller = match self {
            Backend::Select => sys::select::open(),
            Backend::Poll => sys::poll::open(),
            Backend::Epoll => sys::epoll::open(),
            Backend::Kqueue => sys::kqueue::open(),
            Backend::Devpoll => sys::devpoll::open(),
        };
        poller.map_err(|source| Error::Unavailable { backend: self.name(), source })
    }

    fn name(self) -> &'static str {
        match self {
            Backend::Select => "select",
            Backend::Poll => "poll",
            Backend::Epoll => "epoll",
            Backend::Kqueue => "kqueue",
            Backend::Devpoll => "devpoll",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Backend {
    type Err = ParseBackendError;

    fn from_str(name: &str) -> Result<Backend, ParseBackendError> {
        let found = Backend::ALL
            .into_iter()
            .find(|backend| backend.name().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| ParseBackendError(name.to_owned()))
    }
}

/// The text was not the name of a [`Backend`]. The message lists the names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseBackendError(String);

impl fmt::Display for ParseBackendError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "unknown selector {:?}: expected one of {}",
            self.0,
            Backend::ALL.map(Backend::name).join(", ")
        )
    }
}

impl std::error::Error for ParseBackendError {}
