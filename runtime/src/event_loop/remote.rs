//! [`Remote`], the handle through which other threads give a loop work.

use std::panic::Location;
use std::sync::Arc;
use std::{fmt, io};

use super::{EventLoop, Handle};
use crate::scheduler::{Inbox, Message, Scheduler};

/// A handle to a loop that any thread can use. It does not keep the loop open.
///
/// ```
/// use runtime::EventLoop;
///
/// let event_loop = EventLoop::new()?;
/// let remote = event_loop.remote();
/// std::thread::spawn(move || remote.call_soon(|| EventLoop::current().stop()));
/// event_loop.run_forever();
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone)]
pub struct Remote(Arc<Inbox>);

impl EventLoop {
    /// A handle for other threads.
    pub fn remote(&self) -> Remote {
        Remote(self.core.scheduler.inbox.clone())
    }
}

impl Remote {
    /// Has the loop call `callback` on its own thread: asyncio's `call_soon_threadsafe`. One
    /// thread's callbacks run in order. If the loop ends first, they are dropped uncalled.
    ///
    /// # Errors
    /// If the loop is closed.
    #[track_caller]
    pub fn call_soon(&self, callback: impl FnOnce() + Send + 'static) -> Result<(), LoopClosed> {
        let location = Location::caller();
        self.start(move |scheduler| _ = Handle::soon(scheduler, location, callback))
    }

    /// Has the loop call `start`, which adds a job and must run no user code.
    pub(crate) fn start(
        &self,
        start: impl FnOnce(&Scheduler) + Send + 'static,
    ) -> Result<(), LoopClosed> {
        self.0.post(Message::Start(Box::new(start))).map_err(|_| LoopClosed)
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Remote")
    }
}

/// The loop ended before it could do what was asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoopClosed;

impl fmt::Display for LoopClosed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the event loop is closed")
    }
}

impl std::error::Error for LoopClosed {}

impl From<LoopClosed> for io::Error {
    fn from(closed: LoopClosed) -> Self {
        Self::other(closed)
    }
}
