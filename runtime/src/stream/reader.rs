//! The reading half of a stream.
//!
//! Bytes leave its buffer only in the poll that returns them, or are put back, so every read is
//! cancel-safe.

mod bulk;

use std::fmt;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use futures::{AsyncBufRead, AsyncRead, Stream};

use super::buffer::{Buffer, CHUNK};
use super::connection::Connection;
use super::delivery::Shared;
use super::endpoint::Endpoint;
use super::state::Input;
use crate::budget::budgeted;
use crate::scratch;

const DEFAULT_LIMIT: usize = 64 * 1024;

/// Reads bytes, frames and lines.
///
/// Every method is cancel-safe: a read that is dropped, by a timeout say, has taken nothing.
///
/// Only a true end of input reads as one. After a reset or an idle timeout, what had arrived whole
/// is still returned, and then every read gives the error.
pub struct StreamReader {
    connection: Connection,
    buffer: Buffer,
    limit: usize,
}

impl StreamReader {
    /// Reads from `source`, such as a child's output. For both halves of a socket, use
    /// [`split`](super::split).
    pub fn new(source: impl AsyncRead + 'static) -> Self {
        Self::attach(Shared::new(Endpoint::Source(Box::pin(source))))
    }

    pub(super) fn attach(shared: Rc<Shared>) -> Self {
        shared.state().has_reader = true;
        Self { connection: Connection(shared), buffer: Buffer::default(), limit: DEFAULT_LIMIT }
    }

    /// The connection that this reads from.
    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    /// Sets the most bytes that a line, or the result of [`read_until`](Self::read_until), may have
    /// before its ending. The default is 64 KiB.
    pub fn set_limit(&mut self, limit: usize) {
        self.limit = limit;
    }

    /// Reads at least one byte into `into`, and says how many. Zero is the end of input, unless
    /// `into` is empty.
    pub async fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        poll_fn(|cx| Pin::new(&mut *self).poll_read(cx, into)).await
    }

    /// Reads through the next `delimiter`, and returns the bytes with it. The last piece of the
    /// input may lack it, and after that comes `None`.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidData`] if the piece passes the [limit](Self::set_limit). Nothing is
    /// taken, so [`read`](Self::read) or a higher limit can go on from there.
    pub async fn read_until(&mut self, delimiter: u8) -> io::Result<Option<Vec<u8>>> {
        let piece = poll_fn(|cx| budgeted(cx, |cx| self.poll_piece(cx, delimiter, None))).await?;
        Ok(piece.map(|piece| {
            let bytes = self.buffer.bytes()[..piece.with_ending].to_vec();
            self.buffer.consume(bytes.len());
            bytes
        }))
    }

    /// Reads a line of text, without its LF or CRLF. The last line needs no ending, and after it
    /// comes `None`.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidData`] if the line passes the [limit](Self::set_limit), in which case
    /// nothing is taken, or if it is not UTF-8, in which case the next call reads the next line.
    pub async fn read_line(&mut self) -> io::Result<Option<String>> {
        let line = poll_fn(|cx| self.poll_line(cx)).await?;
        line.map(|line| self.take_text(line)).transpose()
    }

    /// Like [`read_line`](Self::read_line), but lends the line's bytes, whatever they are, straight
    /// from the buffer.
    pub async fn read_line_bytes(&mut self) -> io::Result<Option<&[u8]>> {
        let line = poll_fn(|cx| self.poll_line(cx)).await?;
        Ok(line.map(|line| &self.buffer.lend(line.with_ending)[..line.length]))
    }

    /// The results of [`read_line`](Self::read_line), as a [`Stream`].
    pub fn lines(self) -> Lines {
        Lines { reader: self, has_failed: false }
    }

    #[inline]
    fn poll_line(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Piece>>> {
        budgeted(cx, |cx| self.poll_piece(cx, b'\n', Some(b'\r')))
    }

    // ANCHOR: piece
    /// Fills the buffer until it starts with a whole piece, which ends in `delimiter` or in
    /// `prefix` and `delimiter`. Takes nothing.
    #[inline]
    fn poll_piece(
        &mut self,
        cx: &mut Context<'_>,
        delimiter: u8,
        prefix: Option<u8>,
    ) -> Poll<io::Result<Option<Piece>>> {
        let piece = loop {
            let found = self.buffer.find(delimiter);
            let bytes = &self.buffer.bytes()[..found.unwrap_or(self.buffer.len())];
            let has_prefix = prefix.is_some() && bytes.last() == prefix.as_ref();
            let (end, length) = (bytes.len(), bytes.len() - usize::from(has_prefix));
            if found.is_some() || length > self.limit {
                break Piece { length, with_ending: end + 1 };
            }
            match ready!(self.poll_fill(cx))? {
                0 if end == 0 => return Poll::Ready(Ok(None)),
                0 => break Piece { length: end, with_ending: end },
                _ => {}
            }
        };
        if piece.length > self.limit {
            return Poll::Ready(Err(too_long("a line", self.limit)));
        }
        Poll::Ready(Ok(Some(piece)))
    }
    // ANCHOR_END: piece

    /// Adds one read to the buffer, and says how many bytes that was.
    fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let polled = scratch::lend(CHUNK, |area| {
            self.poll_source(cx, area).map_ok(|count| {
                self.buffer.push(&area[..count]);
                count
            })
        });
        if !matches!(polled, Poll::Ready(Ok(1..))) {
            self.buffer.shrink();
        }
        polled
    }

    fn poll_source(&self, cx: &mut Context<'_>, into: &mut [u8]) -> Poll<io::Result<usize>> {
        budgeted(cx, |cx| self.connection.0.state().poll_read(cx, into))
    }

    #[inline]
    fn take_into(&mut self, into: &mut [u8]) -> usize {
        let count = into.len().min(self.buffer.len());
        into[..count].copy_from_slice(&self.buffer.bytes()[..count]);
        self.buffer.consume(count);
        count
    }

    fn take_text(&mut self, line: Piece) -> io::Result<String> {
        let text = as_text("a line", &self.buffer.bytes()[..line.length]).map(str::to_owned);
        self.buffer.consume(line.with_ending);
        text
    }
}

