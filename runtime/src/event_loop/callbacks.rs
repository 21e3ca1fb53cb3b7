//! `call_soon`, `call_later` and `call_at`. A callback is a job like any task, in the same queue.

use std::cell::{Cell, OnceCell};
use std::panic::Location;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use super::{Core, EventLoop};
use crate::scheduler::{Job, JobExt, JobId, Kind, Origin, Scheduler};
use crate::timers::clock::{self, Nanos};

/// A scheduled callback. Dropping the handle cancels nothing.
#[derive(Clone, Debug)]
pub struct Handle {
    scheduler: Weak<Scheduler>,
    id: JobId,
}

impl Handle {
    #[inline]
    fn new(scheduler: &Rc<Scheduler>, id: JobId) -> Self {
        Self { scheduler: Rc::downgrade(scheduler), id }
    }

    /// Drops the callback, unless it has run already.
    pub fn cancel(&self) {
        if let Some(scheduler) = self.scheduler.upgrade() {
            scheduler.cancel(self.id);
        }
    }
}

/// A job that calls `step` at each turn, until that returns `Ready` or panics.
pub(super) struct Callback<F> {
    noun: &'static str,
    location: &'static Location<'static>,
    step: Cell<Option<F>>,
}

impl<F: FnMut(&mut Context<'_>) -> Poll<()>> Callback<F> {
    pub(super) fn new(noun: &'static str, location: &'static Location<'static>, step: F) -> Self {
        Self { noun, location, step: Cell::new(Some(step)) }
    }
}

impl<F: FnMut(&mut Context<'_>) -> Poll<()> + 'static> Job for Callback<F> {
    fn run(self: Rc<Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut step = self.step.take();
        let progress = self.contain(|| step.as_mut().map(|step| step(cx))).flatten();
        self.step.set(step);
        progress.unwrap_or(Poll::Ready(())).map(|()| self.cancel())
    }

    fn cancel(&self) {
        self.contain(|| self.step.set(None));
    }

    fn origin(&self) -> Origin {
        Origin { noun: self.noun, name: None, location: self.location }
    }
}

/// A step that calls `callback` and is done.
fn once(callback: impl FnOnce()) -> impl FnMut(&mut Context<'_>) -> Poll<()> {
    let mut callback = Some(callback);
    move |_| {
        callback.take().into_iter().for_each(|callback| callback());
        Poll::Ready(())
    }
}

impl Core {
    pub(super) fn call_soon(
        &self,
        callback: impl FnOnce() + 'static,
        location: &'static Location<'static>,
    ) -> JobId {
        let job = Callback::new("callback", location, once(callback));
        self.scheduler.start(Rc::new(job), Kind::Callback)
    }
}

impl EventLoop {
    /// Has the loop call `callback`, after everything that is queued already.
    ///
    /// # Panics
    /// If the loop is closed. So do [`call_later`](Self::call_later) and [`call_at`](Self::call_at).
    #[track_caller]
    pub fn call_soon(&self, callback: impl FnOnce() + 'static) -> Handle {
        Handle::new(self.open_scheduler(), self.core.call_soon(callback, Location::caller()))
    }

    /// Has the loop call `callback` once `delay` has passed.
    #[track_caller]
    pub fn call_later(&self, delay: Duration, callback: impl FnOnce() + 'static) -> Handle {
        self.call_when(self.core.timers.clock.now().saturating_add(clock::span(delay)), callback)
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
        let scheduler = self.open_scheduler();
        // The timer needs the job's waker, and the job needs the timer.
        let slot = Rc::new(OnceCell::new());
        let (timers, timer, mut call) = (self.core.timers.clone(), slot.clone(), once(callback));
        let job = Callback::new("callback", Location::caller(), move |cx| {
            ready!(timer.get().map_or(Poll::Pending, |timer| timers.poll(timer, cx.waker())));
            call(cx)
        });
        let (id, waker) = scheduler.start_asleep(Rc::new(job));
        slot.get_or_init(|| self.core.timers.arm(deadline, waker));
        Handle::new(scheduler, id)
    }
}
