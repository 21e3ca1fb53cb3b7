//! The order of a loop's calls on one path.
//!
//! A call that may change the file keeps the path's turn until its thread is done, even if it is
//! cancelled. So it never undoes, or mixes with, a call that was made after it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::future::pending;
use std::path::{self, Path};
use std::pin::pin;
use std::rc::{Rc, Weak};

use futures::future::select;

use super::offload::on_thread;
use super::writer::catch_up;
use crate::sync::{Permit, Semaphore};
use crate::{BlockingCall, EventLoop, spawn};

/// The paths whose turn is held or awaited.
#[derive(Default)]
struct Queues(RefCell<HashMap<Rc<Path>, Weak<Queue>>>);

struct Queue {
    path: Rc<Path>,
    front: Semaphore,
    list: Rc<Queues>,
}

impl Queue {
    fn of(path: &Path) -> Rc<Self> {
        // Where this fails, so will the call itself, and say why.
        let path: Rc<Path> = path::absolute(path).unwrap_or_else(|_| path.into()).into();
        let list = EventLoop::current().local::<Queues>();
        let mut queues = list.0.borrow_mut();
        let entry = queues.entry(path.clone()).or_default();
        entry.upgrade().unwrap_or_else(|| {
            let queue = Rc::new(Self { path, front: Semaphore::new(1), list: list.clone() });
            *entry = Rc::downgrade(&queue);
            queue
        })
    }

    /// Calls on a named pipe or a device do not queue: the one ahead may be waiting for this one.
    async fn wait(&self) -> Option<Permit> {
        let in_line = pin!(async { Some(self.front.acquire().await) });
        let exempt = pin!(async {
            let path = self.path.to_path_buf();
            match on_thread(move || Ok(is_special(&path))).await {
                Ok(true) => None,
                _ => pending().await,
            }
        });
        select(in_line, exempt).await.factor_first().0
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.list.0.borrow_mut().remove(&self.path);
    }
}

/// Whether `path` leads to something other than a regular file. It may wait for the disk.
pub(super) fn is_special(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file())
}

/// Holds up later calls on a path until it is dropped.
pub(super) struct Turn {
    _permit: Option<Permit>,
    queue: Rc<Queue>,
}

impl Turn {
    /// Waits for earlier changes to `path`, and for the bytes that files have accepted for it.
    pub(super) async fn take(path: &Path) -> Self {
        let queue = Queue::of(path);
        let permit = match queue.front.try_acquire() {
            None => queue.wait().await,
            permit => permit,
        };
        catch_up(&queue.path).await;
        Self { _permit: permit, queue }
    }

    /// The spelling under which the path is listed.
    pub(super) fn path(&self) -> Rc<Path> {
        self.queue.path.clone()
    }

    /// Awaits `call`, and keeps the turn until that has ended, even if cancelled.
    pub(super) async fn during<T: 'static>(self, call: BlockingCall<T>) -> T {
        let mut underway = Underway(Some((call, self)));
        let (call, _) = underway.0.as_mut().expect("it was filled just above");
        let result = call.await;
        underway.0 = None;
        result
    }
}

/// Leaves an unfinished call and its turn to a task, for which shutdown does not wait.
struct Underway<T: 'static>(Option<(BlockingCall<T>, Turn)>);

impl<T> Drop for Underway<T> {
    fn drop(&mut self) {
        if let Some((call, turn)) = self.0.take()
            && EventLoop::try_current().is_some()
        {
            spawn(async move { drop((call.await, turn)) }).named("cancelled open").detach();
        }
    }
}
