//! What every socket type passes straight on to the `Async` in its field `io`. There is no logic
//! here: these are macros only so that each type has methods and documentation of its own.

/// Access to the `Async`, to std's socket, to its options and to its descriptor.
macro_rules! delegate_socket {
    ($name:ident, $std:ty, $address:ty) => {
        impl $name {
            /// The address that this socket is bound to, with the real port if that was 0.
            pub fn local_addr(&self) -> std::io::Result<$address> {
                self.io.get_ref().local_addr()
            }

            /// Lends the socket, to read or set any of its options. It must stay non-blocking.
            pub fn options(&self) -> socket2::SockRef<'_> {
                socket2::SockRef::from(self)
            }

            /// Lends std's socket. It must stay non-blocking.
            pub fn get_ref(&self) -> &$std {
                self.io.get_ref()
            }

            /// Lends the [`Async`](crate::io::Async), to wait for readiness or make other calls.
            pub fn as_async(&self) -> &$crate::io::Async<$std> {
                &self.io
            }

            /// Gives up the [`Async`](crate::io::Async).
            pub fn into_async(self) -> $crate::io::Async<$std> {
                self.io
            }

            /// Takes the socket off the loop and makes it blocking, as std's sockets are. That
            /// mode is shared with duplicates of the descriptor: to leave it alone, use
            /// `into_async().into_inner()`.
            pub fn into_std(self) -> std::io::Result<$std> {
                let socket = self.io.into_inner();
                socket.set_nonblocking(false)?;
                Ok(socket)
            }
        }

        impl std::os::fd::AsFd for $name {
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                self.io.get_ref().as_fd()
            }
        }

        impl std::os::fd::AsRawFd for $name {
            fn as_raw_fd(&self) -> std::os::fd::RawFd {
                self.io.get_ref().as_raw_fd()
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.io.get_ref().fmt(f)
            }
        }
    };
}

/// Reading to the end, and futures' I/O traits for a stream and for a reference to one.
macro_rules! delegate_io {
    ($name:ident) => {
        impl $name {
            /// Appends everything until the peer ends its writing to `bytes`, and gives how much
            /// that was. Cancel-safe: after an error or a cancellation, what was read is in `bytes`.
            ///
            /// A shared reference gets futures' method of this name, which takes quadratic time on
            /// a large input. There, use [`futures::io::copy`] into the vector.
            pub async fn read_to_end(&mut self, bytes: &mut Vec<u8>) -> std::io::Result<usize> {
                self.io.read_to_end(bytes).await
            }

            /// As [`read_to_end`](Self::read_to_end), and fails with `InvalidData` unless it is
            /// UTF-8. Not cancel-safe.
            pub async fn read_to_string(&mut self, text: &mut String) -> std::io::Result<usize> {
                self.io.read_to_string(text).await
            }
        }

        delegate_io!($name, |stream| &mut stream.io);
        delegate_io!(&$name, |stream| &mut &stream.io);
    };
    ($stream:ty, |$this:ident| $io:expr) => {
        const _: () = {
            use std::io::{IoSlice, Result};
            use std::pin::Pin;
            use std::task::{Context, Poll};

            impl futures::AsyncRead for $stream {
                #[inline]
                fn poll_read(
                    self: Pin<&mut Self>,
                    cx: &mut Context<'_>,
                    buffer: &mut [u8],
                ) -> Poll<Result<usize>> {
                    let $this = self.get_mut();
                    Pin::new($io).poll_read(cx, buffer)
                }
            }

            impl futures::AsyncWrite for $stream {
                #[inline]
                fn poll_write(
                    self: Pin<&mut Self>,
                    cx: &mut Context<'_>,
                    bytes: &[u8],
                ) -> Poll<Result<usize>> {
                    let $this = self.get_mut();
                    Pin::new($io).poll_write(cx, bytes)
                }

                fn poll_write_vectored(
                    self: Pin<&mut Self>,
                    cx: &mut Context<'_>,
                    slices: &[IoSlice<'_>],
                ) -> Poll<Result<usize>> {
                    let $this = self.get_mut();
                    Pin::new($io).poll_write_vectored(cx, slices)
                }

                fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                    let $this = self.get_mut();
                    Pin::new($io).poll_flush(cx)
                }

                fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                    let $this = self.get_mut();
                    Pin::new($io).poll_close(cx)
                }
            }
        };
    };
}

pub(super) use {delegate_io, delegate_socket};
