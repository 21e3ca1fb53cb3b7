//! [`Task`], the handle that owns a spawned future.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use futures::future::FusedFuture;

use crate::budget::budgeted;
use crate::exception::Exception;
use crate::scheduler::Join;

/// A running future. Awaiting it gives the future's output, or resumes its panic.
///
/// **Dropping a `Task` cancels it**, so a timeout or an early return ends a whole tree of tasks.
/// [`detach`](Self::detach) lets it run on. A panic that nobody awaits goes to the
/// [exception handler](crate::EventLoop::set_exception_handler).
///
/// Awaiting `&mut task` is cancel-safe. Awaiting a task panics if the end of its loop cancelled
/// it, or if it is unfinished and another loop is running.
#[must_use = "dropping a task cancels it: await it, keep it, or call `detach`"]
pub struct Task<T> {
    /// `None` once it has been awaited or detached.
    cell: Option<Rc<dyn Join<T>>>,
}

impl<T> Task<T> {
    #[inline]
    pub(super) fn new(cell: Rc<dyn Join<T>>) -> Self {
        Self { cell: Some(cell) }
    }

    /// Drops the task's future now or, if the task cancels itself, when it next waits.
    pub fn cancel(self) {}

    /// Lets the task run on by itself, until it ends or the loop does. If it returns `Err`, the
    /// exception handler gets the error.
    pub fn detach(mut self)
    where
        T: Detachable,
    {
        let Some(cell) = self.cell.take() else { return };
        cell.detach(|output, job| {
            let who = fmt::from_fn(|f| write!(f, "{} failed", job.origin()));
            Some(output.into_failure(&who)?.at(job.origin().location))
        });
    }

    /// Names the task, for reports and for [`all_tasks`](crate::EventLoop::all_tasks).
    pub fn named(self, name: impl Into<Cow<'static, str>>) -> Self {
        if let Some(cell) = &self.cell {
            cell.set_name(name.into());
        }
        self
    }

    /// Whether the task has ended.
    pub fn is_finished(&self) -> bool {
        self.cell.as_ref().is_none_or(|cell| cell.is_finished())
    }
}

impl<T> Future for Task<T> {
    type Output = T;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let cell = self.cell.as_ref().expect("this task has been awaited already");
        let output = ready!(budgeted(cx, |cx| cell.poll_join(cx)));
        self.cell = None;
        Poll::Ready(output)
    }
}

impl<T> FusedFuture for Task<T> {
    fn is_terminated(&self) -> bool {
        self.cell.is_none()
    }
}

impl<T> Drop for Task<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(cell) = self.cell.take() {
            cell.abandon();
        }
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("finished", &self.is_finished()).finish_non_exhaustive()
    }
}

/// An output that loses nothing when nobody awaits it: `()`, `!`, or a `Result` whose error can be
/// reported. Only such a task can be [detached](Task::detach).
#[diagnostic::on_unimplemented(
    message = "a task that gives `{Self}` cannot be detached",
    note = "nobody would receive the value: await the task, or make it give `()` or a `Result`"
)]
pub trait Detachable: Sized {
    /// What to report, if this is a failure of `who`.
    fn into_failure(self, _who: &dyn Display) -> Option<Exception> {
        None
    }
}

impl Detachable for () {}

impl<T, E: Display + 'static> Detachable for Result<T, E> {
    fn into_failure(self, who: &dyn Display) -> Option<Exception> {
        self.err().map(|error| Exception::new(who, &error).caused_by(Box::new(error)))
    }
}

/// The output of an endless loop. Stable Rust can name `!` only as what a function returns.
impl Detachable for <fn() -> ! as Function>::Output {}

pub trait Function {
    type Output;
}

impl<T> Function for fn() -> T {
    type Output = T;
}
