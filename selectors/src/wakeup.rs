//! Ending a `select` from another thread. A wake is never lost: the handle stays readable until it
//! is drained.

use std::io;

use crate::sys::wakeup::Channel;

/// A descriptor that any thread can make readable. Register it for
/// [`EVENT_READ`](crate::EVENT_READ).
///
/// It is an eventfd on Linux, a pipe on other Unix systems, and a loopback socket on Windows.
///
/// ```
/// use selectors::{EVENT_READ, Ready, Selector, Wakeup};
///
/// let wakeup = Wakeup::new()?;
/// let mut selector = Selector::new()?;
/// let fd = selector.register(&wakeup, EVENT_READ, ())?;
///
/// let mut ready = Ready::new();
/// std::thread::scope(|scope| {
///     scope.spawn(|| wakeup.wake());
///     selector.select(&mut ready, None)
/// })?;
/// assert_eq!(ready.next(&selector), Some((fd, EVENT_READ)));
/// wakeup.drain();
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct Wakeup(Channel);

impl Wakeup {
    /// Makes the cheapest kind that the platform has.
    ///
    /// # Errors
    /// The system's, if the process is out of descriptors.
    pub fn new() -> io::Result<Wakeup> {
        Channel::new().map(Wakeup)
    }

    /// Makes the kind that platforms without eventfd use, so that it can be tested on Linux.
    ///
    /// # Errors
    /// The system's, if the process is out of descriptors.
    pub fn portable() -> io::Result<Wakeup> {
        Channel::portable().map(Wakeup)
    }

    /// Makes the descriptor readable. It never blocks, and many wakes count as one.
    pub fn wake(&self) {
        self.0.wake();
    }

    /// Takes back all wakes so far. Call it *before* you look for the work they announce, or one
    /// may go unseen.
    pub fn drain(&self) {
        self.0.drain();
    }
}

#[cfg(unix)]
impl std::os::fd::AsFd for Wakeup {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        self.0.reader.as_fd()
    }
}

#[cfg(unix)]
impl std::os::fd::AsRawFd for Wakeup {
    fn as_raw_fd(&self) -> std::os::fd::RawFd {
        self.0.reader.as_raw_fd()
    }
}

#[cfg(windows)]
impl std::os::windows::io::AsSocket for Wakeup {
    fn as_socket(&self) -> std::os::windows::io::BorrowedSocket<'_> {
        self.0.reader.as_socket()
    }
}
