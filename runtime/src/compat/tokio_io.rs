//! tokio's I/O traits for this crate's streams. Each passes on to the `futures` trait of the same
//! name; only a read of a descriptor takes a short cut, so that nothing need be zeroed.

use std::io::{self, IoSlice};
use std::os::fd::AsFd;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, ReadBuf};

use crate::fs::File;
use crate::io::{Async, Stdin, Stdout};
use crate::net::{TcpStream, UnixStream};
use crate::process::{ChildOutput, ChildStdin};
use crate::stream::{StreamReader, StreamWriter};
use crate::sys::unfilled::ZEROED_AT_ONCE;

fn poll_read(
    source: &Async<impl AsFd + 'static>,
    cx: &mut Context<'_>,
    buffer: &mut ReadBuf<'_>,
) -> Poll<io::Result<()>> {
    source.poll_read_into(cx, buffer).map_ok(drop)
}

fn poll_read_zeroed(
    source: Pin<&mut impl futures::AsyncRead>,
    cx: &mut Context<'_>,
    buffer: &mut ReadBuf<'_>,
) -> Poll<io::Result<()>> {
    let zeroed = buffer.initialize_unfilled_to(buffer.remaining().min(ZEROED_AT_ONCE));
    let len = ready!(source.poll_read(cx, zeroed))?;
    buffer.advance(len);
    Poll::Ready(Ok(()))
}

/// Gives `$source` tokio's `AsyncRead`, which calls `$read` on what `$part` picks from it.
macro_rules! reader {
    ($source:ty $(where $file:ident)?, $read:ident, |$this:ident| $part:expr) => {
        impl$(<$file: AsFd + 'static>)? AsyncRead for $source {
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buffer: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                let $this = self;
                $read($part, cx, buffer)
            }
        }
    };
}

/// Gives `$sink` tokio's `AsyncWrite`.
macro_rules! writer {
    ($sink:ty $(where $file:ident)?, vectored: $vectored:literal) => {
        impl$(<$file: AsFd + 'static>)? AsyncWrite for $sink {
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bytes: &[u8],
            ) -> Poll<io::Result<usize>> {
                futures::AsyncWrite::poll_write(self, cx, bytes)
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                slices: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                futures::AsyncWrite::poll_write_vectored(self, cx, slices)
            }

            fn is_write_vectored(&self) -> bool {
                $vectored
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                futures::AsyncWrite::poll_flush(self, cx)
            }

            fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                futures::AsyncWrite::poll_close(self, cx)
            }
        }
    };
}

reader!(Async<T> where T, poll_read, |this| &this);
reader!(TcpStream, poll_read, |this| this.as_async());
reader!(UnixStream, poll_read, |this| this.as_async());
reader!(StreamReader, poll_read_zeroed, |this| this);
reader!(ChildOutput, poll_read_zeroed, |this| this);
reader!(Stdin, poll_read_zeroed, |this| this);
reader!(File, poll_read_zeroed, |this| this);
// Only the `futures` trait lets several tasks that share a reference wait at once.
reader!(&Async<T> where T, poll_read_zeroed, |this| this);
reader!(&TcpStream, poll_read_zeroed, |this| this);
reader!(&UnixStream, poll_read_zeroed, |this| this);

writer!(Async<T> where T, vectored: true);
writer!(&Async<T> where T, vectored: true);
writer!(TcpStream, vectored: true);
writer!(&TcpStream, vectored: true);
writer!(UnixStream, vectored: true);
writer!(&UnixStream, vectored: true);
writer!(StreamWriter, vectored: true);
writer!(ChildStdin, vectored: false);
writer!(Stdout, vectored: false);
writer!(File, vectored: false);

impl AsyncBufRead for StreamReader {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        futures::AsyncBufRead::poll_fill_buf(self, cx)
    }

    fn consume(self: Pin<&mut Self>, count: usize) {
        futures::AsyncBufRead::consume(self, count);
    }
}
