//! One blocking call: its function and then its result, in a single allocation.
//!
//! The future owns the allocation and the queue only points at it, so dropping the future drops a
//! function that has not begun.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker, ready};
use std::thread;

use super::threads::{Job, lock};
use crate::budget::budgeted;
use crate::{ClockHold, EventLoop};

/// The future of [`ThreadPool::run`](super::ThreadPool::run). A panic of the function resumes here.
///
/// Dropping it cancels the call unless that has begun. Until it is ready or dropped, a virtual
/// clock runs at real speed.
#[must_use = "dropping a blocking call cancels it"]
pub struct BlockingCall<T> {
    call: Option<Arc<dyn Outcome<T>>>,
    clock: Option<ClockHold>,
}

struct Call<F, T>(Mutex<State<F, T>>);

struct State<F, T> {
    function: Option<F>,
    result: Option<thread::Result<T>>,
    waker: Option<Waker>,
}

/// A [`Call`] as its future sees it, without the function's type.
trait Outcome<T> {
    fn poll(&self, cx: &Context<'_>) -> Poll<thread::Result<T>>;
}

impl<T: Send + 'static> BlockingCall<T> {
    pub(super) fn new(function: impl FnOnce() -> T + Send + 'static) -> (Self, Weak<dyn Job>) {
        let state = State { function: Some(function), result: None, waker: None };
        let call = Arc::new(Call(Mutex::new(state)));
        let job = Arc::downgrade(&call);
        let clock = EventLoop::try_current().map(|event_loop| event_loop.hold_clock());
        (Self { call: Some(call), clock }, job)
    }
}

impl<F: FnOnce() -> T + Send, T: Send> Job for Call<F, T> {
    fn run(&self) -> Option<Waker> {
        let function = lock(&self.0).function.take()?;
        let result = panic::catch_unwind(AssertUnwindSafe(function));
        let mut state = lock(&self.0);
        state.result = Some(result);
        state.waker.take()
    }
}

impl<F, T> Outcome<T> for Call<F, T> {
    fn poll(&self, cx: &Context<'_>) -> Poll<thread::Result<T>> {
        let mut state = lock(&self.0);
        if let Some(result) = state.result.take() {
            return Poll::Ready(result);
        }
        let _replaced = state.waker.replace(cx.waker().clone());
        drop(state);
        Poll::Pending
    }
}

impl<T> Future for BlockingCall<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let call = self.call.as_ref().expect("a blocking call was polled after it had finished");
        let result = ready!(budgeted(cx, |cx| call.poll(cx)));
        (self.call, self.clock) = (None, None);
        Poll::Ready(result.unwrap_or_else(|payload| panic::resume_unwind(payload)))
    }
}

impl<T> fmt::Debug for BlockingCall<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlockingCall").finish_non_exhaustive()
    }
}
