//! Writing a blocking descriptor from the loop.
//!
//! A write only appends to a bounded buffer. While that holds anything, one cleanup task drains
//! it, so accepted bytes go out in order whatever becomes of the handles. The first error is
//! final, and reaches a caller or else the exception handler.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::rc::Rc;
use std::task::{self, Poll, ready};

use futures::FutureExt;

use super::finish::{abandoned, report, spawn_write};
use super::offload::{CHUNK, Shortcut, Source};
use crate::EventLoop;
use crate::budget::budgeted;
use crate::error::{Context, duplicate};
use crate::sync::{Event, EventWait};
use crate::sys::stdio as sys;

/// Clones write to the same buffer, and each can wait.
pub(crate) struct Writer {
    shared: Rc<Shared>,
    progress: EventWait,
    /// How many bytes had been accepted when the flush in progress began. What other handles write
    /// after that does not prolong it.
    flush_goal: Option<u64>,
}

struct Shared {
    source: Source,
    /// The path of a regular file, under which it is listed in the [`Backlog`].
    path: Option<Rc<Path>>,
    shortcut: Shortcut,
    pending: RefCell<Vec<u8>>,
    /// Running totals of bytes. The task lives while they differ.
    accepted: Cell<u64>,
    written: Cell<u64>,
    /// Pulsed when the task has taken or written a batch, or failed.
    progress: Event,
    error: OnceCell<io::Error>,
    error_is_known: Cell<bool>,
}

impl Writer {
    pub(crate) fn new(source: Source, path: Option<Rc<Path>>) -> Self {
        Self::of(Rc::new(Shared {
            source,
            path,
            shortcut: Shortcut::default(),
            pending: RefCell::default(),
            accepted: Cell::new(0),
            written: Cell::new(0),
            progress: Event::new(),
            error: OnceCell::new(),
            error_is_known: Cell::new(false),
        }))
    }

    fn of(shared: Rc<Shared>) -> Self {
        Self { progress: shared.progress.wait(), shared, flush_goal: None }
    }

    /// Takes up to a chunk in one piece, so that tasks do not cut into each other's lines.
    pub(crate) fn poll_write(
        &mut self,
        cx: &mut task::Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let has_room = |shared: &Shared| shared.pending.borrow().len() < CHUNK;
        ready!(budgeted(cx, |cx| self.poll_until(cx, has_room)))?;
        let (shared, bytes) = (&self.shared, &bytes[..bytes.len().min(CHUNK)]);
        if shared.is_idle() && !bytes.is_empty() {
            spawn_write(shared.source.kind, Drain::new(shared.clone()).run());
        }
        shared.pending.borrow_mut().extend_from_slice(bytes);
        shared.accepted.update(|total| total + bytes.len() as u64);
        self.flush_goal = None;
        Poll::Ready(Ok(bytes.len()))
    }

    pub(crate) fn poll_flush(&mut self, cx: &mut task::Context<'_>) -> Poll<io::Result<()>> {
        let goal = *self.flush_goal.get_or_insert(self.shared.accepted.get());
        let result = ready!(self.poll_until(cx, |shared| shared.written.get() >= goal));
        self.flush_goal = None;
        Poll::Ready(result)
    }

    fn poll_until(
        &mut self,
        cx: &mut task::Context<'_>,
        is_done: impl Fn(&Shared) -> bool,
    ) -> Poll<io::Result<()>> {
        loop {
            self.shared.check()?;
            if is_done(&self.shared) {
                return Poll::Ready(Ok(()));
            }
            ready!(self.progress.poll_unpin(cx));
        }
    }
}

impl Clone for Writer {
    fn clone(&self) -> Self {
        Self::of(self.shared.clone())
    }
}

impl Shared {
    fn is_idle(&self) -> bool {
        self.written.get() == self.accepted.get()
    }

    fn check(&self) -> io::Result<()> {
        let Some(error) = self.error.get() else { return Ok(()) };
        self.error_is_known.set(true);
        Err(duplicate(error)).context(|| self.source.cannot("write"))
    }

    fn pulse(&self) {
        self.progress.set();
        self.progress.clear();
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if !self.error_is_known.get() {
            self.check().unwrap_or_else(|error| report(&error));
        }
    }
}

/// The task that empties the buffer. If it is dropped before it has, that is the writer's error.
struct Drain {
    shared: Rc<Shared>,
    listing: Option<(Rc<Backlog>, Key)>,
}

impl Drain {
    fn new(shared: Rc<Shared>) -> Self {
        let listing = shared.path.clone().map(|path| {
            let backlog = EventLoop::current().local::<Backlog>();
            let key = (path, Rc::as_ptr(&shared).addr());
            backlog.0.borrow_mut().insert(key.clone(), shared.clone());
            (backlog, key)
        });
        Self { shared, listing }
    }

    async fn run(self) {
        if let Err(error) = self.write_pending().await {
            self.shared.error.get_or_init(|| error);
        }
    }

    async fn write_pending(&self) -> io::Result<()> {
        let shared = &*self.shared;
        // Two buffers take turns: one is filled while the other is written.
        let mut batch = Vec::new();
        while !shared.is_idle() {
            batch = shared.pending.replace(batch);
            let write_now = || sys::write_now(shared.source.as_fd(), &batch);
            let sent = shared.shortcut.attempt(write_now).unwrap_or(0);
            if sent < batch.len() {
                let source = shared.source.clone();
                let write = move || sys::write_all(source.as_fd(), &batch[sent..]).map(|()| batch);
                let call = shared.source.kind.run(write);
                shared.pulse();
                batch = call.await?;
            }
            shared.written.update(|total| total + batch.len() as u64);
            batch.clear();
            shared.pulse();
        }
        Ok(())
    }
}

impl Drop for Drain {
    fn drop(&mut self) {
        if let Some((backlog, key)) = &self.listing {
            backlog.0.borrow_mut().remove(key);
        }
        self.shared.pending.take();
        if !self.shared.is_idle() {
            self.shared.error.get_or_init(abandoned);
            self.shared.pulse();
        }
    }
}

/// A loop's files that have bytes still to write, by path and address.
#[derive(Default)]
struct Backlog(RefCell<BTreeMap<Key, Rc<Shared>>>);

type Key = (Rc<Path>, usize);

/// Waits for the bytes that this loop has so far accepted for `path`, so that whoever opens it next
/// finds them there. Their errors stay with their writers.
pub(super) async fn catch_up(path: &Rc<Path>) {
    let backlog = EventLoop::current().local::<Backlog>();
    let goal = |(_, shared): (_, &Rc<Shared>)| (shared.clone(), shared.accepted.get());
    let range = (path.clone(), 0)..=(path.clone(), usize::MAX);
    let goals: Vec<_> = backlog.0.borrow().range(range).map(goal).collect();
    for (shared, goal) in goals {
        while shared.written.get() < goal && shared.error.get().is_none() {
            shared.progress.wait().await;
        }
    }
}
