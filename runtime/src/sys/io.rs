//! Reading and writing on a bare descriptor.

use std::ffi::{c_int, c_short};
use std::io::{self, IoSlice};
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsRawFd, BorrowedFd};

use super::{check, retry};

/// macOS refuses a count above `INT_MAX`, and Linux never moves more.
const MOST_BYTES: usize = libc::c_int::MAX as usize - 1;

/// `IOV_MAX`, which illumos alone sets lower.
const MOST_SLICES: usize = if cfg!(target_os = "illumos") { 16 } else { 1024 };

/// Which calls move bytes. The socket calls are cheaper, and can be told not to raise `SIGPIPE`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Calls {
    Socket,
    File,
}

pub(crate) fn is_not_socket(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::ENOTSOCK)
}

/// Memory that a read may fill.
pub(crate) trait Buffer {
    fn room(&self) -> usize;

    /// Makes one read, and returns how many bytes it gave.
    fn fill(&mut self, fd: BorrowedFd<'_>, calls: Calls) -> io::Result<usize>;
}

/// # Safety
/// `buffer` must be valid for writes of `room` bytes.
#[inline]
unsafe fn read(
    fd: BorrowedFd<'_>,
    calls: Calls,
    buffer: *mut u8,
    room: usize,
) -> io::Result<usize> {
    let (fd, room) = (fd.as_raw_fd(), room.min(MOST_BYTES));
    // SAFETY: both calls write at most `room` bytes at `buffer`, which the caller vouches for.
    let count = unsafe {
        match calls {
            Calls::Socket => libc::recv(fd, buffer.cast(), room, 0),
            Calls::File => libc::read(fd, buffer.cast(), room),
        }
    };
    // No caller may come to trust more bytes than it has, whatever the descriptor claims.
    Ok(check(count)?.cast_unsigned().min(room))
}

impl Buffer for [u8] {
    #[inline]
    fn room(&self) -> usize {
        self.len()
    }

    #[inline]
    fn fill(&mut self, fd: BorrowedFd<'_>, calls: Calls) -> io::Result<usize> {
        // SAFETY: the pointer and the length are those of one exclusive slice.
        unsafe { read(fd, calls, self.as_mut_ptr(), self.len()) }
    }
}

/// A read appends to the vector, within its capacity.
impl Buffer for Vec<u8> {
    #[inline]
    fn room(&self) -> usize {
        self.capacity() - self.len()
    }

    #[inline]
    fn fill(&mut self, fd: BorrowedFd<'_>, calls: Calls) -> io::Result<usize> {
        let count = Unfilled::new(self.spare_capacity_mut()).fill(fd, calls)?;
        // SAFETY: the read initialised the first `count` bytes of the spare capacity.
        unsafe { self.set_len(self.len() + count) };
        Ok(count)
    }
}

/// Uninitialised memory, and how much of it the last read filled.
pub(crate) struct Unfilled<'a> {
    memory: &'a mut [MaybeUninit<u8>],
    filled: usize,
}

impl<'a> Unfilled<'a> {
    #[inline]
    pub(crate) fn new(memory: &'a mut [MaybeUninit<u8>]) -> Self {
        Self { memory, filled: 0 }
    }

    #[inline]
    pub(crate) fn into_filled(self) -> &'a mut [u8] {
        // SAFETY: only `fill` sets `filled`, to a count of bytes that the kernel initialised.
        unsafe { self.memory[..self.filled].assume_init_mut() }
    }
}

impl Buffer for Unfilled<'_> {
    #[inline]
    fn room(&self) -> usize {
        self.memory.len()
    }

    #[inline]
    fn fill(&mut self, fd: BorrowedFd<'_>, calls: Calls) -> io::Result<usize> {
        // SAFETY: the pointer and the length are those of one exclusive slice.
        self.filled = unsafe { read(fd, calls, self.memory.as_mut_ptr().cast(), self.room()) }?;
        Ok(self.filled)
    }
}

#[inline]
pub(crate) fn write(fd: BorrowedFd<'_>, calls: Calls, bytes: &[u8]) -> io::Result<usize> {
    let (fd, start, len) = (fd.as_raw_fd(), bytes.as_ptr().cast(), bytes.len().min(MOST_BYTES));
    // SAFETY: both calls read at most `len` bytes at `start`, all within `bytes`.
    let count = unsafe {
        match calls {
            Calls::Socket => libc::send(fd, start, len, libc::MSG_NOSIGNAL),
            Calls::File => libc::write(fd, start, len),
        }
    };
    check(count).map(isize::cast_unsigned)
}

pub(crate) fn write_vectored(
    fd: BorrowedFd<'_>,
    calls: Calls,
    slices: &[IoSlice<'_>],
) -> io::Result<usize> {
    // Empty slices must not use up the limit, or a write of nothing would pass for a closed peer.
    let slices = &slices[slices.iter().take_while(|slice| slice.is_empty()).count()..];
    if slices.len() <= 1 {
        return write(fd, calls, slices.first().map_or(&[], |slice| slice));
    }
    let (vectors, len) = (slices.as_ptr().cast::<libc::iovec>(), slices.len().min(MOST_SLICES));
    // SAFETY: `IoSlice` has the layout of `iovec`, and both calls only read the first `len` slices.
    // All zeroes is a valid `msghdr`, with no address and no control data.
    let count = unsafe {
        match calls {
            Calls::Socket => {
                let mut message: libc::msghdr = mem::zeroed();
                (message.msg_iov, message.msg_iovlen) = (vectors.cast_mut(), len as _);
                libc::sendmsg(fd.as_raw_fd(), &message, libc::MSG_NOSIGNAL)
            }
            Calls::File => libc::writev(fd.as_raw_fd(), vectors, len as _),
        }
    };
    check(count).map(isize::cast_unsigned)
}

/// Whether a read, or else a write, would return at once.
pub(crate) fn is_ready(fd: BorrowedFd<'_>, to_read: bool) -> io::Result<bool> {
    let events = if to_read { libc::POLLIN } else { libc::POLLOUT };
    poll_one(fd, events, 0).map(|happened| happened != 0)
}

/// Waits up to `millis`, or with -1 for ever, for `events` on one descriptor. Gives those that hold.
pub(super) fn poll_one(fd: BorrowedFd<'_>, events: c_short, millis: c_int) -> io::Result<c_short> {
    let mut entry = libc::pollfd { fd: fd.as_raw_fd(), events, revents: 0 };
    // SAFETY: the array is the one `entry`.
    retry(|| check(unsafe { libc::poll(&mut entry, 1, millis) }))?;
    Ok(entry.revents)
}

pub(crate) fn set_nonblocking(fd: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: these two commands take and give plain integers.
    unsafe {
        let flags = check(libc::fcntl(fd.as_raw_fd(), libc::F_GETFL))?;
        if flags & libc::O_NONBLOCK == 0 {
            check(libc::fcntl(fd.as_raw_fd(), libc::F_SETFL, flags | libc::O_NONBLOCK))?;
        }
    }
    Ok(())
}
