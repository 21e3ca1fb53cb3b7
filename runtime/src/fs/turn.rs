//! The order of a loop's calls on one path.
//!
//! A call that may change the file keeps the path's turn until its thread is done, even if it is
//! cancelled. So it never undoes, or mixes with, a call that was made after it. Reads run side by
//! side, and hold up only later changes. On a named pipe or a device a call gives its turn up before
//! it begins, as it may have to wait for the next.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::path::{self, Path, PathBuf};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::task::Poll;
use std::{io, sync};

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::LocalBoxFuture;

use super::offload::{Tried, try_regular};
use super::writer::catch_up;
use crate::sync::{Permit, Semaphore};
use crate::{EventLoop, spawn};

/// The paths whose turn is held or awaited.
#[derive(Default)]
struct Queues(RefCell<BTreeMap<Rc<Path>, Weak<Queue>>>);

struct Queue {
    path: Rc<Path>,
    front: Semaphore,
    reads: RefCell<Option<Reads>>,
    list: Rc<Queues>,
}

/// The reads under way. Their threads share a sender, whose drop tells that the last is done. So a
/// read that nobody polls holds nothing up.
struct Reads {
    share: sync::Weak<oneshot::Sender<()>>,
    done: oneshot::Receiver<()>,
}

impl Queue {
    fn of(path: &Path) -> Rc<Self> {
        // Where this fails, so will the call itself, and say why.
        let path: Rc<Path> = path::absolute(path).unwrap_or_else(|_| path.into()).into();
        let list = EventLoop::current().local::<Queues>();
        let mut queues = list.0.borrow_mut();
        let entry = queues.entry(path.clone()).or_default();
        entry.upgrade().unwrap_or_else(|| {
            let (front, reads) = (Semaphore::new(1), RefCell::default());
            let queue = Rc::new(Self { path, front, reads, list: list.clone() });
            *entry = Rc::downgrade(&queue);
            queue
        })
    }

    /// Counts as a read under way until it is dropped.
    fn join_reads(&self) -> Arc<oneshot::Sender<()>> {
        let mut reads = self.reads.borrow_mut();
        reads.as_ref().and_then(|reads| reads.share.upgrade()).unwrap_or_else(|| {
            let (share, done) = oneshot::channel();
            let share = Arc::new(share);
            *reads = Some(Reads { share: Arc::downgrade(&share), done });
            share
        })
    }

    async fn end_of_reads(&self) {
        let _real_time = EventLoop::current().hold_clock();
        poll_fn(|cx| match &mut *self.reads.borrow_mut() {
            Some(reads) => reads.done.poll_unpin(cx).map(drop),
            None => Poll::Ready(()),
        })
        .await;
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.list.0.borrow_mut().remove(&self.path);
    }
}

/// Holds up later calls on a path until it is dropped.
pub(super) struct Turn {
    _permit: Permit,
    queue: Rc<Queue>,
}

impl Turn {
    /// Waits for every earlier call on `path`, as one that may change the file must.
    pub(super) async fn take(path: &Path) -> Self {
        let turn = Self::after_changes(path).await;
        turn.queue.end_of_reads().await;
        turn
    }

    /// Tries `call`, which changes nothing, in its turn. Gives the [`path`](Self::path) too.
    pub(super) async fn read<T: Send + 'static>(
        path: &Path,
        call: fn(PathBuf) -> io::Result<T>,
    ) -> (Rc<Path>, io::Result<Tried<T>>) {
        let queue = Self::after_changes(path).await.queue;
        (queue.path.clone(), try_regular(path, queue.join_reads(), call).await)
    }

    /// Waits for earlier changes to `path`, and for the bytes that files have accepted for it.
    async fn after_changes(path: &Path) -> Self {
        let queue = Queue::of(path);
        // Waiting for the budget would let a later call overtake this one.
        let permit = match queue.front.try_acquire() {
            Some(permit) => permit,
            None => queue.front.acquire().await,
        };
        catch_up(&queue.path).await;
        Self { _permit: permit, queue }
    }

    /// The spelling under which the path is listed.
    pub(super) fn path(&self) -> Rc<Path> {
        self.queue.path.clone()
    }

    /// Awaits `call`, and keeps the turn until that has ended, even if cancelled.
    pub(super) async fn during<T: 'static>(self, call: impl Future<Output = T> + 'static) -> T {
        let mut underway = Underway(Some(call.inspect(move |_| drop(self)).boxed_local()));
        let result = underway.0.as_mut().expect("it was filled just above").await;
        underway.0 = None;
        result
    }
}

/// Leaves an unfinished call to a task, for which shutdown does not wait.
struct Underway<T: 'static>(Option<LocalBoxFuture<'static, T>>);

impl<T> Drop for Underway<T> {
    fn drop(&mut self) {
        if let Some(call) = self.0.take()
            && EventLoop::try_current().is_some()
        {
            spawn(call.map(drop)).named("cancelled open").detach();
        }
    }
}
