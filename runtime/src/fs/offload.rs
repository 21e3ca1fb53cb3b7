//! What files and the standard streams share: a descriptor that stays blocking, and the threads
//! that wait for it.

use std::cell::Cell;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use crate::{BlockingCall, EventLoop, ThreadPool};

/// Few enough that whole-file calls, each with a descriptor open, stay within a common limit.
const MAX_THREADS: usize = 64;

/// The most that goes to or from a thread at a time, and that is copied on the loop in one go.
pub(super) const CHUNK: usize = 1 << 20;

struct FilePool(ThreadPool);

impl Default for FilePool {
    fn default() -> Self {
        Self(ThreadPool::new(MAX_THREADS))
    }
}

/// While it lives the pool may have as many threads again, so that a write which shutdown must
/// finish gets one even if all the others are stuck on named pipes.
pub(super) struct Reserve(ThreadPool);

impl Reserve {
    pub(super) fn of(event_loop: &EventLoop) -> Self {
        let pool = event_loop.local::<FilePool>().0.clone();
        pool.set_max_threads(2 * MAX_THREADS);
        Self(pool)
    }
}

impl Drop for Reserve {
    fn drop(&mut self) {
        self.0.set_max_threads(MAX_THREADS);
    }
}

/// Queues `call` in the loop's pool for files. That is not `spawn_blocking`'s, so that no accepted
/// write queues behind a program's own stuck calls.
pub(super) fn start<T: Send + 'static>(
    call: impl FnOnce() -> T + Send + 'static,
) -> io::Result<BlockingCall<T>> {
    EventLoop::current().local::<FilePool>().0.try_run(call)
}

/// Starts `call` now. Its error and the failure to get it a thread come out alike.
pub(super) fn on_thread<T: Send + 'static>(
    call: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> impl Future<Output = io::Result<T>> {
    let started = start(call);
    async { started?.await }
}

/// A descriptor that threads can share, and what errors call it.
#[derive(Clone)]
pub(crate) struct Source {
    pub(super) name: Arc<str>,
    descriptor: Arc<dyn AsFd + Send + Sync>,
}

impl Source {
    pub(crate) fn new(name: &str, descriptor: Arc<impl AsFd + Send + Sync + 'static>) -> Self {
        Self { name: name.into(), descriptor }
    }

    pub(super) fn cannot(&self, verb: &str) -> String {
        format!("cannot {verb} {}", self.name)
    }
}

impl AsFd for Source {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

/// Saves the trip to a thread where the system can read or write with a promise not to wait.
#[derive(Default)]
pub(super) struct Shortcut {
    is_open: Cell<Option<bool>>,
}

impl Shortcut {
    /// How many bytes `call` moved, if any. Errors and the end of input are left for the ordinary
    /// call to find: Linux 5.9 and 5.10 report a false end to a read that must not wait.
    pub(super) fn attempt(&self, call: impl FnOnce() -> io::Result<usize>) -> Option<usize> {
        let is_open = self.is_open.get().unwrap_or_else(|| !EventLoop::current().is_portable());
        let result = is_open.then(call);
        let is_refused = matches!(&result, Some(Err(e)) if e.kind() != io::ErrorKind::WouldBlock);
        self.is_open.set(Some(is_open && !is_refused));
        result?.ok().filter(|&count| count > 0)
    }
}
