//! `call_soon`, `call_later` and `call_at`. A callback is a job like any task, in the same queue.

use std::cell::{Cell, OnceCell};
use std::panic::Location;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use super::{Core, EventLoop};
use crate::scheduler::{Address, Job, JobExt, Kind, Origin, Scheduler, Turn};
use crate::timers::clock::{self, Nanos};

/// A scheduled callback. Dropping the handle cancels nothing.
#[derive(Clone, Debug)]
pub struct Handle(Weak<dyn Job>);

impl Handle {
    /// Drops the callback, unless it has run already.
    pub fn cancel(&self) {
        if let Some(job) = self.0.upgrade() {
            job.cancel();
        }
    }

    pub(super) fn is_running(&self, scheduler: &Scheduler) -> bool {
        scheduler.running().is_some_and(|job| self.0.ptr_eq(&Rc::downgrade(&job)))
    }
}

/// A job that calls `step` at each turn, until that returns `Ready` or panics.
pub(super) struct Callback<F> {
    location: &'static Location<'static>,
    /// Taken out during a turn.
    step: Cell<Option<F>>,
    address: Cell<Address>,
    is_over: Cell<bool>,
}

impl<F: FnMut(&mut Context<'_>) -> Poll<()> + 'static> Callback<F> {
    pub(super) fn new(location: &'static Location<'static>, step: F) -> Rc<Self> {
        let (step, address) = (Cell::new(Some(step)), Cell::new(Address::NOWHERE));
        Rc::new(Self { location, step, address, is_over: Cell::new(false) })
    }

    fn handle(self: &Rc<Self>) -> Handle {
        Handle(Rc::<Self>::downgrade(self))
    }

    /// Its first turn comes when the waker is woken.
    pub(super) fn start_asleep(self: Rc<Self>, scheduler: &Scheduler) -> (Handle, Waker) {
        self.address.set(scheduler.start_asleep(self.clone()));
        (self.handle(), self.address.get().waker())
    }

    fn finish(&self) {
        self.is_over.set(true);
        self.contain(|| self.step.set(None));
    }
}

impl<F: FnMut(&mut Context<'_>) -> Poll<()> + 'static> Job for Callback<F> {
    fn run(&self, loan: Address) -> (Turn, Address) {
        let address = Address::settle(&self.address, loan);
        let turn = address.take_turn(|cx| {
            let mut step = self.step.take();
            let progress = self.contain(|| step.as_mut().map(|step| step(cx))).flatten();
            self.step.set(step);
            if progress == Some(Poll::Pending) && !self.is_over.get() {
                return Poll::Pending;
            }
            self.finish();
            Poll::Ready(())
        });
        (turn, address)
    }

    fn cancel(&self) {
        if !self.is_over.get() {
            self.finish();
            self.address.get().wake();
        }
    }

    fn kind(&self) -> Option<Kind> {
        (!self.is_over.get()).then_some(Kind::Callback)
    }

    fn origin(&self) -> Origin {
        Origin { noun: "callback", name: None, location: self.location }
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
    ) -> Handle {
        self.scheduler.start(|_| Callback::new(location, once(callback))).handle()
    }
}

impl EventLoop {
    /// Has the loop call `callback`, after everything that is queued already.
    ///
    /// # Panics
    /// If the loop is closed. So do [`call_later`](Self::call_later) and [`call_at`](Self::call_at).
    #[track_caller]
    pub fn call_soon(&self, callback: impl FnOnce() + 'static) -> Handle {
        self.open_scheduler();
        self.call_soon_from(Location::caller(), callback)
    }

    /// The same on behalf of the code at `location`, which reports then name.
    pub(crate) fn call_soon_from(
        &self,
        location: &'static Location<'static>,
        callback: impl FnOnce() + 'static,
    ) -> Handle {
        self.core.call_soon(callback, location)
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
        let job = Callback::new(Location::caller(), move |cx| {
            ready!(timer.get().map_or(Poll::Pending, |timer| timers.poll(timer, cx.waker())));
            call(cx)
        });
        let (handle, waker) = job.start_asleep(scheduler);
        slot.get_or_init(|| self.core.timers.arm(deadline, waker));
        handle
    }
}
