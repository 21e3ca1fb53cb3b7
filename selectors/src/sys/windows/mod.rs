//! Windows, where only sockets can be watched, and a socket's handle stands for its descriptor.

use std::os::windows::io::AsRawSocket;
pub use std::os::windows::io::{AsSocket as AsFd, RawSocket as RawFd};

pub mod select;
pub mod wakeup;

pub fn raw_fd(fileobj: &impl AsFd) -> RawFd {
    fileobj.as_socket().as_raw_socket()
}

/// The place of `fd` in a table. A handle is an offset into the process's own table, so it is small
/// too.
#[inline]
pub fn index(fd: RawFd) -> usize {
    fd as usize
}
