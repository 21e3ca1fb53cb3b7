//! What files and the standard streams share: a descriptor that stays blocking, and the threads
//! that wait for it.

use std::cell::Cell;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use crate::error::Context;
use crate::sync::channel;
use crate::{EventLoop, Exception, ThreadPool, exception};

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

/// The loop's pool for files. It is not `spawn_blocking`'s, so that no accepted write queues
/// behind a program's own stuck calls.
pub(super) fn pool() -> ThreadPool {
    EventLoop::current().local::<FilePool>().0.clone()
}

/// Tells the exception handler of a loss that no caller is left to see.
pub(super) fn report(error: &io::Error) {
    exception::report(Exception::new("finishing a write", error));
}

/// The error of a write that shutdown gave up on.
pub(super) fn abandoned() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, "not finished within the loop's close limit")
}

/// Starts `change` on a thread now, and sees it through whatever becomes of the caller. `failure`
/// opens any error's message.
pub(super) fn to_completion(
    failure: String,
    change: impl FnOnce() -> io::Result<()> + Send + 'static,
) -> impl Future<Output = io::Result<()>> {
    /// Reports an error when the last of the caller and the cleanup task has gone without it.
    struct Outcome(Option<io::Result<()>>, String);

    impl Outcome {
        fn take(&mut self) -> io::Result<()> {
            let result = self.0.replace(Ok(())).unwrap_or_else(|| Err(abandoned()));
            result.context(|| std::mem::take(&mut self.1))
        }
    }

    impl Drop for Outcome {
        fn drop(&mut self) {
            self.take().unwrap_or_else(|error| report(&error));
        }
    }

    let (call, mut outcome) = (pool().run(change), Outcome(None, failure));
    let (sender, receiver) = channel(1);
    EventLoop::current().spawn_cleanup(async move {
        outcome.0 = Some(call.await);
        drop(sender.try_send(outcome));
    });
    async move { receiver.recv().await.ok_or_else(abandoned)?.take() }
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
