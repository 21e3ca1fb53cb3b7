//! The writing half of a stream. `accept` takes its bytes, and `delivery` sends them.

use std::fmt;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::os::fd::BorrowedFd;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use futures::AsyncWrite;

use super::accept::{Write, accept_now, poll_accept};
use super::connection::Connection;
use super::delivery::Shared;
use super::endpoint::Endpoint;
use super::state::{State, remember};
use crate::budget::budgeted;
use crate::error::duplicate;

/// Writes bytes and lines, with no need to flush.
///
/// What is written in one tick of the loop leaves in one send at the end of that tick. A write of
/// 64 KiB or more with nothing ahead of it goes to a socket at once, without a copy. Writes wait
/// while the buffer is above its high-water mark, so a slow peer costs bounded memory, and at most
/// 256 KiB leave at a time, so a large reply does not hold up other connections.
///
/// If a send fails, the next call gives the error. If there is no next call, the loop's exception
/// handler gets it.
///
/// Dropping the writer ends the output after what was written, and once the reader is gone too the
/// connection closes as in [`close`](Self::close).
pub struct StreamWriter {
    connection: Connection,
}

impl StreamWriter {
    /// Writes to `sink`, such as a child's input. For both halves of a socket, use
    /// [`split`](super::split).
    pub fn new(sink: impl AsyncWrite + 'static) -> Self {
        Self::attach(Shared::new(Endpoint::sink(sink)))
    }

    pub(super) fn attach(shared: Rc<Shared>) -> Self {
        shared.state().has_writer = true;
        Self { connection: Connection(shared) }
    }

    /// The connection that this writes to.
    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    /// Makes writes wait from when the buffer is above `high` until it is down to `low`. The
    /// defaults are 16 KiB and 64 KiB, and the marks go up to 4 GiB.
    ///
    /// # Panics
    /// If `low` is above `high`.
    #[track_caller]
    pub fn set_water_marks(&mut self, low: usize, high: usize) {
        assert!(low <= high, "the low-water mark, {low}, is above the high-water mark, {high}");
        let mut state = self.connection.0.state();
        state.low_water = low.try_into().unwrap_or(u32::MAX);
        state.high_water = high.try_into().unwrap_or(u32::MAX);
        state.paused = state.outbox.len() > high;
    }

    /// How many bytes have been accepted and not yet sent.
    pub fn buffered(&self) -> usize {
        self.connection.0.state().outbox.len()
    }

    /// Whether a write would have to wait for room in the buffer.
    pub fn is_paused(&self) -> bool {
        self.connection.0.state().paused
    }

    /// Writes all of `data`, first waiting for room.
    ///
    /// # Errors
    /// An earlier send failed, or the output has been ended.
    ///
    /// # Cancel safety
    /// Cancelling never tears a message. One of less than 64 KiB is accepted in one step, so a
    /// cancelled write has written nothing. A larger one is accepted piece by piece, and if it is
    /// cancelled after its first piece, the rest is copied to the buffer.
    pub fn write(&mut self, data: impl AsRef<[u8]>) -> impl Future<Output = io::Result<()>> {
        Write::<_, false>::new(&self.connection.0, data)
    }

    /// Like [`write`](Self::write), with an LF after `line`.
    pub fn write_line(&mut self, line: impl AsRef<[u8]>) -> impl Future<Output = io::Result<()>> {
        Write::<_, true>::new(&self.connection.0, line)
    }

    /// Accepts all of `data` now, however full the buffer is. To bound memory, look at
    /// [`buffered`](Self::buffered) or wait in [`drain`](Self::drain).
    ///
    /// Fails as [`write`](Self::write) does.
    pub fn write_nowait(&mut self, data: impl AsRef<[u8]>) -> io::Result<()> {
        accept_now(&self.connection.0, data.as_ref())
    }

