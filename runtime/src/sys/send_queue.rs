//! How much of a socket's output is still in the kernel.

use std::os::fd::BorrowedFd;

/// The bytes that a TCP peer has not acknowledged, or the memory that a Unix peer has not read.
#[cfg(target_os = "linux")]
pub(crate) fn length(socket: BorrowedFd<'_>) -> Option<u32> {
    use std::os::fd::AsRawFd;

    let mut length: libc::c_int = 0;
    // SAFETY: the descriptor is open, and SIOCOUTQ, which is TIOCOUTQ by another name, writes one
    // `int` through the pointer.
    let result = unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut length) };
    super::check(result).ok().and_then(|_| length.try_into().ok())
}

/// Other systems are not asked.
#[cfg(not(target_os = "linux"))]
pub(crate) fn length(_socket: BorrowedFd<'_>) -> Option<u32> {
    None
}
