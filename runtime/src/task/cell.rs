//! A task's one allocation: its future, and later its result in the same place. The scheduler and
//! the [`Task`](super::Task) share it.
//!
//! The future is pinned there. A cell is only ever made inside an `Rc`, and a running stage is
//! only ever left by assigning over it, which drops the future in place.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe, Location};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::thread;

use crate::exception::{self, Exception};
use crate::scheduler::{Job, JobExt, Origin};

/// Finds the failure, if any, in the output of a detached task.
pub(super) type Check<T> = fn(T, &Origin) -> Option<Exception>;

/// A task as its handle sees it.
pub(super) trait Join<T>: Job {
    fn poll_join(&self, cx: &mut Context<'_>) -> Poll<thread::Result<T>>;
    fn is_finished(&self) -> bool;
    fn detach(&self, check: Check<T>);
    fn set_name(&self, name: Cow<'static, str>);
}

// ANCHOR: cell
pub(super) struct TaskCell<F: Future> {
    /// Borrowed while the task runs.
    stage: RefCell<Stage<F>>,
    owner: Cell<Owner<F::Output>>,
    location: &'static Location<'static>,
    name: Cell<Option<Rc<Cow<'static, str>>>>,
}

enum Stage<F: Future> {
    Running(F),
    /// `None` once the result has been taken, or the task cancelled.
    Over(Option<thread::Result<F::Output>>),
}

/// Who gets the result.
enum Owner<T> {
    Handle,
    Awaiter(Waker),
    Nobody(Check<T>),
}
// ANCHOR_END: cell

impl<F: Future> TaskCell<F> {
    #[inline]
    pub(super) fn new(future: F, location: &'static Location<'static>) -> Rc<Self> {
        let (stage, owner) = (RefCell::new(Stage::Running(future)), Cell::new(Owner::Handle));
        Rc::new(Self { stage, owner, location, name: Cell::new(None) })
    }

    #[inline]
    fn take_result(&self) -> Option<thread::Result<F::Output>> {
        match self.stage.try_borrow_mut().as_deref_mut() {
            Ok(Stage::Over(result)) => result.take(),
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

    /// Drops the future, leaves `result` in its place, and tells the owner.
    #[inline]
    fn finish(&self, result: Option<thread::Result<F::Output>>) {
        // The assignment completes even if the future's destructor panics.
        self.contain(|| *self.stage.borrow_mut() = Stage::Over(result));
        match self.owner.replace(Owner::Handle) {
            Owner::Handle => {}
            Owner::Awaiter(waker) => _ = self.contain(|| waker.wake()),
            Owner::Nobody(check) => self.settle(check),
        }
    }
}

impl<F: Future> Job for TaskCell<F> {
    // ANCHOR: poll
    fn run(&self, cx: &mut Context<'_>) -> Poll<()> {
        let mut stage = self.stage.borrow_mut();
        let Stage::Running(future) = &mut *stage else { return Poll::Ready(()) };
        // SAFETY: the future stays where it is until it is dropped, as the head of this file says.
        let future = unsafe { Pin::new_unchecked(future) };
        let result = match panic::catch_unwind(AssertUnwindSafe(|| future.poll(cx))) {
            Ok(Poll::Pending) => return Poll::Pending,
            Ok(Poll::Ready(output)) => Ok(output),
            Err(payload) => Err(payload),
        };
        drop(stage);
        self.finish(Some(result));
        Poll::Ready(())
    }
    // ANCHOR_END: poll

    fn cancel(&self) {
        self.settle(|_, _| None);
        self.finish(None);
    }

    fn origin(&self) -> Origin {
        let name = self.name.take();
        self.name.set(name.clone());
        Origin { noun: "task", name: name.as_deref().cloned(), location: self.location }
    }
}

impl<F: Future> Join<F::Output> for TaskCell<F> {
    fn poll_join(&self, cx: &mut Context<'_>) -> Poll<thread::Result<F::Output>> {
        if let Some(result) = self.take_result() {
            return Poll::Ready(result);
        }
        match self.stage.try_borrow().as_deref() {
            Ok(Stage::Running(_)) => {}
            Ok(Stage::Over(_)) => panic!("{} was cancelled when its loop ended", self.origin()),
            Err(_) => panic!("{} awaits itself", self.origin()),
        }
        self.owner.set(match self.owner.replace(Owner::Handle) {
            Owner::Awaiter(known) if known.will_wake(cx.waker()) => Owner::Awaiter(known),
            _ => Owner::Awaiter(cx.waker().clone()),
        });
        Poll::Pending
    }

    fn is_finished(&self) -> bool {
        matches!(self.stage.try_borrow().as_deref(), Ok(Stage::Over(_)))
    }

    fn detach(&self, check: Check<F::Output>) {
        self.owner.set(Owner::Nobody(check));
        self.settle(check);
    }

    fn set_name(&self, name: Cow<'static, str>) {
        self.name.set(Some(Rc::new(name)));
    }
}
