//! Pipes and the standard streams.
//!
//! The standard descriptors are shared with the shell and with other programs, so their flags are
//! never changed. They are read and written as files are, whatever they lead to.

use std::fmt;
use std::io::{self, PipeReader, PipeWriter};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};

use futures::{AsyncRead, AsyncWrite};

use crate::EventLoop;
use crate::budget::budgeted;
use crate::error::Context;
use crate::fs::{Kind, Reader, Source, Writer, read_to_end, read_to_text};
use crate::io::Async;

/// Makes a pipe, and returns its reading and its writing end. Both close on exec.
///
/// Dropping the writer ends the reader's input. It fails only when descriptors have run out.
pub fn pipe() -> io::Result<(Async<PipeReader>, Async<PipeWriter>)> {
    let (reader, writer) = io::pipe().context(|| "cannot make a pipe")?;
    Ok((Async::new(reader)?, Async::new(writer)?))
}

/// A loop's standard streams, which all handles share.
struct Streams {
    input: Reader,
    output: Writer,
    error: Writer,
}

impl Default for Streams {
    fn default() -> Self {
        let source = |name, stream| Source::new(name, Kind::Standard, stream);
        Self {
            input: Reader::new(source("standard input", Arc::new(io::stdin()))),
            output: Writer::new(source("standard output", Arc::new(io::stdout())), None),
            error: Writer::new(source("standard error", Arc::new(io::stderr())), None),
        }
    }
}

/// A handle to standard input, be it a terminal, a pipe, a socket or a file.
///
/// # Panics
///
/// If no loop is running.
#[track_caller]
pub fn stdin() -> Stdin {
    Stdin(EventLoop::current().local::<Streams>().input.clone())
}

/// A handle to standard output, be it a terminal, a pipe, a socket or a file.
///
/// ```
/// use futures::AsyncWriteExt;
///
/// runtime::block_on(async { runtime::io::stdout().write_all(b"hello\n").await }).unwrap();
/// ```
///
/// # Panics
///
/// If no loop is running.
#[track_caller]
pub fn stdout() -> Stdout {
    Stdout(EventLoop::current().local::<Streams>().output.clone())
}

/// A handle to standard error. It behaves as [`stdout`] does.
///
/// # Panics
///
/// If no loop is running.
#[track_caller]
pub fn stderr() -> Stderr {
    Stdout(EventLoop::current().local::<Streams>().error.clone())
}

/// Standard input as an `AsyncRead`. For lines, wrap it in a
/// [`StreamReader`](crate::stream::StreamReader).
///
/// It reads no further ahead than it is asked to, and does not see what `std::io::stdin` has
/// buffered. Reads are cancel-safe, and one that waits does not delay the end of `block_on`.
#[derive(Clone)]
pub struct Stdin(Reader);

impl Stdin {
    /// Appends all that is left to `bytes`, and gives how much that was.
    ///
    /// Cancel-safe: after an error or a cancellation, what was read is in `bytes`.
    pub async fn read_to_end(&mut self, bytes: &mut Vec<u8>) -> io::Result<usize> {
        read_to_end(self, bytes).await
    }

    /// Like [`read_to_end`](Self::read_to_end), and fails with `InvalidData` unless it is UTF-8.
    ///
    /// Not cancel-safe: after an error or a cancellation, `text` is unchanged.
    pub async fn read_to_string(&mut self, text: &mut String) -> io::Result<usize> {
        read_to_text(self, text).await
    }
}

impl AsyncRead for Stdin {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut task::Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.0.poll_read(cx, buffer)
    }
}

impl fmt::Debug for Stdin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stdin").finish_non_exhaustive()
    }
}

/// Standard output as an `AsyncWrite`.
///
/// All handles on a loop share one bounded buffer, and a write of up to 1 MiB is never split by
/// another task's. The buffer is written as soon as the writing task waits. Writes are cancel-safe.
///
/// The end of `block_on` waits for it as long as `println!` would, past the loop's close limit: a
/// reader that takes nothing may be a pager or a paused terminal, and must get it all. Where exit
/// matters more, write through a [`File`](crate::fs::File) made from a copy of the descriptor.
///
/// Flush to see an error, and before anything that must come later: `println!`,
/// the other stream, a child's output or `std::process::exit`. Closing only flushes.
#[derive(Clone)]
pub struct Stdout(Writer);

/// Standard error as an `AsyncWrite`, with a buffer of its own.
pub type Stderr = Stdout;

impl AsyncWrite for Stdout {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut task::Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<io::Result<()>> {
        budgeted(cx, |cx| self.0.poll_flush(cx))
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

impl fmt::Debug for Stdout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stdout").finish_non_exhaustive()
    }
}
