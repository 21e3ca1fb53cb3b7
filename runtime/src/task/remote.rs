//! Tasks that are spawned from another thread.

use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::thread;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::FutureObj;
use futures::task::{Spawn, SpawnError};

use super::{boxed_if_large, start};
use crate::event_loop::{LoopClosed, Remote};
use crate::scheduler::Kind;

/// A task on another thread's loop. Any executor can await it, and a plain thread can pass it to
/// [`block_on`](crate::block_on).
///
/// It gives [`LoopClosed`] if the loop ends before the task does, and resumes the task's panic.
/// Dropping it cancels the task.
#[derive(Debug)]
#[must_use = "dropping a task cancels it"]
pub struct RemoteTask<T>(oneshot::Receiver<thread::Result<T>>);

impl Remote {
    /// Has the loop call `make` and run the future that it returns, which need not be `Send`:
    /// asyncio's `run_coroutine_threadsafe`.
    ///
    /// For a task that nobody will await, spawn and detach it from [`call_soon`](Self::call_soon).
    #[track_caller]
    pub fn spawn<F>(&self, make: impl FnOnce() -> F + Send + 'static) -> RemoteTask<F::Output>
    where
        F: Future<Output: Send> + 'static,
    {
        let (mut sender, receiver) = oneshot::channel();
        // A closed loop drops the sender, which the receiver sees.
        let _ = self.spawn_detached(async move || {
            let mut work = pin!(AssertUnwindSafe(async { make().await }).catch_unwind());
            let outcome = poll_fn(|cx| {
                if !sender.is_canceled()
                    && let Poll::Ready(result) = work.as_mut().poll(cx)
                {
                    return Poll::Ready(Some(result));
                }
                // Leaving a waker takes a lock that the other thread uses, so only a wait does it.
                sender.poll_canceled(cx).map(|()| None)
            });
            if let Some(result) = outcome.await
                && let Err(Err(unheard)) = sender.send(result)
            {
                panic::resume_unwind(unheard);
            }
        });
        RemoteTask(receiver)
    }

    /// `make` must run no user code: it is called as the loop reads its inbox.
    #[track_caller]
    fn spawn_detached<F: Future<Output = ()> + 'static>(
        &self,
        make: impl FnOnce() -> F + Send + 'static,
    ) -> Result<(), LoopClosed> {
        let location = panic::Location::caller();
        self.start(move |scheduler| {
            let task = make();
            boxed_if_large!(task: F => start(scheduler, Kind::Task, location, task).detach());
        })
    }
}

impl<T> Future for RemoteTask<T> {
    type Output = Result<T, LoopClosed>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let result = ready!(self.0.poll_unpin(cx)).map_err(|_| LoopClosed)?;
        Poll::Ready(Ok(result.unwrap_or_else(|payload| panic::resume_unwind(payload))))
    }
}

impl Spawn for Remote {
    fn spawn_obj(&self, future: FutureObj<'static, ()>) -> Result<(), SpawnError> {
        self.spawn_detached(|| future).map_err(|_| SpawnError::shutdown())
    }
}
