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
use futures::channel::oneshot;
use futures::future::LocalBoxFuture;

use super::offload::Kind;
use crate::error::Context;
use crate::{EventLoop, Exception, exception};

/// Tells the exception handler of a loss that no caller is left to see.
pub(super) fn report(error: &io::Error) {
    exception::report(Exception::new("finishing a write", error));
}

/// The error of a write that shutdown gave up on.
pub(super) fn abandoned() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, "not finished within the loop's close limit")
}

/// Runs `work`, which awaits nothing but threads, as a cleanup task. The close limit cuts it short
/// only on a special file.
pub(super) fn spawn_write(kind: Kind, work: impl Future<Output = ()> + 'static) {
    let event_loop = EventLoop::current();
    match kind {
        Kind::Special => event_loop.spawn_cleanup(work),
        _ => event_loop.spawn_cleanup(MustFinish(Some(work.boxed_local()))),
    }
}

/// Dropping it blocks the thread until the work is done. `None` once that has ended or panicked.
struct MustFinish(Option<LocalBoxFuture<'static, ()>>);

impl Future for MustFinish {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()> {
        let Some(mut work) = self.0.take() else { return Poll::Ready(()) };
        let step = work.poll_unpin(cx);
        self.0 = step.is_pending().then_some(work);
        step
    }
}

impl Drop for MustFinish {
    fn drop(&mut self) {
        let Some(mut work) = self.0.take() else { return };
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

/// Like [`spawn_write`], with a future of the result. Dropping that cancels nothing, and leaves an
/// error to the exception handler. `failure` opens any error's message.
pub(super) fn to_completion<T: 'static>(
    kind: Kind,
    failure: String,
    work: impl Future<Output = io::Result<T>> + 'static,
) -> impl Future<Output = io::Result<T>> {
    let (sender, receiver) = oneshot::channel();
    let mut outcome = Outcome { result: Some(Err(abandoned())), failure };
    spawn_write(kind, async move {
        outcome.result = Some(work.await);
        drop(sender.send(outcome));
    });
    async { receiver.await.ok().and_then(|mut it| it.take()).unwrap_or_else(|| Err(abandoned())) }
}

/// Reports an error when the last of the caller and the cleanup task has gone without it.
struct Outcome<T> {
    result: Option<io::Result<T>>,
    failure: String,
}

impl<T> Outcome<T> {
    fn take(&mut self) -> Option<io::Result<T>> {
        Some(self.result.take()?.context(|| &self.failure))
    }
}

impl<T> Drop for Outcome<T> {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.take() {
            report(&error);
        }
    }
}
