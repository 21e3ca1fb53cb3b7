//! Reads of a whole frame, or of the whole input. Large ones go past the buffer, to save a copy.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::mem;
use std::task::{Context, Poll, ready};

use super::{StreamReader, as_text, too_long};
use crate::budget::budgeted;
use crate::scratch;
use crate::stream::buffer::{CHUNK, MOST_AT_ONCE};
use crate::sys::memory;

/// The most that a read to the end takes, unless it is given a limit.
const WHOLE_LIMIT: usize = 64 << 20;

impl StreamReader {
    /// Fills `into`. After an error or a cancellation, what it holds is unspecified.
    ///
    /// # Errors
    /// [`ErrorKind::UnexpectedEof`] if the input ends first. What did arrive can still be read.
    pub async fn read_exact(&mut self, into: &mut [u8]) -> io::Result<()> {
        // A read that was cancelled far into a frame goes on in the buffer, so that cancelling again
        // and again does not copy it to and fro.
        if self.buffer.len() <= CHUNK && self.buffer.len() + CHUNK / 2 <= into.len() {
            let mut frame = Frame { filled: self.take_into(into), reader: self, into };
            if poll_fn(|cx| frame.poll(cx)).await? {
                return Ok(());
            }
        }
        poll_fn(|cx| budgeted(cx, |cx| self.poll_buffer(cx, into.len()))).await?;
        self.take_into(into);
        Ok(())
    }

    /// [`read_to_end_within`](Self::read_to_end_within) a limit of 64 MiB.
    pub async fn read_to_end(&mut self, bytes: &mut Vec<u8>) -> io::Result<usize> {
        self.read_to_end_within(bytes, WHOLE_LIMIT).await
    }

    /// Appends the rest of the input to `bytes`, and says how much that was. After an error or a
    /// cancellation, what was read is in `bytes`, and a later read goes on from there.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidData`] if `bytes` would grow longer than `limit`.
    pub async fn read_to_end_within(
        &mut self,
        bytes: &mut Vec<u8>,
        limit: usize,
    ) -> io::Result<usize> {
        let before = bytes.len();
        loop {
            let count = self.buffer.len().min(limit.saturating_sub(bytes.len()));
            memory::reserve(bytes, count)?;
            bytes.extend_from_slice(&self.buffer.bytes()[..count]);
            self.buffer.consume(count);
            if !self.buffer.is_empty() {
                return Err(too_long("the input", limit));
            }
            if poll_fn(|cx| self.poll_append(cx, bytes, limit)).await? == 0 {
                return Ok(bytes.len() - before);
            }
        }
    }

    /// Appends the rest of the input to `text`, and says how many bytes that was.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidData`] if the rest is longer than 64 MiB or is not UTF-8. Nothing is
    /// taken, so [`read_to_end_within`](Self::read_to_end_within) can go on from there.
    pub async fn read_to_string(&mut self, text: &mut String) -> io::Result<usize> {
        while self.buffer.len() <= WHOLE_LIMIT {
            if poll_fn(|cx| self.poll_fill(cx)).await? == 0 {
                text.push_str(as_text("the input", self.buffer.bytes())?);
                return Ok(mem::take(&mut self.buffer).len());
            }
        }
        Err(too_long("the input", WHOLE_LIMIT))
    }

    /// Fills the buffer until it has `wanted` bytes.
    #[inline]
    fn poll_buffer(&mut self, cx: &mut Context<'_>, wanted: usize) -> Poll<io::Result<()>> {
        while self.buffer.len() < wanted {
            if ready!(self.poll_fill(cx))? == 0 {
                return Poll::Ready(Err(cut_short(self.buffer.len(), wanted)));
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Makes one read for `bytes`. What does not fit there stays in the buffer, which was empty.
    fn poll_append(
        &mut self,
        cx: &mut Context<'_>,
        bytes: &mut Vec<u8>,
        limit: usize,
    ) -> Poll<io::Result<usize>> {
        scratch::lend(limit.saturating_sub(bytes.len()).max(CHUNK), |area| {
            let count = ready!(self.poll_source(cx, area))?;
            if bytes.len() + count <= limit && memory::reserve(bytes, count).is_ok() {
                bytes.extend_from_slice(&area[..count]);
            } else {
                self.buffer.push(&area[..count]);
            }
            Poll::Ready(Ok(count))
        })
    }
}

#[cold]
fn cut_short(count: usize, wanted: usize) -> io::Error {
    let cause = format!("the input ended after {count} of {wanted} bytes");
    io::Error::new(ErrorKind::UnexpectedEof, cause)
}

/// A frame that is read in place. Unless it is completed, what has come of it goes back to the
/// reader's buffer, which is empty meanwhile.
struct Frame<'a> {
    reader: &'a mut StreamReader,
    into: &'a mut [u8],
    filled: usize,
}

impl Frame<'_> {
    /// Gives `false` if the input ends first.
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<bool>> {
        while self.filled < self.into.len() {
            let end = self.into.len().min(self.filled + MOST_AT_ONCE);
            match ready!(self.reader.poll_source(cx, &mut self.into[self.filled..end]))? {
                0 => return Poll::Ready(Ok(false)),
                count => self.filled += count,
            }
        }
        Poll::Ready(Ok(true))
    }
}

impl Drop for Frame<'_> {
    fn drop(&mut self) {
        if self.filled < self.into.len() {
            self.reader.buffer.push(&self.into[..self.filled]);
            self.reader.buffer.shrink();
        }
    }
}
