//! One view of TCP and Unix stream sockets, for what only a socket can do.

use std::any::Any;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::SockRef;

use crate::budget::spend_on_bytes;
use crate::net::{TcpStream, UnixStream, fast_path};
use crate::sys::send_queue;

#[derive(Clone, Copy)]
pub(crate) enum Socket<'a> {
    Tcp(&'a TcpStream),
    Unix(&'a UnixStream),
}

impl<'a> Socket<'a> {
    /// The socket that `io` is, if it is one.
    pub(crate) fn of(io: &'a dyn Any) -> Option<Self> {
        io.downcast_ref().map(Self::Tcp).or_else(|| io.downcast_ref().map(Self::Unix))
    }

    pub(crate) fn fd(self) -> BorrowedFd<'a> {
        match self {
            Self::Tcp(socket) => socket.as_fd(),
            Self::Unix(socket) => socket.as_fd(),
        }
    }

    /// Calls `send` until it does not report `WouldBlock`, waiting in between.
    pub(crate) fn poll_send_with(
        self,
        cx: &mut Context<'_>,
        mut send: impl FnMut(BorrowedFd<'_>) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        let mut send = || send(self.fd()).inspect(|&count| spend_on_bytes(count));
        match self {
            Self::Tcp(socket) => socket.as_async().poll_write_with(cx, |_| send()),
            Self::Unix(socket) => socket.as_async().poll_write_with(cx, |_| send()),
        }
    }

    /// Makes the next read wait for an event without trying first.
    pub(crate) fn mark_drained(self) {
        match self {
            Self::Tcp(socket) => socket.as_async().mark_drained(),
            Self::Unix(socket) => socket.as_async().mark_drained(),
        }
    }

    /// How much the kernel holds that the peer has yet to take, where the system tells.
    pub(crate) fn queued(self) -> Option<u32> {
        if fast_path() { send_queue::length(self.fd()) } else { None }
    }

    /// Whether all that was sent is out of the reach of a reset, or `None` if there is no telling.
    pub(crate) fn is_delivered(self) -> Option<bool> {
        match self {
            Self::Tcp(_) => self.queued().map(|queued| queued == 0),
            // A send puts its bytes straight into the peer's queue.
            Self::Unix(_) => Some(true),
        }
    }

    /// Makes closing reset the connection, so that the peer sees an error and not an end.
    pub(crate) fn reset_on_close(self) {
        // This fails only if the connection has ended already.
        let _ = SockRef::from(&self.fd()).set_linger(Some(Duration::ZERO));
    }
}
