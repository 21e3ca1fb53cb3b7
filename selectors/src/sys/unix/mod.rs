//! What the Unix back ends share: descriptors, `errno`, and timeouts that are never rounded down.

use std::ffi::c_int;
use std::os::fd::AsRawFd;
pub use std::os::fd::{AsFd, RawFd};
use std::time::Duration;
use std::{io, ptr};

use libc::{POLLERR, POLLHUP, POLLIN, POLLNVAL, POLLOUT, pollfd};

use crate::events::{EVENT_READ, EVENT_WRITE, Events};

#[cfg(target_os = "illumos")]
pub mod devpoll;
#[cfg(target_os = "linux")]
pub mod epoll;
#[cfg(any(target_os = "macos", target_os = "freebsd"))]
pub mod kqueue;
pub mod poll;
pub mod select;
pub mod wakeup;

pub fn raw_fd(fileobj: &impl AsFd) -> RawFd {
    fileobj.as_fd().as_raw_fd()
}

/// The place of `fd` in a table. The kernel gives out the lowest free number, so tables stay dense.
/// A negative number lands beyond the end of any table.
#[inline]
pub fn index(fd: RawFd) -> usize {
    fd as usize
}

/// Turns a result of -1 into the error in `errno`.
#[inline]
fn check(result: c_int) -> io::Result<c_int> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// `timeout` in milliseconds, rounded up, or -1 for none. Rounding down would make the caller spin
/// until its deadline.
#[cfg(not(target_os = "freebsd"))]
#[inline]
fn millis(timeout: Option<Duration>) -> c_int {
    timeout.map_or(-1, |timeout| {
        (timeout.as_secs() as u32 * 1000 + timeout.subsec_nanos().div_ceil(1_000_000)) as c_int
    })
}

fn timespec(timeout: Duration) -> libc::timespec {
    // SAFETY: a `timespec` is all integers. Some platforms pad it with private ones, which rules
    // out a literal.
    let mut timespec: libc::timespec = unsafe { std::mem::zeroed() };
    timespec.tv_sec = timeout.as_secs() as _;
    timespec.tv_nsec = timeout.subsec_nanos() as _;
    timespec
}

fn or_null<T>(value: &Option<T>) -> *const T {
    value.as_ref().map_or(ptr::null(), ptr::from_ref)
}

/// An interest in the form that `poll` and /dev/poll take.
fn poll_entry(fd: RawFd, events: Events) -> pollfd {
    let read = if events.contains(EVENT_READ) { POLLIN } else { 0 };
    let write = if events.contains(EVENT_WRITE) { POLLOUT } else { 0 };
    pollfd { fd, events: read | write, revents: 0 }
}

/// What an answer of `poll` or /dev/poll means.
fn poll_events(answer: &pollfd) -> (RawFd, Events) {
    let any = |bits| answer.revents & (bits | POLLHUP | POLLERR | POLLNVAL) != 0;
    (answer.fd, Events::new(any(POLLIN), any(POLLOUT)))
}