    /// Waits until the buffer has room for a write. Fails if a send has failed. Cancel-safe.
    pub async fn drain(&mut self) -> io::Result<()> {
        poll_fn(|cx| budgeted(cx, |cx| self.poll_drain(cx))).await
    }

    /// Polls [`drain`](Self::drain). It is pending only while the buffer is too full.
    pub fn poll_drain(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.connection.0.state().poll_until(cx, |state| !state.paused)
    }

    /// Is ready once a send has failed or the connection was cut, for a task that has nothing to
    /// write for now.
    pub fn poll_error(&mut self, cx: &mut Context<'_>) -> Poll<io::Error> {
        let mut state = self.connection.0.state();
        let cut = state.read_error().filter(|_| state.is_closed()).map(duplicate);
        if let Some(error) = state.check_output().err().or(cut) {
            return Poll::Ready(error);
        }
        remember(&mut state.extras().on_failure, cx);
        Poll::Pending
    }

    /// Waits until all that was written has been sent. It would be sent anyway: this only tells
    /// when, and whether that failed. Cancel-safe.
    pub async fn flush(&mut self) -> io::Result<()> {
        poll_fn(|cx| Pin::new(&mut *self).poll_flush(cx)).await
    }

    /// Sends what was written and then the end of the output. Reading goes on.
    ///
    /// Fails if a send does. If it is cancelled after its first poll, the output still ends.
    pub async fn write_eof(&mut self) -> io::Result<()> {
        poll_fn(|cx| Pin::new(&mut *self).poll_close(cx)).await
    }

    /// Closes the whole connection gracefully, and waits until that is done.
    ///
    /// It sends what was written and the end of the output. Meanwhile it discards input, until the
    /// peer closes too, or has all the output and falls silent: closing a socket with unread input
    /// would destroy the reply in flight. A reader that is still there gets an error.
    ///
    /// # Errors
    /// A send failed, or the peer took nothing for the loop's
    /// [`stall_limit`](crate::EventLoop::stall_limit). The message says how many bytes were lost.
    /// Success is no receipt: what the kernel has taken, a peer can still fail to read.
    ///
    /// # Cancel safety
    /// Cancelling it is the same as dropping the writer: delivery goes on in the background.
    pub async fn close(self) -> io::Result<()> {
        let shared = &self.connection.0;
        shared.close(&mut shared.state());
        self.connection.closed().await;
        shared.state().check_output()
    }

    /// Closes the whole connection at once, with a reset, and drops what was not sent.
    pub fn abort(self) {
        self.connection.abort();
    }

    /// Lets `send` write straight to the socket, after all that is buffered. `None` if this does
    /// not write to a socket.
    pub(crate) fn poll_send_with(
        &mut self,
        cx: &mut Context<'_>,
        send: impl FnMut(BorrowedFd<'_>) -> io::Result<usize>,
    ) -> Poll<io::Result<Option<usize>>> {
        let mut state = self.connection.0.state();
        state.check_open()?;
        ready!(state.poll_until(cx, State::is_flushed))?;
        state.poll_send_with(cx, send)
    }
}

impl AsyncWrite for StreamWriter {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(data)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        poll_accept(&self.connection.0, cx, parts)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        budgeted(cx, |cx| self.connection.0.state().poll_until(cx, State::is_flushed))
    }

    /// The same as [`StreamWriter::write_eof`].
    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let shared = &self.connection.0;
        shared.end_output(&mut shared.state());
        self.poll_flush(cx)
    }
}

impl Drop for StreamWriter {
    fn drop(&mut self) {
        let shared = &self.connection.0;
        let mut state = shared.state();
        state.has_writer = false;
        if state.has_reader {
            shared.end_output(&mut state)
        } else {
            shared.close(&mut state)
        }
        drop(state);
        shared.report_loss();
    }
}

impl fmt::Debug for StreamWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamWriter")
            .field("connection", &self.connection)
            .field("buffered", &self.buffered())
            .finish()
    }
}
