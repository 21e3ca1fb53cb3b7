//! A child's output as it arrives. Pieces are lent from the read buffer, so they cost no copy and
//! no allocation, and neither pipe is read again until both buffers have been handed out.

use std::borrow::Cow;
use std::fmt;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::io::AsyncWrite;

use super::capture::{LineTooLong, Tap};
use super::child::Child;
use super::error::{Error, Reason};
use crate::budget::budgeted;
use crate::sys::text::ascii_text;

/// The stream that a [`Piece`] came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// The child's stdout, with its stderr too if that is merged.
    Stdout,
    /// The child's stderr.
    Stderr,
}

/// A line or a chunk of a child's output. It displays as its [`text`](Self::text).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece<'a> {
    /// The stream that it came from.
    pub source: Source,
    /// Its bytes. A line has no ending.
    pub bytes: &'a [u8],
}

impl<'a> Piece<'a> {
    /// The bytes as text, with U+FFFD for whatever is not UTF-8.
    #[inline]
    pub fn text(&self) -> Cow<'a, str> {
        ascii_text(self.bytes).map_or_else(|| String::from_utf8_lossy(self.bytes), Cow::from)
    }
}

impl fmt::Display for Piece<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text())
    }
}

impl Child {
    /// The next line from stdout or stderr, or `None` when both have ended; then
    /// [`finish`](Self::finish) gives the status. Lines end in LF or CRLF, and the last needs no
    /// ending. Cancel-safe.
    ///
    /// Each stream keeps its own order. For the true order between the two, use
    /// [`merge_stderr`](super::Command::merge_stderr).
    ///
    /// # Errors
    /// [`Reason::LineTooLong`] past the [`line_limit`](super::Command::line_limit): that line stays
    /// for [`next_chunk`](Self::next_chunk) or `finish`. Otherwise as `next_chunk`.
    #[inline]
    pub async fn next_line(&mut self) -> Result<Option<Piece<'_>>, Error> {
        let limit = self.line_limit;
        let found = poll_fn(|cx| self.poll_piece(cx, |tap, at_end| tap.next_line(limit, at_end)));
        let found = found.await?;
        Ok(found.map(|source| self.lend(source)))
    }

    /// The next bytes from stdout or stderr, or `None` when both have ended. Cancel-safe.
    ///
    /// # Errors
    /// If we had to end the child, as after a timeout, that error comes in place of `None`.
    /// [`finish`](Self::finish) then gives it again, with the output.
    pub async fn next_chunk(&mut self) -> Result<Option<Piece<'_>>, Error> {
        let found = poll_fn(|cx| self.poll_piece(cx, |tap, _| Ok(tap.next_chunk()))).await?;
        Ok(found.map(|source| self.lend(source)))
    }

    /// Writes `line` and a newline to the child's stdin, which stays open. Output that arrives in
    /// the meantime is held for [`next_line`](Self::next_line), so the two cannot deadlock.
    ///
    /// Not cancel-safe: a part of the line may have been sent.
    ///
    /// # Errors
    /// `InvalidInput` if there is no [`stdin`](Self::stdin) pipe, `BrokenPipe` if the child has
    /// closed it, or the timeout.
    pub async fn send_line(&mut self, line: impl AsRef<[u8]>) -> Result<(), Error> {
        let line = [line.as_ref(), b"\n"].concat();
        let mut rest = &line[..];
        while !rest.is_empty() {
            let written = poll_fn(|cx| self.poll_send(cx, rest)).await?;
            rest = &rest[written..];
        }
        Ok(())
    }

    fn poll_send(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<Result<usize, Error>> {
        let Some(stdin) = &mut self.stdin else { return Poll::Ready(Err(self.no_stdin())) };
        let Poll::Ready(written) = Pin::new(stdin).poll_write(cx, bytes) else {
            while ready!(self.poll_fill(cx)) {}
            return Poll::Pending;
        };
        Poll::Ready(written.or_else(|error| {
            self.job().check()?;
            Err(Error::during(format!("cannot write to {}", self.job().name()), error))
        }))
    }

    #[inline]
    fn lend(&self, source: Source) -> Piece<'_> {
        Piece { source, bytes: self.taps[source as usize].piece() }
    }

    /// Reads until `split`, which is told whether the stream is at its end, finds a piece.
    #[inline]
    fn poll_piece(
        &mut self,
        cx: &mut Context<'_>,
        split: impl Fn(&mut Tap, bool) -> Result<bool, LineTooLong>,
    ) -> Poll<Result<Option<Source>, Error>> {
        budgeted(cx, |cx| {
            loop {
                let ends = [
                    (Source::Stdout, self.stdout.is_none()),
                    (Source::Stderr, self.stderr.is_none()),
                ];
                for (source, at_end) in ends {
                    match split(&mut self.taps[source as usize], at_end) {
                        Ok(false) => {}
                        Ok(true) => return Poll::Ready(Ok(Some(source))),
                        Err(LineTooLong) => return Poll::Ready(Err(self.line_too_long())),
                    }
                }
                if ends.iter().all(|&(_, at_end)| at_end) {
                    return Poll::Ready(self.job().check().map(|()| None));
                }
                ready!(self.poll_fill(cx));
            }
        })
    }

    #[cold]
    fn line_too_long(&self) -> Error {
        let (name, limit) = (self.job().name(), self.line_limit);
        let message = format!("{name} wrote a line of more than {limit} bytes");
        Error::new(Reason::LineTooLong, io::ErrorKind::InvalidData, message)
            .with_note("`line_limit()` raises the limit")
    }
}
