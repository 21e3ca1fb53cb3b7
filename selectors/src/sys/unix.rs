//! What the Unix back ends share: descriptors, `errno`, and timeouts that are never rounded down.

use std::ffi::c_int;
use std::io;
use std::os::fd::AsRawFd;
pub use std::os::fd::{AsFd, RawFd};
use std::time::Duration;

pub fn raw_fd(fileobj: &impl AsFd) -> RawFd {
    fileobj.as_fd().as_raw_fd()
}

/// The place of `fd` in a table. The kernel gives out the lowest free number, so tables stay dense. A negative number
/// lands beyond the end of any table.
#[inline]
pub fn index(fd: RawFd) -> usize {
    fd as usize
}

/// Turns a result of -1 into the error in `errno`.
#[inline]
pub fn check(result: c_int) -> io::Result<c_int> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// `timeout` in milliseconds, rounded up, or -1 for none. Rounding down would make the caller spin until its deadline.
#[inline]
pub fn millis(timeout: Option<Duration>) -> c_int {
    timeout.map_or(-1, |timeout| {
        (timeout.as_secs() as u32 * 1000 + timeout.subsec_nanos().div_ceil(1_000_000)) as c_int
    })
}
