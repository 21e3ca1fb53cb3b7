//! Reads into the unfilled part of hyper's and tokio's buffers.
//!
//! Both demand that a byte once initialised stays so, and that only such bytes count as filled.

use std::io;
#[cfg(feature = "hyper")]
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
#[cfg(feature = "hyper")]
use std::task::{Poll, ready};

#[cfg(feature = "hyper")]
use hyper::rt::ReadBufCursor;

use super::io::{Buffer, Calls, Unfilled};

/// Bounds the cost of a short read into a huge buffer, where that has to be zeroed first.
pub(crate) const ZEROED_AT_ONCE: usize = 64 * 1024;

#[cfg(feature = "tokio-io")]
impl Buffer for tokio::io::ReadBuf<'_> {
    fn room(&self) -> usize {
        self.remaining()
    }

    fn fill(&mut self, fd: BorrowedFd<'_>, calls: Calls) -> io::Result<usize> {
        // SAFETY: only the kernel writes there, and it writes initialised bytes.
        let count = Unfilled::new(unsafe { self.unfilled_mut() }).fill(fd, calls)?;
        // SAFETY: the read initialised the first `count` unfilled bytes.
        unsafe { self.assume_init(count) };
        self.advance(count);
        Ok(count)
    }
}

#[cfg(feature = "hyper")]
impl Buffer for ReadBufCursor<'_> {
    fn room(&self) -> usize {
        self.remaining()
    }

    fn fill(&mut self, fd: BorrowedFd<'_>, calls: Calls) -> io::Result<usize> {
        // SAFETY: only the kernel writes there, and it writes initialised bytes.
        let count = Unfilled::new(unsafe { self.as_mut() }).fill(fd, calls)?;
        // SAFETY: the read initialised the first `count` unfilled bytes.
        unsafe { self.advance(count) };
        Ok(count)
    }
}

/// Fills `buffer` through a `read` that can only be given initialised memory.
#[cfg(feature = "hyper")]
pub(crate) fn poll_fill_zeroed(
    buffer: &mut ReadBufCursor<'_>,
    read: impl FnOnce(&mut [u8]) -> Poll<io::Result<usize>>,
) -> Poll<io::Result<()>> {
    let limit = buffer.remaining().min(ZEROED_AT_ONCE);
    // SAFETY: only zeroes are written here, and `read` sees plain bytes.
    let room = unsafe { &mut buffer.as_mut()[..limit] };
    room.fill(MaybeUninit::new(0));
    // SAFETY: the line above initialised all of it.
    let count = ready!(read(unsafe { room.assume_init_mut() }))?;
    assert!(count <= limit, "a stream claims to have read more than it had room for");
    // SAFETY: at least that many bytes were zeroed.
    unsafe { buffer.advance(count) };
    Poll::Ready(Ok(()))
}
