//! Our ends of a child's pipes. Each keeps the child alive, grows once it has proved busy, and
//! stops waiting when we have killed the child, whoever else may hold the other end.

use std::fmt;
use std::future::poll_fn;
use std::io::{self, IoSlice, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use futures::io::{AsyncRead, AsyncWrite};

use super::job::{Job, Watcher};
use super::owner::Owner;
use crate::io::Async;
use crate::net::fast_path;
use crate::sys::memory;
use crate::sys::process::{self as sys, PipeGrowth};

/// The size that a busy pipe grows to. A larger one is slower, because its bytes leave the cache.
pub(super) const BUSY_PIPE: usize = 256 << 10;

/// Grows a pipe after it has carried several large transfers.
#[derive(Default)]
struct Traffic {
    large_transfers: u8,
    growth: Option<PipeGrowth>,
}

impl Traffic {
    fn record(&mut self, pipe: BorrowedFd<'_>, bytes: usize) {
        if bytes >= 16 << 10 && self.growth.is_none() {
            self.large_transfers = (self.large_transfers + 1) % 8;
            if self.large_transfers == 0 && fast_path() {
                self.growth = PipeGrowth::grow_to(pipe, BUSY_PIPE);
            }
        }
    }
}

/// The pipe to a child's stdin. Closing or dropping it ends the child's input.
///
/// Writes fail with `BrokenPipe` once the child has closed its end, and with `TimedOut` once a
/// timeout has ended the child.
pub struct ChildStdin {
    /// Comes before `pipe`, so that a dropped child is killed before it can take the end of a
    /// part of its input for the end of the whole.
    owner: Option<Rc<Owner>>,
    pub(super) job: Rc<Job>,
    pipe: Option<Async<PipeWriter>>,
    traffic: Traffic,
}

impl ChildStdin {
    pub(super) fn new(pipe: PipeWriter, owner: Rc<Owner>) -> io::Result<Self> {
        let (job, pipe) = (owner.job.clone(), Some(Async::new(pipe)?));
        Ok(Self { owner: Some(owner), job, pipe, traffic: Traffic::default() })
    }

    /// The same pipe, no longer keeping the child alive.
    pub(super) fn without_share(mut self) -> Self {
        self.owner = None;
        self
    }

    fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        write: impl FnOnce(Pin<&mut Async<PipeWriter>>, &mut Context<'_>) -> Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        let job = &self.job;
        if job.is_killed() {
            job.check()?;
        }
        let Some(pipe) = &mut self.pipe else {
            let message = format!("the stdin of {} has been closed", job.name());
            return Poll::Ready(Err(io::Error::new(io::ErrorKind::BrokenPipe, message)));
        };
        let written = write(Pin::new(pipe), cx);
        match written {
            Poll::Pending => job.watch(Watcher::Stdin, cx),
            Poll::Ready(Ok(bytes)) => self.traffic.record(pipe.as_fd(), bytes),
            Poll::Ready(Err(_)) => job.check()?,
        }
        written
    }
}

impl AsyncWrite for ChildStdin {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().poll_send(cx, |pipe, cx| pipe.poll_write(cx, buf))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().poll_send(cx, |pipe, cx| pipe.poll_write_vectored(cx, bufs))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.pipe = None;
        Poll::Ready(Ok(()))
    }
}

impl fmt::Debug for ChildStdin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ChildStdin({})", self.job.name())
    }
}

/// The pipe from a child's stdout or stderr.
///
/// After a timeout it gives what the child had written and then a `TimedOut` error, never a clean
/// end, so output that was cut short cannot pass for the whole.
pub struct ChildOutput {
    owner: Rc<Owner>,
    pipe: Rc<Async<PipeReader>>,
    watcher: Watcher,
    traffic: Traffic,
    /// Once the job is killed, what is left of the bytes that were in the pipe then.
    last_bytes: Option<usize>,
}

/// The pipe from a child's stdout.
pub type ChildStdout = ChildOutput;
/// The pipe from a child's stderr.
pub type ChildStderr = ChildOutput;

impl ChildOutput {
    pub(super) fn new(pipe: PipeReader, watcher: Watcher, owner: Rc<Owner>) -> io::Result<Self> {
        let pipe = Rc::new(Async::new(pipe)?);
        owner.job.add_output_pipe(&pipe);
        Ok(Self { owner, pipe, watcher, traffic: Traffic::default(), last_bytes: None })
    }

    /// Appends everything up to the end to `bytes`, with no limit, and gives how much that was.
    ///
    /// Cancel-safe: after an error or a cancellation, what was read is in `bytes`.
    pub async fn read_to_end(&mut self, bytes: &mut Vec<u8>) -> io::Result<usize> {
        let before = bytes.len();
        loop {
            memory::reserve(bytes, 4096)?;
            let read = poll_fn(|cx| self.poll_receive(cx, |pipe, cx| pipe.poll_append(cx, bytes)));
            if read.await? == 0 {
                self.owner.job.check()?;
                return Ok(bytes.len() - before);
            }
        }
    }

    /// Like [`read_to_end`](Self::read_to_end), and fails with `InvalidData` unless it is UTF-8.
    ///
    /// Not cancel-safe: after an error or a cancellation, `text` is unchanged.
    pub async fn read_to_string(&mut self, text: &mut String) -> io::Result<usize> {
        let mut bytes = Vec::new();
        self.read_to_end(&mut bytes).await?;
        Read::read_to_string(&mut &bytes[..], text)
    }

    /// Makes one `read`, which must have room for a byte. Gives 0 at the end, for whatever reason.
    pub(super) fn poll_receive(
        &mut self,
        cx: &mut Context<'_>,
        read: impl FnOnce(&Async<PipeReader>, &mut Context<'_>) -> Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        let job = &self.owner.job;
        if job.is_killed() && self.last_bytes.is_none() {
            self.last_bytes = Some(sys::unread_bytes(self.pipe.as_fd())?);
        }
        if self.last_bytes == Some(0) {
            return Poll::Ready(Ok(0));
        }
        let Poll::Ready(bytes) = read(&self.pipe, cx)? else {
            // The task is also woken for the child's other pipes, and need not try this one then.
            self.pipe.mark_drained();
            job.watch(self.watcher, cx);
            return Poll::Pending;
        };
        self.last_bytes = self.last_bytes.map(|left| left.saturating_sub(bytes));
        self.traffic.record(self.pipe.as_fd(), bytes);
        Poll::Ready(Ok(bytes))
    }
}

impl AsyncRead for ChildOutput {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if buf.is_empty() {
            return Poll::Ready(Ok(0));
        }
        let read =
            self.poll_receive(cx, |pipe, cx| pipe.poll_read_with(cx, |mut pipe| pipe.read(buf)));
        if matches!(read, Poll::Ready(Ok(0))) {
            self.owner.job.check()?;
        }
        read
    }
}

impl Drop for ChildOutput {
    fn drop(&mut self) {
        self.owner.adopt(&self.pipe);
    }
}

impl AsFd for ChildOutput {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.pipe.as_fd()
    }
}

impl fmt::Debug for ChildOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ChildOutput({})", self.owner.job.name())
    }
}
