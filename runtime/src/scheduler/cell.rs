//! A job's one allocation, with its future and its result. Its slot and its handle share it, and
//! once it is empty a later job may move in.
//!
//! The future is pinned there. A cell is only ever made inside an `Rc`, and a future only ever
//! leaves it by being assigned over, which drops it in place.
#![allow(unsafe_code)]

use std::any::Any;
use std::borrow::Cow;
use std::cell::{Cell, RefCell, RefMut};
use std::panic::{self, AssertUnwindSafe, Location};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use super::Scheduler;
use super::address::Address;
use super::job::{Check, Job, Join, Kind, Origin};
use super::nesting::nested;
use crate::exception::{self, Exception};

// ANCHOR: cell
pub(crate) struct JobCell<F: Future> {
    /// Borrowed while the job runs, and `None` once it has ended.
    future: RefCell<Option<F>>,
    state: Cell<State<F::Output>>,
    /// It has ended or been cancelled.
    is_over: Cell<bool>,
    kind: Cell<Kind>,
    address: Address,
    location: Cell<&'static Location<'static>>,
    name: Cell<Option<Rc<Cow<'static, str>>>>,
}

/// Before the end, who is to get the result. After it, the result.
#[derive(Default)]
enum State<T> {
    #[default]
    Empty,
    Awaited(Waker),
    Detached(Check<T>),
    Returned(T),
    Panicked(Box<dyn Any + Send>),
}
// ANCHOR_END: cell

impl<F: Future + 'static> JobCell<F> {
    /// Puts `future` in a cell, and the cell at the back of the queue.
    #[inline]
    pub(crate) fn start(
        scheduler: &Scheduler,
        kind: Kind,
        location: &'static Location<'static>,
        future: F,
    ) -> Rc<Self> {
        let cell = Self::empty(scheduler, kind, location);
        *cell.future.borrow_mut() = Some(future);
        scheduler.slots.borrow_mut().enqueue(cell.address.bell().index());
        cell
    }

    /// Starts a callback whose first turn comes when its alarm is woken, and no sooner. `make` is
    /// given that alarm.
    pub(crate) fn start_asleep(
        scheduler: &Scheduler,
        location: &'static Location<'static>,
        make: impl FnOnce(Waker) -> F,
    ) -> Rc<Self> {
        let cell = Self::empty(scheduler, Kind::Callback, location);
        scheduler.slots.borrow_mut().put_sound_asleep(cell.address.bell().index());
        let future = make(cell.alarm());
        *cell.future.borrow_mut() = Some(future);
        cell
    }

    pub(crate) fn alarm(&self) -> Waker {
        self.address.alarm().waker()
    }

    /// A cell with a slot and no future: a finished job's, or else a new one.
    #[inline(always)]
    fn empty(scheduler: &Scheduler, kind: Kind, location: &'static Location<'static>) -> Rc<Self> {
        let mut slots = scheduler.slots.borrow_mut();
        let Some(cell) = slots.take_shell::<Self>() else {
            return slots.insert(|index| Self {
                future: RefCell::new(None),
                state: Cell::default(),
                is_over: Cell::new(false),
                kind: Cell::new(kind),
                address: Address::new(scheduler.id, index),
                location: Cell::new(location),
                name: Cell::new(None),
            });
        };
        cell.is_over.set(false);
        cell.kind.set(kind);
        cell.location.set(location);
        cell.name.set(None);
        cell
    }

    /// Drops the future, leaves `end` as the result, and tells whoever is to get it.
    #[inline(always)]
    fn finish(&self, mut future: RefMut<'_, Option<F>>, end: State<F::Output>) {
        self.is_over.set(true);
        // The assignment completes even if the future's destructor panics.
        self.contain(move || *future = None);
        match self.state.replace(end) {
            State::Empty => {}
            recipient => self.tell(recipient),
        }
    }

    #[inline(never)]
    fn tell(&self, recipient: State<F::Output>) {
        match recipient {
            State::Awaited(waker) => _ = self.contain(|| waker.wake()),
            State::Detached(check) => self.settle(check),
            _ => {}
        }
    }

    /// Disposes of a result that nobody will await, and reports the failure in it.
    fn settle(&self, check: Check<F::Output>) {
        match self.state.take() {
            State::Returned(output) => {
                let failure = self.contain(|| check(output, self)).flatten();
                failure.into_iter().for_each(exception::report);
            }
            State::Panicked(payload) => self.report_panic(payload),
            _ => {}
        }
    }

    /// Runs user code. `None` if it panicked.
    #[inline]
    fn contain<R>(&self, code: impl FnOnce() -> R) -> Option<R> {
        panic::catch_unwind(AssertUnwindSafe(code)).map_err(|cause| self.report_panic(cause)).ok()
    }

    #[cold]
    fn report_panic(&self, payload: Box<dyn Any + Send>) {
        let origin = self.origin();
        exception::report(Exception::from_panic(&origin, payload).at(origin.location));
    }

    #[inline(never)]
    fn wait_or_panic(&self, state: State<F::Output>, cx: &mut Context<'_>) {
        let waker = match state {
            State::Panicked(payload) => panic::resume_unwind(payload),
            State::Awaited(known) if known.will_wake(cx.waker()) => known,
            _ => cx.waker().clone(),
        };
        match self.future.try_borrow().as_deref() {
            Ok(Some(_))
                if Scheduler::current().is_some_and(|here| here.id != self.address.home()) =>
            {
                panic!("{} belongs to another event loop, which is not running", self.origin())
            }
            Ok(Some(_)) => self.state.set(State::Awaited(waker)),
            Ok(None) => panic!("{} was cancelled when its loop ended", self.origin()),
            Err(_) => panic!("{} awaits itself", self.origin()),
        }
    }
}

