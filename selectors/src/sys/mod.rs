//! The system calls: one file a back end, each behind the [`Poller`] contract. All of the crate's
//! `unsafe` is here.

use std::io::{self, ErrorKind};
use std::time::Duration;

use crate::events::Events;

#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::*;

#[cfg(not(target_os = "illumos"))]
pub use absent as devpoll;
#[cfg(not(target_os = "linux"))]
pub use absent as epoll;
#[cfg(not(any(target_os = "macos", target_os = "freebsd")))]
pub use absent as kqueue;
#[cfg(windows)]
pub use absent as poll;

/// Stands for each back end that this platform lacks.
pub mod absent {
    pub fn open() -> std::io::Result<Box<dyn super::Poller>> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}

/// The longest timeout that a back end is given. Every system call can express it; longer waits
/// take several.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

/// How late the kernel lets a timeout end by default, in the hope of sharing an interrupt.
const SLACK: Duration = Duration::from_micros(if cfg!(target_os = "linux") { 50 } else { 0 });

/// The timeout to give a back end when `left` is to pass. It aims early by the slack, and so mostly
/// ends on time. When it does end early, the caller waits again for the rest.
#[inline]
pub fn aim(left: Duration) -> Duration {
    if left > SLACK { (left - SLACK).min(LONGEST_WAIT) } else { left }
}

/// Descriptors, each with the directions in which it is ready.
pub type Entries = Vec<(RawFd, Events)>;

// ANCHOR: poller
/// What a back end does. The caller keeps each descriptor open from `add` to `delete`, adds none
/// twice, and passes no empty mask. A call that fails has changed nothing.
pub trait Poller: Send + Sync {
    fn add(&mut self, fd: RawFd, events: Events) -> Result<(), Refusal>;

    fn change(&mut self, fd: RawFd, old: Events, new: Events) -> io::Result<()>;

    /// Cannot fail, because the descriptor is still open.
    fn delete(&mut self, fd: RawFd, old: Events);

    /// Waits once, with `timeout` rounded up, and pushes one entry for each ready descriptor onto
    /// the empty `ready`. A hang-up or an error counts as both directions. It may return early with
    /// nothing, or with `Interrupted`.
    fn wait(&mut self, ready: &mut Entries, timeout: Option<Duration>) -> io::Result<()>;

    /// Allows `wait` to stop at `most` entries, which is not zero, if those that it leaves out come
    /// first the next time.
    fn limit_batch(&mut self, _most: usize) {}

    #[cfg(unix)]
    fn fileno(&self) -> Option<std::os::fd::BorrowedFd<'_>> {
        None
    }
}
// ANCHOR_END: poller

/// Why a back end did not add a descriptor.
#[allow(dead_code, reason = "each platform's back ends give only some of these")]
pub enum Refusal {
    NotPollable,
    OutOfRange { limit: usize },
    System(io::Error),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Refusal {
        Refusal::System(error)
    }
}

/// Whether `error` says that the platform, the kernel or a sandbox does not offer a call.
pub fn is_missing(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Unsupported | ErrorKind::PermissionDenied | ErrorKind::NotFound
    )
}

/// Joins the entries that name the same descriptor, for back ends that answer for each direction
/// apart.
#[cfg(any(target_os = "macos", target_os = "freebsd", windows))]
fn merge(ready: &mut Entries) {
    ready.sort_unstable_by_key(|&(fd, _)| fd);
    ready.dedup_by(|(fd, events), (kept_fd, kept_events)| {
        if fd == kept_fd {
            *kept_events |= *events;
        }
        fd == kept_fd
    });
}
