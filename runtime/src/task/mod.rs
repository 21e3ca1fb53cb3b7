//! Tasks: futures that the loop runs side by side.

mod handle;
mod remote;

use std::future::poll_fn;
use std::mem;
use std::panic::Location;
use std::task::Poll;

use futures::future::{FutureObj, LocalFutureObj};
use futures::task::{LocalSpawn, Spawn, SpawnError};

pub use self::handle::{Detachable, Task};
pub use self::remote::RemoteTask;
use crate::current::NO_LOOP;
use crate::event_loop::EventLoop;
use crate::scheduler::{JobCell, Kind, Scheduler};

/// A larger future is boxed at once, so that it is not copied down the stack call by call.
pub(crate) const LARGE: usize = 4096;

/// Calls `$start` with the future, or with a box of it if it is large.
macro_rules! boxed_if_large {
    ($future:ident: $type:ty => $start:expr) => {
        if const { size_of::<$type>() > $crate::task::LARGE } {
            let $future = Box::pin($future);
            $start
        } else {
            $start
        }
    };
}
pub(crate) use boxed_if_large;

/// Runs `future` as a task on the current loop, after everything that is queued already. It need
/// not be `Send`.
///
/// ```
/// # runtime::block_on(async {
/// let task = runtime::spawn(async { 6 * 7 });
/// runtime::spawn(async { println!("nobody waits for this") }).detach();
/// assert_eq!(task.await, 42);
/// # });
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[inline]
#[track_caller]
pub fn spawn<F: Future + 'static>(future: F) -> Task<F::Output> {
    let scheduler = Scheduler::current().expect(NO_LOOP);
    boxed_if_large!(future: F => start(&scheduler, Kind::Task, Location::caller(), future))
}

#[inline]
fn start<F: Future + 'static>(
    scheduler: &Scheduler,
    kind: Kind,
    location: &'static Location<'static>,
    future: F,
) -> Task<F::Output> {
    Task::new(JobCell::start(scheduler, kind, location, future))
}

/// Lets everything else that is queued run first. Cancel-safe.
#[inline]
pub fn yield_now() -> impl Future<Output = ()> + Send + Sync + Unpin {
    let mut yielded = false;
    poll_fn(move |cx| {
        if mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

impl EventLoop {
    /// Like [`spawn`], on this loop, which need not be running yet.
    ///
    /// # Panics
    /// If the loop is closed.
    #[track_caller]
    pub fn spawn<F: Future + 'static>(&self, future: F) -> Task<F::Output> {
        let scheduler = self.open_scheduler();
        boxed_if_large!(future: F => start(scheduler, Kind::Task, Location::caller(), future))
    }

    /// Spawns a detached task that shutdown waits for, where it drops the others. A destructor uses
    /// this to finish its job, such as delivering bytes, and may do so during shutdown.
    ///
    /// A task that outlasts the [close limit](crate::Builder::close_limit), or is given to a closed
    /// loop, is dropped. It should report what was lost from a destructor of its own.
    #[track_caller]
    pub fn spawn_cleanup(&self, future: impl Future<Output: Detachable> + 'static) {
        if !self.is_closed() {
            let scheduler = self.open_scheduler();
            let (future, share) = (Box::pin(future), scheduler.cleanups.clone());
            let future = async move { (future.await, share).0 };
            start(scheduler, Kind::Cleanup, Location::caller(), future).detach();
        }
    }
}

impl LocalSpawn for EventLoop {
    fn spawn_local_obj(&self, future: LocalFutureObj<'static, ()>) -> Result<(), SpawnError> {
        self.status_local().map(|()| self.spawn(future).detach())
    }

    fn status_local(&self) -> Result<(), SpawnError> {
        if self.is_closed() { Err(SpawnError::shutdown()) } else { Ok(()) }
    }
}

impl Spawn for EventLoop {
    fn spawn_obj(&self, future: FutureObj<'static, ()>) -> Result<(), SpawnError> {
        self.spawn_local_obj(future.into())
    }

    fn status(&self) -> Result<(), SpawnError> {
        self.status_local()
    }
}
