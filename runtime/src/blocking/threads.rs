//! The threads behind a pool, and their queue. Nothing here knows about the loop.
//!
//! While a job is queued and the limit allows, one thread is *searching*: on its way to the queue.
//! When it takes a job and leaves others behind, it calls up the next. So jobs that block all get
//! a thread, and a burst of short ones does not pay for a wake-up each.

use std::collections::VecDeque;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::Waker;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::burst::shrink_if_sparse;
use crate::linger::linger;

pub(super) trait Job: Send + Sync {
    /// Does the work, and returns whom to wake.
    fn run(&self) -> Option<Waker>;
}

pub(super) struct Threads {
    state: Mutex<State>,
    /// Whether the queue holds anything: a hint that the lingering thread reads without the lock.
    has_jobs: AtomicBool,
}

struct State {
    /// A job that cannot be upgraded has been cancelled.
    queue: VecDeque<Weak<dyn Job>>,
    /// The latest sleeper is woken first, so that the spare ones reach their timeout.
    sleepers: Vec<Thread>,
    searching: bool,
    count: usize,
    max: usize,
    idle_timeout: Duration,
}

/// No code that can panic leaves these locks' contents half changed.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

type Locked<'a> = MutexGuard<'a, State>;

impl Threads {
    pub(super) fn new(idle_timeout: Duration) -> Arc<Self> {
        let (queue, sleepers) = Default::default();
        let state = State { queue, sleepers, searching: false, count: 0, max: 1, idle_timeout };
        Arc::new(Self { state: Mutex::new(state), has_jobs: AtomicBool::new(false) })
    }

    pub(super) fn count(&self) -> usize {
        lock(&self.state).count
    }

    pub(super) fn set_max(self: &Arc<Self>, max: usize) {
        let mut state = lock(&self.state);
        state.max = max;
        // Jobs are queued only while some thread lives, and that one gets to them if no more start.
        let _ = self.call_up(state);
    }

    pub(super) fn set_idle_timeout(&self, timeout: Duration) {
        let mut state = lock(&self.state);
        state.idle_timeout = timeout;
        state.sleepers.iter().for_each(Thread::unpark);
    }

    /// Queues `job`. Fails if there is no thread to run it and none can be started.
    pub(super) fn submit(self: &Arc<Self>, job: Weak<dyn Job>) -> io::Result<()> {
        let mut state = lock(&self.state);
        let queue = &mut state.queue;
        if queue.len() == queue.capacity() {
            // Behind stuck threads, cancelled jobs would otherwise pile up.
            queue.retain(|job| job.strong_count() > 0);
            queue.reserve(queue.len());
        }
        queue.push_back(job);
        self.has_jobs.store(true, Ordering::Relaxed);
        self.call_up(state)
    }

    /// Sets a thread searching if one is needed: a sleeper, or else a new one.
    fn call_up(self: &Arc<Self>, mut state: Locked<'_>) -> io::Result<()> {
        if state.searching || state.queue.is_empty() {
            return Ok(());
        }
        if let Some(sleeper) = state.sleepers.pop() {
            state.searching = true;
            drop(state);
            sleeper.unpark();
        } else if state.count < state.max {
            state.searching = true;
            state.count += 1;
            drop(state);
            let threads = self.clone();
            let builder = thread::Builder::new().name("selio-blocking".into());
            if let Err(error) = builder.spawn(move || threads.work()) {
                let mut state = lock(&self.state);
                state.searching = false;
                state.count -= 1;
                if state.count == 0 {
                    return Err(error);
                } else if !state.sleepers.is_empty() {
                    return self.call_up(state);
                }
            }
        }
        Ok(())
    }

    /// The life of one thread, which starts out searching.
    fn work(self: Arc<Self>) {
        let mut state = lock(&self.state);
        state.searching = false;
        let mut has_lingered = false;
        while state.count <= state.max {
            if let Some(job) = state.queue.pop_front() {
                shrink_if_sparse(&mut state.queue);
                self.has_jobs.store(!state.queue.is_empty(), Ordering::Relaxed);
                // If no other thread can be started, this one comes back for the rest.
                let _ = self.call_up(state);
                run(&job);
                state = lock(&self.state);
                has_lingered = false;
            } else if !has_lingered && !state.searching {
                state = self.linger(state);
                has_lingered = true;
            } else {
                let was_called;
                (state, was_called) = self.sleep(state);
                if !was_called && state.queue.is_empty() {
                    break;
                }
            }
        }
        state.count -= 1;
        // Over a lowered limit, this thread may have been the searcher.
        let _ = self.call_up(state);
    }

    /// Calls tend to come one after another, so one thread watches for the next before it sleeps.
    fn linger<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        state.searching = true;
        drop(state);
        linger(|| self.has_jobs.load(Ordering::Relaxed));
        let mut state = lock(&self.state);
        state.searching = false;
        state
    }

    /// Sleeps until this thread is called up, which it returns, or has been idle too long.
    fn sleep<'a>(&'a self, mut state: Locked<'a>) -> (Locked<'a>, bool) {
        let (me, start) = (thread::current(), Instant::now());
        state.sleepers.push(me.clone());
        while let Some(index) = state.sleepers.iter().rposition(|other| other.id() == me.id()) {
            let left = state.idle_timeout.saturating_sub(start.elapsed());
            if left.is_zero() {
                state.sleepers.remove(index);
                return (state, false);
            }
            drop(state);
            thread::park_timeout(left);
            state = lock(&self.state);
        }
        state.searching = false;
        (state, true)
    }
}

fn run(job: &Weak<dyn Job>) {
    // A job catches its function's panic. This catches one from dropping a result that nobody
    // wants, which the panic hook has printed.
    let _ = panic::catch_unwind(AssertUnwindSafe(|| {
        if let Some(waker) = job.upgrade().and_then(|job| job.run()) {
            waker.wake();
        }
    }));
}
