//! A task's one allocation, with its future and its result. The scheduler and the
//! [`Task`](super::Task) share it, and once it is empty a later task may move in.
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

use super::nesting::nested;
use crate::exception::{self, Exception};
use crate::scheduler::{Address, Job, JobExt, Kind, LoopId, Origin, Scheduler, Turn};

/// Finds the failure, if any, in the output of a detached task.
pub(super) type Check<T> = fn(T, &Origin) -> Option<Exception>;

/// A task as its handle sees it.
pub(super) trait Join<T> {
    /// Resumes the task's panic, if it ended in one.
    fn poll_join(&self, cx: &mut Context<'_>) -> Poll<T>;
    fn is_finished(&self) -> bool;
    fn detach(&self, check: Check<T>);
    fn abandon(self: Rc<Self>);
    fn set_name(&self, name: Cow<'static, str>);
}

// ANCHOR: cell
pub(super) struct TaskCell<F: Future> {
    /// Borrowed while the task runs, and `None` once it has ended.
    future: RefCell<Option<F>>,
    state: Cell<State<F::Output>>,
    /// `None` once it has ended or been cancelled.
    kind: Cell<Option<Kind>>,
    home: LoopId,
    address: Cell<Address>,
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

impl<F: Future + 'static> TaskCell<F> {
    /// Puts `future` in a cell, and the cell at the back of the queue.
    #[inline]
    pub(super) fn start(
        scheduler: &Scheduler,
        kind: Kind,
        future: F,
        location: &'static Location<'static>,
    ) -> Rc<Self> {
        scheduler.start(|shell| {
            let allocate = || Self::allocate(scheduler.id, location);
            let cell = shell.and_then(Self::vacant).unwrap_or_else(allocate);
            cell.kind.set(Some(kind));
            cell.address.set(Address::NOWHERE);
            cell.location.set(location);
            cell.name.set(None);
            *cell.future.borrow_mut() = Some(future);
            cell
        })
    }

    /// The cell of a finished task, if it is of this type and its handle has gone. Tasks mostly
    /// come in runs of one type, and moving in costs less than allocating.
    #[inline]
    fn vacant(shell: Rc<dyn Job>) -> Option<Rc<Self>> {
        (shell as Rc<dyn Any>).downcast().ok().filter(|cell| Rc::strong_count(cell) == 1)
    }

    fn allocate(home: LoopId, location: &'static Location<'static>) -> Rc<Self> {
        Rc::new(Self {
            future: RefCell::new(None),
            state: Cell::default(),
            kind: Cell::new(None),
            home,
            address: Cell::new(Address::NOWHERE),
            location: Cell::new(location),
            name: Cell::new(None),
        })
    }

    // ANCHOR: poll
    #[inline]
    fn poll(&self, cx: &mut Context<'_>) -> Poll<()> {
        let mut place = self.future.borrow_mut();
        let Some(future) = &mut *place else { return Poll::Ready(()) };
        // SAFETY: the future stays where it is until it is dropped, as the head of this file says.
        let future = unsafe { Pin::new_unchecked(future) };
        let end = match panic::catch_unwind(AssertUnwindSafe(|| future.poll(cx))) {
            Ok(Poll::Ready(output)) => State::Returned(output),
            Ok(Poll::Pending) if self.kind.get().is_some() => return Poll::Pending,
            Ok(Poll::Pending) => State::Empty, // It has cancelled itself.
            Err(payload) => State::Panicked(payload),
        };
        self.finish(place, end);
        Poll::Ready(())
    }
    // ANCHOR_END: poll

    /// Drops the future, leaves `end` as the result, and tells whoever is to get it.
    #[inline(always)]
    fn finish(&self, mut future: RefMut<'_, Option<F>>, end: State<F::Output>) {
        self.kind.set(None);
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
                let failure = self.contain(|| check(output, &self.origin())).flatten();
                failure.into_iter().for_each(exception::report);
            }
            State::Panicked(payload) => self.report_panic(payload),
            _ => {}
        }
    }

    #[inline(never)]
    fn wait_or_panic(&self, state: State<F::Output>, cx: &mut Context<'_>) {
        let waker = match state {
            State::Panicked(payload) => panic::resume_unwind(payload),
            State::Awaited(known) if known.will_wake(cx.waker()) => known,
            _ => cx.waker().clone(),
        };
        match self.future.try_borrow().as_deref() {
            Ok(Some(_)) if Scheduler::current().is_some_and(|here| here.id != self.home) => {
                panic!("{} belongs to another event loop, which is not running", self.origin())
            }
            Ok(Some(_)) => self.state.set(State::Awaited(waker)),
            Ok(None) => panic!("{} was cancelled when its loop ended", self.origin()),
            Err(_) => panic!("{} awaits itself", self.origin()),
        }
    }
}

impl<F: Future + 'static> Job for TaskCell<F> {
    fn run(&self, loan: Address) -> (Turn, Address) {
        let address = Address::settle(&self.address, loan);
        (address.take_turn(|cx| self.poll(cx)), address)
    }

    fn cancel(&self) {
        self.kind.set(None);
        match self.future.try_borrow_mut() {
            Ok(future) if future.is_some() => {
                self.finish(future, State::Empty);
                self.address.get().wake();
            }
            _ => {}
        }
    }

    fn kind(&self) -> Option<Kind> {
        self.kind.get()
    }

    fn origin(&self) -> Origin {
        let name = self.name.take();
        self.name.set(name.clone());
        Origin { noun: "task", name: name.as_deref().cloned(), location: self.location.get() }
    }
}

impl<F: Future + 'static> Join<F::Output> for TaskCell<F> {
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
