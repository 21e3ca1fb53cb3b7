//! A task's one allocation: its future, and later its result in the same place. The scheduler and
//! the [`Task`](super::Task) share it, and once it is empty a later task may move in.
//!
//! The future is pinned there. A cell is only ever made inside an `Rc`, and a running stage is
//! only ever left by assigning over it, which drops the future in place.
#![allow(unsafe_code)]

use std::any::Any;
use std::borrow::Cow;
use std::cell::{Cell, RefCell, RefMut};
use std::mem;
use std::panic::{self, AssertUnwindSafe, Location};
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker};
use std::thread;

use crate::exception::{self, Exception};
use crate::scheduler::{Job, JobExt, JobId, Kind, Origin, Scheduler, discard};

/// Finds the failure, if any, in the output of a detached task.
pub(super) type Check<T> = fn(T, &Origin) -> Option<Exception>;

/// A task as its handle sees it.
pub(super) trait Join<T> {
    fn poll_join(&self, cx: &mut Context<'_>) -> Poll<thread::Result<T>>;
    fn is_finished(&self) -> bool;
    fn detach(&self, check: Check<T>);
    fn abandon(self: Rc<Self>);
    fn set_name(&self, name: Cow<'static, str>);
}

// ANCHOR: cell
pub(super) struct TaskCell<F: Future> {
    /// Borrowed while the task runs.
    stage: RefCell<Stage<F>>,
    owner: Cell<Owner<F::Output>>,
    scheduler: Weak<Scheduler>,
    id: Cell<JobId>,
    location: Cell<&'static Location<'static>>,
    name: Cell<Option<Rc<Cow<'static, str>>>>,
}

enum Stage<F: Future> {
    Running(F),
    Returned(F::Output),
    Panicked(Box<dyn Any + Send>),
    /// The result has been taken, or the task cancelled.
    Empty,
}

/// Who gets the result.
enum Owner<T> {
    Handle,
    Awaiter(Waker),
    Nobody(Check<T>),
}
// ANCHOR_END: cell

impl<F: Future + 'static> TaskCell<F> {
    // ANCHOR: spawn
    /// Puts `future` in a cell, and the cell at the back of the queue.
    #[inline]
    pub(super) fn start(
        scheduler: &Rc<Scheduler>,
        kind: Kind,
        future: F,
        location: &'static Location<'static>,
    ) -> Rc<Self> {
        scheduler.start_with(kind, |place, id| {
            let cell = Self::vacant(place).unwrap_or_else(|| Self::allocate(place, scheduler, id));
            // What is replaced is `Empty`, with nothing to drop.
            mem::forget(cell.stage.replace(Stage::Running(future)));
            cell.id.set(id);
            cell.location.set(location);
            cell.name.set(None);
            cell
        })
    }
    // ANCHOR_END: spawn

    /// The cell of the finished task in `place`, if it is of this type and its handle has gone.
    /// Tasks mostly come in runs of one type, and moving in costs less than allocating.
    #[inline]
    fn vacant(place: &Option<Rc<dyn Job>>) -> Option<Rc<Self>> {
        let shell: Rc<dyn Any> = place.as_ref().filter(|job| Rc::strong_count(job) == 1)?.clone();
        shell.downcast().ok()
    }

    fn allocate(place: &mut Option<Rc<dyn Job>>, scheduler: &Rc<Scheduler>, id: JobId) -> Rc<Self> {
        *place = None;
        let cell = Rc::new(Self {
            stage: RefCell::new(Stage::Empty),
            owner: Cell::new(Owner::Handle),
            scheduler: Rc::downgrade(scheduler),
            id: Cell::new(id),
            location: Cell::new(Location::caller()),
            name: Cell::new(None),
        });
        *place = Some(cell.clone());
        cell
    }

    #[inline]
    fn take_result(&self) -> Option<thread::Result<F::Output>> {
        let mut stage = self.stage.try_borrow_mut().ok()?;
        if let Stage::Running(_) = *stage {
            return None;
        }
        match mem::replace(&mut *stage, Stage::Empty) {
            Stage::Returned(output) => Some(Ok(output)),
            Stage::Panicked(payload) => Some(Err(payload)),
            _ => None,
        }
    }

    /// Disposes of a result that nobody will await, and reports the failure in it.
    fn settle(&self, check: Check<F::Output>) {
        match self.take_result() {
            Some(Ok(output)) => {
                self.contain(|| {
                    check(output, &self.origin()).into_iter().for_each(exception::report)
                });
            }
            Some(Err(payload)) => self.report_panic(payload),
            None => {}
        }
    }

    /// Drops the future, leaves `end` in its place, and tells the owner.
    #[inline(always)]
    fn finish(&self, mut stage: RefMut<'_, Stage<F>>, end: Stage<F>) {
        // The assignment completes even if the future's destructor panics.
        self.contain(move || *stage = end);
        match self.owner.replace(Owner::Handle) {
            Owner::Handle => {}
            Owner::Awaiter(waker) => _ = self.contain(|| waker.wake()),
            Owner::Nobody(check) => self.settle(check),
        }
    }

    fn wait_for_result(&self, cx: &mut Context<'_>) {
        match self.stage.try_borrow().as_deref() {
            Ok(Stage::Running(_)) => {}
            Ok(_) => panic!("{} was cancelled when its loop ended", self.origin()),
            Err(_) => panic!("{} awaits itself", self.origin()),
        }
        self.owner.set(match self.owner.replace(Owner::Handle) {
            Owner::Awaiter(known) if known.will_wake(cx.waker()) => Owner::Awaiter(known),
            _ => Owner::Awaiter(cx.waker().clone()),
        });
    }
}

impl<F: Future + 'static> Job for TaskCell<F> {
    // ANCHOR: poll
    fn run(self: Rc<Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut stage = self.stage.borrow_mut();
        let Stage::Running(future) = &mut *stage else { return Poll::Ready(()) };
        // SAFETY: the future stays where it is until it is dropped, as the head of this file says.
        let future = unsafe { Pin::new_unchecked(future) };
        match panic::catch_unwind(AssertUnwindSafe(|| future.poll(cx))) {
            Ok(Poll::Pending) => return Poll::Pending,
            Ok(Poll::Ready(output)) => self.finish(stage, Stage::Returned(output)),
            Err(payload) => self.finish(stage, Stage::Panicked(payload)),
        }
        Poll::Ready(())
    }
    // ANCHOR_END: poll

