//! Starting, stopping and closing a loop, and the order in which it lets go of things.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe, Location};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use super::{CURRENT, EventLoop, LoopClosed};
use crate::scheduler::Kind;
use crate::timers::clock;
use crate::{budget, current, exception};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Idle,
    /// In `run_forever` or `run_once`.
    Turning,
    BlockingOn,
    WindingDown,
    Closed,
}

/// Runs `future` to its end on a new [`EventLoop`], and closes the loop.
///
/// Tasks that remain are dropped, killed children are reaped, and buffered bytes are delivered
/// before it returns. `SELIO_SELECTOR=epoll|poll|select|…` picks the back end.
///
/// ```
/// let answer = runtime::block_on(async { runtime::spawn(async { 6 * 7 }).await });
/// assert_eq!(answer, 42);
/// ```
///
/// # Panics
/// If `future` does, if a loop is running on this thread already, or if [`EventLoop::new`] fails.
#[track_caller]
pub fn block_on<F: Future>(future: F) -> F::Output {
    match EventLoop::new() {
        Ok(event_loop) => event_loop.block_on_boxed(Box::pin(future)),
        Err(error) => panic!("{error}"),
    }
}

impl EventLoop {
    /// Runs the loop until `future` ends, and then winds it down: every task and callback that
    /// remains is dropped, and [cleanup tasks](Self::spawn_cleanup) get their time. The loop can
    /// be used again afterwards.
    ///
    /// # Panics
    /// If `future` does, if a loop is running on this thread already, or if this one is closed.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        self.block_on_boxed(Box::pin(future))
    }

    #[track_caller]
    fn block_on_boxed<T>(&self, future: Pin<Box<impl Future<Output = T>>>) -> T {
        let (location, outcome) = (Location::caller(), Cell::new(None));
        self.run(Phase::BlockingOn, || {
            // Awaited in a block, so that it is dropped the moment it ends or panics.
            let mut future = pin!(async { outcome.set(Some(Ok(future.await))) });
            self.turn_until(location, &mut |cx| {
                let step = panic::catch_unwind(AssertUnwindSafe(|| future.as_mut().poll(cx)));
                step.map_err(|payload| outcome.set(Some(Err(payload)))).unwrap_or(Poll::Ready(()))
            });
            self.wind_down();
        });
        let outcome = outcome.take().expect("the loop turns until the future has ended");
        outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    fn turn_until(
        &self,
        location: &'static Location<'static>,
        main: &mut dyn FnMut(&mut Context<'_>) -> Poll<()>,
    ) {
        let core = &self.core;
        core.scheduler.start_main(location);
        core.stopping.set(false);
        while !core.stopping.get() {
            core.run_once(&mut |cx| main(cx).map(|()| core.stopping.set(true)));
        }
    }

    /// Runs the loop until [`stop`](Self::stop) is called. What is left to do stays for next time.
    ///
    /// # Panics
    /// If a loop is running on this thread already, or this one is closed.
    #[track_caller]
    pub fn run_forever(&self) {
        self.run(Phase::Turning, || {
            self.core.run_once(&mut no_main);
            while !self.core.stopping.get() {
                self.core.run_once(&mut no_main);
            }
        });
    }

    /// Runs one tick: waits until there is something to do, and does it. After
    /// [`stop`](Self::stop), it does not wait.
    ///
    /// # Panics
    /// If a loop is running on this thread already, or this one is closed.
    #[track_caller]
    pub fn run_once(&self) {
        self.run(Phase::Turning, || self.core.run_once(&mut no_main));
    }

    /// Makes [`run_forever`](Self::run_forever) return at the end of this tick. If the loop is not
    /// running, its next run is one tick that does not wait.
    ///
    /// # Panics
    /// Under [`block_on`](Self::block_on), which ends only when its future does.
    #[track_caller]
    pub fn stop(&self) {
        match self.core.phase.get() {
            Phase::Idle | Phase::Turning => self.core.stopping.set(true),
            Phase::BlockingOn => panic!("`stop` ends `run_forever`; to end `block_on`, return"),
            Phase::WindingDown | Phase::Closed => {}
        }
    }

    /// Whether the loop is running.
    pub fn is_running(&self) -> bool {
        !matches!(self.core.phase.get(), Phase::Idle | Phase::Closed)
    }

    /// Whether the handle that owned the loop has been dropped, and the loop has closed.
    pub fn is_closed(&self) -> bool {
        self.core.phase.get() == Phase::Closed
    }

    #[track_caller]
    fn run(&self, phase: Phase, body: impl FnOnce()) {
        assert!(
            Self::try_current().is_none(),
            "an event loop is running on this thread already: `.await` the future instead, \
             or run the other loop in `spawn_blocking`"
        );
        assert!(!self.is_closed(), "{LoopClosed}");
        self.as_current(phase, body);
        if self.core.abandoned.get() {
            self.close();
        }
    }

    fn as_current(&self, phase: Phase, body: impl FnOnce()) {
        let core = &self.core;
        let _entered = (
            current::enter(&CURRENT, core),
            core.scheduler.enter(),
            core.timers.enter(),
            core.reactor.enter(),
            core.reporter.enter(),
        );
        core.phase.set(phase);
        budget::keeping(body);
        core.phase.set(Phase::Idle);
        core.stopping.set(false);
    }

    // ANCHOR: wind_down
    /// Drops all ordinary work, then runs the cleanup that this caused. Either can start more of
    /// the other, so it goes round until nothing is left.
    fn wind_down(&self) {
        let core = &self.core;
        core.phase.set(Phase::WindingDown);
        core.stopping.set(false);
        let (_real_time, time) = (self.hold_clock(), &core.timers.clock);
        let deadline = time.after(clock::span(self.close_limit()));
        let _alarm = core.timers.arm(deadline, Waker::noop().clone());
        let has_cleanup =
            || Rc::strong_count(&core.scheduler.cleanups) > 1 || core.has_end_of_tick();
        loop {
            self.cancel_all(&[Kind::Task, Kind::Callback]);
            if !has_cleanup() {
                return;
            }
            // Cleanup gets one tick even under a limit of zero.
            core.run_once(&mut no_main);
            while has_cleanup() && time.now() < deadline {
                core.run_once(&mut no_main);
            }
            if time.now() >= deadline {
                return self.abandon_cleanup();
            }
        }
    }
    // ANCHOR_END: wind_down

    fn abandon_cleanup(&self) {
        loop {
            self.cancel_all(&[Kind::Task, Kind::Callback, Kind::Cleanup]);
            let hooks = self.core.end_of_tick.take();
            if hooks.is_empty() {
                return;
            }
            exception::contain("an end-of-tick callback's destructor", || drop(hooks));
        }
    }

    fn cancel_all(&self, kinds: &[Kind]) {
        let scheduler = &self.core.scheduler;
        // A destructor may start something new.
        while let jobs = scheduler.jobs(kinds)
            && !jobs.is_empty()
        {
            self.unwatch_all();
            jobs.into_iter().for_each(|job| job.cancel());
        }
    }

    fn close(&self) {
        let core = &self.core;
        self.as_current(Phase::WindingDown, || {
            core.scheduler.read_inbox();
            self.wind_down();
            let next_local = || core.locals.borrow_mut().pop();
            while let Some(local) = next_local() {
                self.let_go("a loop-local value's destructor", || drop(local));
            }
            self.let_go("the exception handler", || core.reporter.set_handler(None));
            // Last, because cleanup may wait for another thread.
            self.let_go("a remote callback's destructor", || core.scheduler.inbox.close());
        });
        core.phase.set(Phase::Closed);
    }

    /// Runs a destructor, and the cleanup that it starts.
    fn let_go(&self, who: &str, destructor: impl FnOnce()) {
        exception::contain(who, destructor);
        self.wind_down();
    }

    #[cold]
    fn abandon(&self) {
        self.core.abandoned.set(true);
        if !self.is_running() {
            self.close();
        }
    }
}

fn no_main(_: &mut Context<'_>) -> Poll<()> {
    Poll::Ready(())
}

impl Drop for EventLoop {
    #[inline]
    fn drop(&mut self) {
        if self.is_owner {
            self.abandon();
        }
    }
}
