//! Reading a blocking descriptor from the loop.
//!
//! A thread is sent only for input that is already there, and only for as much as was asked for.
//! So none is left stuck on a terminal, to take a line that was meant for the next reader. What it
//! brings is kept until some handle takes it, so cancelling a read loses nothing.

use std::cell::Cell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{self, Poll, ready};

use futures::future::{LocalBoxFuture, select};
use futures::{AsyncRead, FutureExt};

use super::offload::{CHUNK, Shortcut, Source};
use crate::budget::budgeted;
use crate::error::Context;
use crate::io::Async;
use crate::sync::Event;
use crate::sys::io::is_ready;
use crate::sys::stdio as sys;
use crate::{scratch, spawn};

/// Clones read from the same place, and each can wait.
pub(crate) struct Reader {
    shared: Rc<Shared>,
    wait: Option<LocalBoxFuture<'static, io::Result<()>>>,
}

struct Shared {
    /// Used only to wait for readiness: its descriptor does block.
    source: Async<Source>,
    shortcut: Shortcut,
    /// Set while no thread is reading.
    idle: Event,
    /// Set when a thread is back. It may have taken the input that another handle waits for.
    returned: Event,
    /// What the thread brought: bytes, or else the end of input or an error.
    bytes: Cell<Option<VecDeque<u8>>>,
    end: Cell<Option<io::Result<()>>>,
}

impl Reader {
    pub(crate) fn new(source: Source) -> Self {
        let shared = Shared {
            source: Async::new_nonblocking(source),
            shortcut: Shortcut::default(),
            idle: Event::new(),
            returned: Event::new(),
            bytes: Cell::new(None),
            end: Cell::new(None),
        };
        shared.idle.set();
        Self { shared: Rc::new(shared), wait: None }
    }

    pub(crate) fn poll_read(
        &mut self,
        cx: &mut task::Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if buffer.is_empty() {
            return Poll::Ready(Ok(0));
        }
        let len = buffer.len().min(CHUNK);
        let result = ready!(budgeted(cx, |cx| self.poll_fill(cx, &mut buffer[..len])));
        Poll::Ready(result.context(|| self.shared.source.get_ref().cannot("read")))
    }

    fn poll_fill(
        &mut self,
        cx: &mut task::Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        loop {
            ready!(self.poll_wait(cx))?;
            let shared = &self.shared;
            let fd = shared.source.as_fd();
            if !shared.idle.is_set() {
                self.wait = Some(shared.idle.wait().map(Ok).boxed_local());
            } else if let Some(mut bytes) = shared.bytes.take() {
                let count = bytes.read(buffer);
                shared.bytes.set((!bytes.is_empty()).then_some(bytes));
                return Poll::Ready(count);
            } else if let Some(end) = shared.end.take() {
                return Poll::Ready(end.map(|()| 0));
            } else if let Some(count) = shared.shortcut.attempt(|| sys::read_now(fd, buffer)) {
                return Poll::Ready(Ok(count));
            } else if is_ready(fd, true)? {
                shared.send_thread(buffer.len());
            } else {
                self.wait = Some(shared.clone().input().boxed_local());
            }
        }
    }

    fn poll_wait(&mut self, cx: &mut task::Context<'_>) -> Poll<io::Result<()>> {
        let Some(wait) = &mut self.wait else { return Poll::Ready(Ok(())) };
        let result = ready!(wait.poll_unpin(cx));
        self.wait = None;
        Poll::Ready(result)
    }

    /// Waits out the thread of a cancelled read, and offers `rewind` the number of bytes that it
    /// took. If that gives them back to the descriptor, they are forgotten.
    pub(super) fn poll_settle(
        &mut self,
        cx: &mut task::Context<'_>,
        rewind: impl FnOnce(usize) -> bool,
    ) -> Poll<io::Result<()>> {
        if !self.shared.idle.is_set() {
            self.wait = Some(self.shared.idle.wait().map(Ok).boxed_local());
            ready!(self.poll_wait(cx))?;
        }
        self.shared.end.take();
        self.shared.bytes.set(self.shared.bytes.take().filter(|bytes| !rewind(bytes.len())));
        Poll::Ready(Ok(()))
    }
}

impl Shared {
    /// Waits until there may be input, in the descriptor or from a thread.
    async fn input(self: Rc<Self>) -> io::Result<()> {
        self.returned.clear();
        let readable = pin!(self.source.readable());
        select(readable, self.returned.wait().map(Ok)).await.factor_first().0
    }

    fn send_thread(self: &Rc<Self>, len: usize) {
        let source = self.source.get_ref().clone();
        let call = source.kind.run(move || sys::read(source.as_fd(), len));
        self.idle.clear();
        self.end.set(Some(Err(io::Error::other("the loop ended in the middle of a read"))));
        let trip = Trip(self.clone());
        let task = spawn(async move {
            let shared = &trip.0;
            shared.end.set(match call.await {
                Ok(bytes) if bytes.is_empty() => Some(Ok(())),
                Ok(bytes) => {
                    shared.bytes.set(Some(bytes.into()));
                    None
                }
                // Another program made the descriptor non-blocking, and was quicker.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => None,
                Err(error) => Some(Err(error)),
            });
        });
        task.named("file read").detach();
    }
}

/// Marks the reader idle however its task ends.
struct Trip(Rc<Shared>);

impl Drop for Trip {
    fn drop(&mut self) {
        self.0.idle.set();
        self.0.returned.set();
    }
}

impl Clone for Reader {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone(), wait: None }
    }
}

/// Appends the rest of `source` to `bytes`. The version in `futures` zeroes all spare capacity
/// after every wait, which takes quadratic time.
pub(crate) async fn read_to_end(
    source: &mut (impl AsyncRead + Unpin),
    bytes: &mut Vec<u8>,
) -> io::Result<usize> {
    let before = bytes.len();
    let mut step = |cx: &mut task::Context<'_>| {
        scratch::append(bytes, scratch::SIZE, |area| Pin::new(&mut *source).poll_read(cx, area))
    };
    while poll_fn(&mut step).await? > 0 {}
    Ok(bytes.len() - before)
}

/// Appends the rest of `source` to `text`, if it is all UTF-8.
pub(crate) async fn read_to_text(
    source: &mut (impl AsyncRead + Unpin),
    text: &mut String,
) -> io::Result<usize> {
    let mut bytes = Vec::new();
    read_to_end(source, &mut bytes).await?;
    Read::read_to_string(&mut bytes.as_slice(), text)
}
