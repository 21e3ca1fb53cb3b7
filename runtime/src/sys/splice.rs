//! Moving bytes between descriptors without bringing them into this process.
//!
//! Where Linux's calls are missing these report `Unsupported`, and the caller copies.

use std::io;
use std::os::fd::BorrowedFd;

/// Whether `error` means "not here, or not between these two", and nothing was moved.
pub(crate) fn is_refusal(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::Unsupported
        || matches!(error.raw_os_error(), Some(libc::EINVAL | libc::EPERM | libc::EOVERFLOW))
}

/// Whether `error`, from [`sendfile`], is the fault of the file and not of the socket.
pub(crate) fn is_unreadable_file(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EBADF | libc::EIO | libc::EISDIR | libc::ESPIPE))
}

/// Moves up to `limit` bytes. One of the descriptors is a pipe, and a socket must not be blocking.
#[cfg(target_os = "linux")]
pub(crate) fn splice(from: BorrowedFd<'_>, to: BorrowedFd<'_>, limit: usize) -> io::Result<usize> {
    use std::os::fd::AsRawFd;

    let (from, to, no_offset) = (from.as_raw_fd(), to.as_raw_fd(), std::ptr::null_mut());
    let flags = libc::SPLICE_F_NONBLOCK;
    // SAFETY: both descriptors are open, and the offsets may be null.
    let call = || unsafe { libc::splice(from, no_offset, to, no_offset, limit, flags) };
    super::retry(|| super::check(call())).map(isize::cast_unsigned)
}

/// Sends up to `limit` bytes of `file`, from `offset`. The file's own position does not move.
#[cfg(target_os = "linux")]
pub(crate) fn sendfile(
    file: BorrowedFd<'_>,
    offset: u64,
    to: BorrowedFd<'_>,
    limit: usize,
) -> io::Result<usize> {
    use std::os::fd::AsRawFd;

    let mut offset = libc::off_t::try_from(offset).map_err(|_| io::ErrorKind::Unsupported)?;
    // SAFETY: both descriptors are open, and `offset` outlives the call.
    let mut call =
        || unsafe { libc::sendfile(to.as_raw_fd(), file.as_raw_fd(), &mut offset, limit) };
    super::retry(|| super::check(call())).map(isize::cast_unsigned)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn splice(_: BorrowedFd<'_>, _: BorrowedFd<'_>, _: usize) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn sendfile(
    _: BorrowedFd<'_>,
    _: u64,
    _: BorrowedFd<'_>,
    _: usize,
) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}
