//! The adapter between the `futures` I/O traits and hyper's own, in both directions.

use std::any::Any;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::{AsyncRead, AsyncWrite};
use hyper::rt::{self, ReadBuf, ReadBufCursor};
use send_wrapper::SendWrapper;

use crate::net::{TcpStream, UnixStream};
use crate::sys::unfilled::poll_fill_zeroed;

/// Lets hyper use any stream that has the `futures` I/O traits, such as a [`TcpStream`] or TLS over
/// one. It also works the other way round, and gives those traits to hyper's `Upgraded`.
///
/// It has no buffer, so each write of hyper's is one of the stream's. A server is better off with
/// [`HyperStream`](super::HyperStream), which also has an example.
///
/// It is `Send` whatever it wraps, because hyper demands that of a connection that may be upgraded.
///
/// # Panics
///
/// If it is used or dropped on a thread other than the one that made it.
#[derive(Debug)]
pub struct HyperIo<T>(SendWrapper<T>);

impl<T> HyperIo<T> {
    /// Wraps `stream`.
    pub fn new(stream: T) -> HyperIo<T> {
        HyperIo(SendWrapper::new(stream))
    }

    /// Lends the stream.
    pub fn get_ref(&self) -> &T {
        &self.0
    }

    /// Gives the stream back.
    pub fn into_inner(self) -> T {
        self.0.take()
    }
}

impl<T: Unpin> HyperIo<T> {
    fn stream(self: Pin<&mut Self>) -> Pin<&mut T> {
        Pin::new(&mut *self.get_mut().0)
    }
}

impl<T: AsyncRead + Unpin + 'static> rt::Read for HyperIo<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        // `AsyncRead` needs a zeroed buffer, and our own sockets do not. The compiler picks the arm.
        let stream = self.stream();
        let any: &dyn Any = &*stream;
        if let Some(socket) = any.downcast_ref::<TcpStream>() {
            socket.as_async().poll_read_into(cx, &mut buffer).map_ok(drop)
        } else if let Some(socket) = any.downcast_ref::<UnixStream>() {
            socket.as_async().poll_read_into(cx, &mut buffer).map_ok(drop)
        } else {
            poll_fill_zeroed(&mut buffer, |zeroed| stream.poll_read(cx, zeroed))
        }
    }
}

impl<T: AsyncWrite + Unpin> rt::Write for HyperIo<T> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write_vectored(cx, slices)
    }

    /// Otherwise hyper would copy every body in behind its header.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_close(cx)
    }
}

impl<T: rt::Read + Unpin> AsyncRead for HyperIo<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let mut buffer = ReadBuf::new(bytes);
        ready!(self.stream().poll_read(cx, buffer.unfilled()))?;
        Poll::Ready(Ok(buffer.filled().len()))
    }
}

impl<T: rt::Write + Unpin> AsyncWrite for HyperIo<T> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write_vectored(cx, slices)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_flush(cx)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_shutdown(cx)
    }
}