    fn cancel(&self) {
        self.settle(|_, _| None);
        self.finish(self.stage.borrow_mut(), Stage::Empty);
    }

    fn origin(&self) -> Origin {
        let name = self.name.take();
        self.name.set(name.clone());
        Origin { noun: "task", name: name.as_deref().cloned(), location: self.location.get() }
    }
}

impl<F: Future + 'static> Join<F::Output> for TaskCell<F> {
    fn poll_join(&self, cx: &mut Context<'_>) -> Poll<thread::Result<F::Output>> {
        if let Some(result) = self.take_result() {
            return Poll::Ready(result);
        }
        self.wait_for_result(cx);
        Poll::Pending
    }

    fn is_finished(&self) -> bool {
        self.stage.try_borrow().is_ok_and(|stage| !matches!(*stage, Stage::Running(_)))
    }

    fn detach(&self, check: Check<F::Output>) {
        if self.is_finished() { self.settle(check) } else { self.owner.set(Owner::Nobody(check)) }
    }

    fn abandon(self: Rc<Self>) {
        if self.is_finished() {
            discard(self);
        } else if let Some(scheduler) = self.scheduler.upgrade() {
            scheduler.cancel(self.id.get());
        }
    }

    fn set_name(&self, name: Cow<'static, str>) {
        self.name.set(Some(Rc::new(name)));
    }
}
