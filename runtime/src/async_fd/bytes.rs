//! [`Async`] as a stream of bytes. A short or failed read means that the stream is drained, so the
//! read that would only fail is never made.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::io::{AsyncRead, AsyncWrite};
use socket2::SockRef;

use super::{Async, SOLE};
use crate::budget::spend_on_bytes;
use crate::reactor::{Direction, WaiterId};
use crate::sys::io::{Buffer, Calls, Unfilled, is_not_socket};
use crate::{scratch, sys};

impl<T: AsFd> Async<T> {
    /// Reads into the spare capacity of `buffer`, and lengthens it. Gives 0 at the end of the
    /// stream, or if there is no spare capacity.
    #[inline]
    pub fn poll_read_to_vec(
        &self,
        cx: &mut Context<'_>,
        buffer: &mut Vec<u8>,
    ) -> Poll<io::Result<usize>> {
        self.poll_fill(cx, SOLE, buffer)
    }

    /// The same for one step of a long read, which may take less than there is room for.
    pub(crate) fn poll_append(
        &self,
        cx: &mut Context<'_>,
        bytes: &mut Vec<u8>,
    ) -> Poll<io::Result<usize>> {
        if !scratch::is_shortcut_to(bytes) {
            return self.poll_read_to_vec(cx, bytes);
        }
        scratch::append(bytes, bytes.room(), |area| self.poll_fill(cx, SOLE, area))
    }

    /// Reads into memory that need not be initialised, and gives the part that it filled.
    #[inline]
    pub fn poll_read_uninit<'a>(
        &self,
        cx: &mut Context<'_>,
        memory: &'a mut [MaybeUninit<u8>],
    ) -> Poll<io::Result<&'a mut [u8]>> {
        let mut buffer = Unfilled::new(memory);
        self.poll_fill(cx, SOLE, &mut buffer).map_ok(|_| buffer.into_filled())
    }

    /// Reads into another library's buffer.
    #[cfg(any(feature = "hyper", feature = "tokio-io"))]
    pub(crate) fn poll_read_into(
        &self,
        cx: &mut Context<'_>,
        buffer: &mut impl Buffer,
    ) -> Poll<io::Result<usize>> {
        self.poll_fill(cx, SOLE, buffer)
    }

    /// Makes one write, without waiting. Fails with `WouldBlock` if there is no room.
    #[inline]
    pub fn try_write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.call(|fd, calls| sys::io::write(fd, calls, bytes))
    }

    fn try_write_vectored(&self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        self.call(|fd, calls| sys::io::write_vectored(fd, calls, slices))
    }

    /// Treats the descriptor as a socket until it proves to be none.
    #[inline]
    fn call(
        &self,
        mut call: impl FnMut(BorrowedFd<'_>, Calls) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let calls = &self.source.calls;
        loop {
            match call(self.as_fd(), calls.get()) {
                Err(error) if is_not_socket(&error) && calls.get() == Calls::Socket => {
                    calls.set(Calls::File);
                }
                result => return result,
            }
        }
    }

    // ANCHOR: read
    #[inline]
    fn poll_fill(
        &self,
        cx: &mut Context<'_>,
        id: WaiterId,
        buffer: &mut (impl Buffer + ?Sized),
    ) -> Poll<io::Result<usize>> {
        let room = buffer.room();
        if room == 0 {
            return Poll::Ready(Ok(0));
        }
        let mut is_drained = false;
        let step = self.poll_operate(cx, Direction::Read, id, |_| {
            let result = self.call(|fd, calls| buffer.fill(fd, calls));
            is_drained = match &result {
                Ok(count) => (1..room).contains(count),
                Err(error) => error.kind() == io::ErrorKind::WouldBlock,
            };
            result.inspect(|&count| spend_on_bytes(count))
        });
        if is_drained {
            self.mark_drained();
        }
        step
    }
    // ANCHOR_END: read

    /// Only a socket can end its writing and stay open. Anything else ends when it is dropped.
    fn shut_down_writing(&self) -> io::Result<()> {
        match SockRef::from(self).shutdown(Shutdown::Write) {
            Err(error) if is_not_socket(&error) => Ok(()),
            result => result,
        }
    }
}

/// Implements the `futures` I/O traits, where `$id` names the waiter of a context.
macro_rules! byte_stream {
    ($stream:ty, $id:expr) => {
        impl<T: AsFd> AsyncRead for $stream {
            #[inline]
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buffer: &mut [u8],
            ) -> Poll<io::Result<usize>> {
                self.poll_fill(cx, $id(cx), buffer)
            }
        }

        impl<T: AsFd> AsyncWrite for $stream {
            #[inline]
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bytes: &[u8],
            ) -> Poll<io::Result<usize>> {
                let write = |_: &T| self.try_write(bytes).inspect(|&count| spend_on_bytes(count));
                self.poll_operate(cx, Direction::Write, $id(cx), write)
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                slices: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                let write = |_: &T| self.try_write_vectored(slices).inspect(|&n| spend_on_bytes(n));
                self.poll_operate(cx, Direction::Write, $id(cx), write)
            }

            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(self.shut_down_writing())
            }
        }
    };
}

byte_stream!(Async<T>, |_: &Context<'_>| SOLE);
// Several tasks may hold a shared reference, and only their wakers tell them apart.
byte_stream!(&Async<T>, |cx: &Context<'_>| cx.waker().data().addr());