#[cold]
fn too_long(what: &str, limit: usize) -> io::Error {
    let cause = format!("{what} is longer than the limit of {limit} bytes");
    io::Error::new(ErrorKind::InvalidData, cause)
}

fn as_text<'a>(what: &str, bytes: &'a [u8]) -> io::Result<&'a str> {
    str::from_utf8(bytes).map_err(|error| {
        io::Error::new(ErrorKind::InvalidData, format!("{what} is not UTF-8: {error}"))
    })
}

/// The size of the piece at the start of the buffer.
struct Piece {
    length: usize,
    with_ending: usize,
}

impl AsyncRead for StreamReader {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if self.buffer.is_empty() && !into.is_empty() {
            // A large read gains nothing from the buffer.
            if into.len() >= CHUNK / 4 {
                self.buffer.shrink();
                return self.poll_source(cx, into);
            }
            ready!(self.poll_fill(cx))?;
        }
        budgeted(cx, |_| Poll::Ready(Ok(self.take_into(into))))
    }
}

impl AsyncBufRead for StreamReader {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        let this = self.get_mut();
        // Callers rely on a second call returning the same bytes at once, so only a read can yield.
        if this.buffer.is_empty() {
            ready!(this.poll_fill(cx))?;
        }
        Poll::Ready(Ok(this.buffer.bytes()))
    }

    fn consume(mut self: Pin<&mut Self>, count: usize) {
        self.buffer.consume(count);
    }
}

impl Drop for StreamReader {
    fn drop(&mut self) {
        let shared = &self.connection.0;
        let mut state = shared.state();
        (state.has_reader, state.reader) = (false, None);
        if state.input == Input::Awaited {
            state.input = Input::Open;
        }
        if !state.has_writer {
            shared.close(&mut state);
        }
    }
}

impl fmt::Debug for StreamReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamReader")
            .field("connection", &self.connection)
            .field("buffered", &self.buffer.len())
            .field("limit", &self.limit)
            .finish()
    }
}

/// The lines of a [`StreamReader`], from [`StreamReader::lines`].
///
/// A line that is not UTF-8 is an error, and the stream goes on. Any other error is its last item.
#[derive(Debug)]
#[must_use = "streams do nothing unless polled"]
pub struct Lines {
    reader: StreamReader,
    has_failed: bool,
}

impl Lines {
    /// The reader, with all that has not been returned as a line.
    pub fn into_inner(self) -> StreamReader {
        self.reader
    }
}

impl Stream for Lines {
    type Item = io::Result<String>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.has_failed {
            return Poll::Ready(None);
        }
        let line = ready!(self.reader.poll_line(cx));
        self.has_failed = line.is_err();
        Poll::Ready(line.transpose().map(|line| self.reader.take_text(line?)))
    }
}
