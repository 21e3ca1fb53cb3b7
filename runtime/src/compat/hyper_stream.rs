//! hyper on a [`StreamReader`] and a [`StreamWriter`]. hyper flushes after every reply and every
//! HTTP/2 frame; the writer delivers by itself, so here a flush only waits for room.

use std::io::{self, IoSlice};
use std::os::fd::BorrowedFd;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::{AsyncBufRead, AsyncWrite};
use hyper::rt::{Read, ReadBufCursor, Write};
use send_wrapper::SendWrapper;

use crate::stream::{StreamReader, StreamWriter};
use crate::sys::io::{Calls, write_vectored};

/// Lets hyper use the two halves that a [`Server`](crate::server::Server) gives its handler.
///
/// The small replies and the HTTP/2 frames of one tick leave in one send, and closing with unread
/// input, as after refusing an upload, does not destroy the reply in flight.
///
/// It is `Send`, because hyper demands that of a connection that may be upgraded.
///
/// # Panics
///
/// If it is used or dropped on a thread other than the one that made it.
///
/// # Example
///
/// ```
/// use hyper::{Response, server::conn::http1, service::service_fn};
/// use runtime::compat::{HyperStream, HyperTimer};
/// use runtime::{server::Server, stream::open_connection};
///
/// runtime::block_on(async {
///     let server = Server::bind("127.0.0.1:0").await?;
///     let address = server.local_addr()?;
///     let _serving = runtime::spawn(server.serve(|reader, writer| async {
///         let stream = HyperStream::new(reader, writer);
///         let hello = service_fn(async |_| hyper::Result::Ok(Response::new("hello".to_owned())));
///         // An error means only that the client has gone or is not speaking HTTP.
///         let _ = http1::Builder::new().timer(HyperTimer).serve_connection(stream, hello).await;
///         Ok(())
///     }));
///
///     let (mut reader, mut writer) = open_connection(address).await?;
///     writer.write("GET / HTTP/1.0\r\n\r\n").await?;
///     assert_eq!(reader.read_line().await?.as_deref(), Some("HTTP/1.0 200 OK"));
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct HyperStream(SendWrapper<(StreamReader, StreamWriter)>);

impl HyperStream {
    /// Joins the halves. Input that `reader` already holds goes to hyper first.
    pub fn new(reader: StreamReader, writer: StreamWriter) -> HyperStream {
        HyperStream(SendWrapper::new((reader, writer)))
    }

    /// Gives the halves back.
    pub fn into_inner(self) -> (StreamReader, StreamWriter) {
        self.0.take()
    }

    fn writer(self: Pin<&mut Self>) -> Pin<&mut StreamWriter> {
        Pin::new(&mut self.get_mut().0.1)
    }
}

impl Read for HyperStream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let mut reader = Pin::new(&mut self.get_mut().0.0);
        let input = ready!(reader.as_mut().poll_fill_buf(cx))?;
        let len = input.len().min(buffer.remaining());
        buffer.put_slice(&input[..len]);
        reader.consume(len);
        Poll::Ready(Ok(()))
    }
}

impl Write for HyperStream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut writer = self.writer();
        if writer.buffered() == 0 && !is_worth_joining(slices) {
            let send = |socket: BorrowedFd<'_>| write_vectored(socket, Calls::Socket, slices);
            if let Some(sent) = ready!(writer.poll_send_with(cx, send))? {
                return Poll::Ready(Ok(sent));
            }
        }
        writer.poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer().poll_drain(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer().poll_close(cx)
    }
}

/// A head with a short body is one reply or frame, and others may follow in this tick. A single
/// slice is a batch that hyper has joined itself, and a long body would only gain a copy.
fn is_worth_joining(slices: &[IoSlice<'_>]) -> bool {
    slices.len() > 1 && slices.iter().map(|slice| slice.len()).sum::<usize>() < 64 * 1024
}
