//! Reading and writing a descriptor whose flags are not ours to change: a file, or an inherited
//! standard stream.

use std::io;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
use std::os::fd::AsRawFd;
use std::os::fd::BorrowedFd;

use super::io::{Buffer, Calls, poll_one, write};
use super::retry;

/// Reads if that takes no waiting, not even for a disk. Fails with `WouldBlock` if it would, and
/// with another error where the system or the descriptor cannot promise that.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(crate) fn read_now(fd: BorrowedFd<'_>, buffer: &mut [u8]) -> io::Result<usize> {
    let part = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    // SAFETY: `part` is one iovec, and describes memory that may be written. An offset of -1 stands
    // for the descriptor's own position.
    let count = unsafe { libc::preadv2(fd.as_raw_fd(), &part, 1, -1, libc::RWF_NOWAIT) };
    super::check(count).map(isize::cast_unsigned)
}

/// Writes as much as takes no waiting. Fails as [`read_now`] does.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(crate) fn write_now(fd: BorrowedFd<'_>, bytes: &[u8]) -> io::Result<usize> {
    let part = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
    // SAFETY: `part` is one iovec, and describes memory that the call only reads.
    let count = unsafe { libc::pwritev2(fd.as_raw_fd(), &part, 1, -1, libc::RWF_NOWAIT) };
    super::check(count).map(isize::cast_unsigned)
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn read_now(_: BorrowedFd<'_>, _: &mut [u8]) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn write_now(_: BorrowedFd<'_>, _: &[u8]) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Reads up to `len` bytes, for as long as the descriptor's own flags say to wait.
pub(crate) fn read(fd: BorrowedFd<'_>, len: usize) -> io::Result<Vec<u8>> {
    // The capacity is exactly what was asked for, so this reads no further.
    let mut bytes = Vec::with_capacity(len);
    retry(|| bytes.fill(fd, Calls::File))?;
    Ok(bytes)
}

/// Writes all of `bytes`. It waits even if another program has made the descriptor non-blocking.
pub(crate) fn write_all(fd: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match retry(|| write(fd, Calls::File, bytes)) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => bytes = &bytes[count..],
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                poll_one(fd, libc::POLLOUT, -1)?;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
