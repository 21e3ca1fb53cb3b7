//! tokio's I/O traits for this crate's streams. Each passes on to the `futures` trait of the same
//! name; only a read of a descriptor takes a short cut, so that nothing need be zeroed.

use std::io::{self, IoSlice};
use std::os::fd::AsFd;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::unfilled::poll_read;
use crate::io::Async;
use crate::net::{TcpStream, UnixStream};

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
    ($sink:ty $(where $file:ident)?) => {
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
                true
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
reader!(&Async<T> where T, poll_read, |this| &this);
reader!(TcpStream, poll_read, |this| this.as_async());
reader!(&TcpStream, poll_read, |this| this.as_async());
reader!(UnixStream, poll_read, |this| this.as_async());
reader!(&UnixStream, poll_read, |this| this.as_async());

writer!(Async<T> where T);
writer!(&Async<T> where T);
writer!(TcpStream);
writer!(&TcpStream);
writer!(UnixStream);
writer!(&UnixStream);