impl<F: Future + 'static> Job for JobCell<F> {
    // ANCHOR: poll
    fn poll(&self, cx: &mut Context<'_>) -> Poll<()> {
        // A cancelled future is gone, or else it is its own destructor that turns the loop.
        let Ok(mut place) = self.future.try_borrow_mut() else { return Poll::Ready(()) };
        let Some(future) = &mut *place else { return Poll::Ready(()) };
        // SAFETY: the future stays where it is until it is dropped, as the head of this file says.
        let future = unsafe { Pin::new_unchecked(future) };
        let end = match panic::catch_unwind(AssertUnwindSafe(|| future.poll(cx))) {
            Ok(Poll::Ready(output)) => State::Returned(output),
            Ok(Poll::Pending) if !self.is_over.get() => return Poll::Pending,
            Ok(Poll::Pending) => State::Empty, // It has cancelled itself.
            Err(payload) => State::Panicked(payload),
        };
        self.finish(place, end);
        Poll::Ready(())
    }
    // ANCHOR_END: poll

    fn cancel(&self) {
        self.is_over.set(true);
        match self.future.try_borrow_mut() {
            Ok(future) if future.is_some() => {
                self.finish(future, State::Empty);
                self.address.alarm().wake();
            }
            _ => {}
        }
    }

    fn kind(&self) -> Option<Kind> {
        (!self.is_over.get()).then(|| self.kind.get())
    }

    fn is_running(&self) -> bool {
        self.future.try_borrow().is_err()
    }

    fn origin(&self) -> Origin {
        let name = self.name.take();
        self.name.set(name.clone());
        let noun = if self.kind.get() == Kind::Callback { "callback" } else { "task" };
        Origin { noun, name: name.as_deref().cloned(), location: self.location.get() }
    }
}

impl<F: Future + 'static> Join<F::Output> for JobCell<F> {
    fn poll_join(&self, cx: &mut Context<'_>) -> Poll<F::Output> {
        match self.state.take() {
            State::Returned(output) => return Poll::Ready(output),
            state => self.wait_or_panic(state, cx),
        }
        Poll::Pending
    }

    fn is_finished(&self) -> bool {
        self.future.try_borrow().is_ok_and(|future| future.is_none())
    }

    fn detach(&self, check: Check<F::Output>) {
        if self.is_finished() { self.settle(check) } else { self.state.set(State::Detached(check)) }
    }

    fn abandon(self: Rc<Self>) {
        nested(move || {
            self.detach(|_, _| None);
            self.cancel();
        });
    }

    fn set_name(&self, name: Cow<'static, str>) {
        self.name.set(Some(Rc::new(name)));
    }
}
