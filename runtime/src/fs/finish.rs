//! Seeing an accepted write through, whatever becomes of its caller.
//!
//! The close limit is there for peers that may never read. A regular file has no peer, and whoever
//! reads a standard stream, such as a pager, may rightly be slow. So shutdown finishes those writes
//! however long they take.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Wake, Waker};
use std::thread::{self, Thread};

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::offload::{Reserve, on_thread};
use crate::error::Context;
use crate::sync::channel;
use crate::{EventLoop, Exception, exception};

/// Tells the exception handler of a loss that no caller is left to see.
pub(super) fn report(error: &io::Error) {
    exception::report(Exception::new("finishing a write", error));
}

/// The error of a write that shutdown gave up on.
pub(super) fn abandoned() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, "not finished within the loop's close limit")
}

/// Runs `work`, which awaits nothing but threads, as a cleanup task. At the close limit it is
/// finished all the same if `must_finish` says so.
pub(super) fn spawn_write(
    work: impl Future<Output = ()> + 'static,
    must_finish: impl Fn() -> bool + Unpin + 'static,
) {
    EventLoop::current().spawn_cleanup(Write { work: Some(work.boxed_local()), must_finish });
}

struct Write<R: Fn() -> bool> {
    /// `None` once it has ended or panicked.
    work: Option<LocalBoxFuture<'static, ()>>,
    must_finish: R,
}

impl<R: Fn() -> bool + Unpin> Future for Write<R> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()> {
        let Some(mut work) = self.work.take() else { return Poll::Ready(()) };
        let step = work.poll_unpin(cx);
        self.work = step.is_pending().then_some(work);
        step
    }
}

impl<R: Fn() -> bool> Drop for Write<R> {
    fn drop(&mut self) {
        let Some(mut work) = self.work.take().filter(|_| (self.must_finish)()) else { return };
        let _reserve = EventLoop::try_current().as_ref().map(Reserve::of);
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        while work.poll_unpin(&mut task::Context::from_waker(&waker)).is_pending() {
            thread::park();
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Starts `change` on a thread now, and sees it through as [`spawn_write`] does. `failure` opens
/// any error's message, and `guard` is kept until the thread is done.
pub(super) fn to_completion(
    failure: String,
    change: impl FnOnce() -> io::Result<()> + Send + 'static,
    must_finish: impl Fn() -> bool + Unpin + 'static,
    guard: impl Sized + 'static,
) -> impl Future<Output = io::Result<()>> {
    let (call, mut outcome) = (on_thread(change), Outcome(None, failure));
    let (sender, receiver) = channel(1);
    let work = async move {
        outcome.0 = Some(call.await);
        drop((guard, sender.try_send(outcome)));
    };
    spawn_write(work, must_finish);
    async move { receiver.recv().await.ok_or_else(abandoned)?.take() }
}

/// Reports an error when the last of the caller and the cleanup task has gone without it.
struct Outcome(Option<io::Result<()>>, String);

impl Outcome {
    fn take(&mut self) -> io::Result<()> {
        let result = self.0.replace(Ok(())).unwrap_or_else(|| Err(abandoned()));
        result.context(|| std::mem::take(&mut self.1))
    }
}

impl Drop for Outcome {
    fn drop(&mut self) {
        self.take().unwrap_or_else(|error| report(&error));
    }
}
