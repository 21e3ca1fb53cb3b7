//! Tasks that are spawned from another thread.

use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::thread;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::{self, Either, FutureObj};
use futures::task::{Spawn, SpawnError};

use super::{spawn, start_here};
use crate::event_loop::{LoopClosed, Remote};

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
        let location = panic::Location::caller();
        let task = async move || {
            let work = Box::pin(AssertUnwindSafe(async { make().await }).catch_unwind());
            let result = match future::select(sender.cancellation(), work).await {
                Either::Left(_) => return,
                Either::Right((result, _)) => result,
            };
            if let Err(Err(unheard)) = sender.send(result) {
                panic::resume_unwind(unheard);
            }
        };
        // A closed loop drops the sender, which the receiver sees.
        let _ = self.call_soon(move || start_here(task(), location).detach());
        RemoteTask(receiver)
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
        self.call_soon(|| spawn(future).detach()).map_err(|_| SpawnError::shutdown())
    }
}
