//! Blocking calls, run on threads so that the loop goes on meanwhile.

mod call;
mod threads;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

pub use call::BlockingCall;

use crate::error::Context;
use crate::{EventLoop, Task, spawn};
use threads::Threads;

const DEFAULT_MAX_THREADS: usize = 512;
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(10);

/// Runs `function` on a thread of the loop's [`ThreadPool`], starting now: asyncio's `to_thread`.
///
/// The result is a [`Task`] like any other: a panic resumes in whoever awaits it, and dropping it
/// cancels the call unless that has begun. A call that has begun runs to its end, but nothing
/// waits for it, not even the end of `block_on`.
///
/// ```
/// runtime::block_on(async {
///     let sum = runtime::spawn_blocking(|| (1..=100).sum::<u32>()).await;
///     assert_eq!(sum, 5050);
/// });
/// ```
///
/// # Panics
///
/// If no loop is running, or if the pool has no thread and the system refuses to start one.
#[track_caller]
pub fn spawn_blocking<T: Send + 'static>(function: impl FnOnce() -> T + Send + 'static) -> Task<T> {
    spawn(ThreadPool::current().run(function))
}

/// A bounded set of threads for blocking calls, which begin in the order they were made.
///
/// Threads start only when a call needs one, and end when they have been idle for ten seconds or
/// the pool's last handle is gone. Each loop has a pool of up to 512 for [`spawn_blocking`]; make
/// another to give one kind of work a limit of its own.
#[derive(Clone)]
pub struct ThreadPool(Rc<Owner>);

/// Ends the idle threads when the last handle goes.
struct Owner(Arc<Threads>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.set_idle_timeout(Duration::ZERO);
    }
}

struct LoopPool(ThreadPool);

impl Default for LoopPool {
    fn default() -> Self {
        Self(ThreadPool::new(DEFAULT_MAX_THREADS))
    }
}

impl ThreadPool {
    /// Makes a pool that runs up to `max_threads` calls at once.
    ///
    /// # Panics
    ///
    /// If `max_threads` is zero.
    #[track_caller]
    pub fn new(max_threads: usize) -> Self {
        let pool = Self(Rc::new(Owner(Threads::new(DEFAULT_IDLE_TIMEOUT))));
        pool.set_max_threads(max_threads);
        pool
    }

    /// The running loop's own pool.
    ///
    /// # Panics
    ///
    /// If no loop is running.
    #[track_caller]
    pub fn current() -> Self {
        EventLoop::current().local::<LoopPool>().0.clone()
    }

    /// Queues `function` now, and returns a future of its result: asyncio's `run_in_executor`.
    ///
    /// Unlike [`spawn_blocking`] it makes no task, so a cleanup task can await it through shutdown.
    ///
    /// # Panics
    ///
    /// If the pool has no thread and the system refuses to start one.
    #[track_caller]
    pub fn run<T: Send + 'static>(
        &self,
        function: impl FnOnce() -> T + Send + 'static,
    ) -> BlockingCall<T> {
        match self.try_run(function) {
            Ok(call) => call,
            Err(error) => panic!("{error}"),
        }
    }

    /// Like [`run`](Self::run), with an error where that panics.
    pub fn try_run<T: Send + 'static>(
        &self,
        function: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<BlockingCall<T>> {
        let (call, job) = BlockingCall::new(function);
        // The system's own kind is `WouldBlock`, which callers would take for "wait and try again".
        let submitted = self.0.0.submit(job).map_err(io::Error::other);
        submitted.map(|()| call).context(|| "cannot start a thread")
    }

    /// Sets how many calls may run at once. Those that are running finish first.
    ///
    /// # Panics
    ///
    /// If `max_threads` is zero.
    #[track_caller]
    pub fn set_max_threads(&self, max_threads: usize) {
        assert!(max_threads > 0, "a thread pool needs at least one thread");
        self.0.0.set_max(max_threads);
    }

    /// Sets how long a thread waits for another call before it ends.
    pub fn set_idle_timeout(&self, timeout: Duration) {
        self.0.0.set_idle_timeout(timeout);
    }

    /// How many threads the pool has now, busy or idle.
    pub fn threads(&self) -> usize {
        self.0.0.count()
    }
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPool").field("threads", &self.threads()).finish()
    }
}
