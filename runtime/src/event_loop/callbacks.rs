//! `call_soon`, `call_later` and `call_at`. A callback is a detached task that never waits once it
//! has begun, in the same queue as the others.

use std::fmt;
use std::future::poll_fn;
use std::panic::Location;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::EventLoop;
use crate::scheduler::{Job, JobCell, Join, Kind, Scheduler};
use crate::timers::LocalTimer;
use crate::timers::clock::{self, Nanos};

/// A scheduled callback. Dropping the handle cancels nothing.
#[derive(Clone)]
pub struct Handle(Rc<dyn Job>);

impl Handle {
    /// Drops the callback, unless it has run already.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    pub(super) fn new(cell: Rc<JobCell<impl Future<Output = ()> + 'static>>) -> Self {
        cell.detach(|(), _| None);
        Self(cell)
    }

    pub(super) fn soon(
        scheduler: &Scheduler,
        location: &'static Location<'static>,
        callback: impl FnOnce() + 'static,
    ) -> Self {
        Self::new(JobCell::start(scheduler, Kind::Callback, location, async { callback() }))
    }

    pub(super) fn is_running(&self) -> bool {
        self.0.is_running()
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&format_args!("{}", self.0.origin())).finish()
    }
}

impl EventLoop {
    /// Has the loop call `callback`, after everything that is queued already.
    ///
    /// # Panics
    /// If the loop is closed. So do [`call_later`](Self::call_later) and [`call_at`](Self::call_at).
    #[track_caller]
    pub fn call_soon(&self, callback: impl FnOnce() + 'static) -> Handle {
        self.call_soon_from(Location::caller(), callback)
    }

    /// The same on behalf of the code at `location`, which reports then name.
    #[track_caller]
    pub(crate) fn call_soon_from(
        &self,
        location: &'static Location<'static>,
        callback: impl FnOnce() + 'static,
    ) -> Handle {
        Handle::soon(self.open_scheduler(), location, callback)
    }

    /// Has the loop call `callback` once `delay` has passed, counted as for
    /// [`sleep`](crate::time::sleep()).
    #[track_caller]
    pub fn call_later(&self, delay: Duration, callback: impl FnOnce() + 'static) -> Handle {
        self.call_when(self.core.timers.clock.after(clock::span(delay)), callback)
    }

    /// Has the loop call `callback` at `deadline`. Those with one deadline run in the order given.
    #[track_caller]
    pub fn call_at(&self, deadline: Instant, callback: impl FnOnce() + 'static) -> Handle {
        self.call_when(clock::from_instant(deadline), callback)
    }

    /// The time on this loop's clock.
    pub fn time(&self) -> Instant {
        clock::to_instant(self.core.timers.clock.now())
    }

    #[track_caller]
    fn call_when(&self, deadline: Nanos, callback: impl FnOnce() + 'static) -> Handle {
        Handle::new(JobCell::start_asleep(self.open_scheduler(), Location::caller(), |alarm| {
            let timer = LocalTimer::arm(&self.core.timers, deadline, alarm);
            async move {
                poll_fn(|cx| timer.poll(cx.waker())).await;
                callback();
            }
        }))
    }
}
