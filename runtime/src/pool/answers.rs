//! The futures of `apply` and `map`.

use std::fmt;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use super::JobError;
use super::inbox::Inbox;

/// The answer to [`Pool::apply`](super::Pool::apply).
///
/// The job runs whether or not this is awaited, and dropping it cancels nothing; a failure then
/// goes to the loop's exception handler. Awaiting `&mut job` is cancel-safe.
pub struct Job<O>(pub(super) Rc<Inbox<O>>);

impl<O> Future for Job<O> {
    type Output = Result<O, JobError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll_next(cx).map(|answer| answer.expect("a `Job` was polled after its answer"))
    }
}

impl<O> fmt::Debug for Job<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").finish_non_exhaustive()
    }
}

/// The answers to [`Pool::map`](super::Pool::map), in the order of its inputs.
///
/// The jobs run whether or not this is awaited, and dropping it cancels nothing; the first failure
/// then goes to the loop's exception handler. Awaiting `&mut map` is cancel-safe.
pub struct Map<O>(pub(super) Rc<Inbox<O>>);

impl<O> Future for Map<O> {
    type Output = Vec<Result<O, JobError>>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll_all(cx)
    }
}

impl<O> fmt::Debug for Map<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map").field("jobs", &self.0.drawn()).finish_non_exhaustive()
    }
}
