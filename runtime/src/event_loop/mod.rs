//! The event loop: the scheduler, the timers and the reactor, turned together.

mod builder;
mod callbacks;
mod hooks;
mod inspect;
mod lifecycle;
mod remote;
mod tick;
mod watchers;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::os::fd::RawFd;
use std::rc::Rc;
use std::task::Waker;
use std::{fmt, io};

pub use self::builder::Builder;
pub use self::callbacks::Handle;
pub use self::hooks::{ClockHold, EndOfTick};
pub use self::inspect::{Counters, TaskInfo};
use self::lifecycle::Phase;
pub use self::lifecycle::block_on;
pub use self::remote::{LoopClosed, Remote};
use crate::current::{Current, NO_LOOP};
use crate::exception::{Exception, Reporter};
use crate::reactor::{Direction, Reactor};
use crate::scheduler::Scheduler;
use crate::timers::Timers;

thread_local!(static CURRENT: Current<Core> = const { Current::none() });

/// A handle to an event loop, which runs tasks and callbacks on one thread.
///
/// Most programs only call [`block_on`]. The handle that [`new`](Self::new) or
/// [`Builder::build`] returns owns the loop, and dropping it closes the loop. Clones of it, and
/// what [`current`](Self::current) returns, only refer to the loop.
///
/// ```
/// use std::time::Duration;
/// use runtime::EventLoop;
///
/// let event_loop = EventLoop::new()?;
/// event_loop.call_soon(|| println!("now"));
/// event_loop.call_later(Duration::from_millis(10), || EventLoop::current().stop());
/// event_loop.run_forever();
/// # std::io::Result::Ok(())
/// ```
pub struct EventLoop {
    core: Rc<Core>,
    is_owner: bool,
}

struct Core {
    scheduler: Rc<Scheduler>,
    timers: Rc<Timers>,
    reactor: Rc<Reactor>,
    reporter: Rc<Reporter>,
    settings: Builder,
    phase: Cell<Phase>,
    /// The tick under way is the last.
    stopping: Cell<bool>,
    /// The owner has gone, and the loop closes as soon as it stops running.
    abandoned: Cell<bool>,
    ticks: Cell<u64>,
    /// Kept between ticks for its capacity.
    woken: RefCell<Vec<Waker>>,
    end_of_tick: RefCell<VecDeque<Rc<dyn EndOfTick>>>,
    watchers: RefCell<HashMap<(RawFd, Direction), Handle>>,
    locals: RefCell<Vec<Rc<dyn Any>>>,
}

impl EventLoop {
    /// A loop with the default settings.
    ///
    /// # Errors
    /// As for [`Builder::build`].
    pub fn new() -> io::Result<Self> {
        Self::builder().build()
    }

    /// Settings for a new loop.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The loop that is running on this thread.
    ///
    /// # Panics
    /// If there is none.
    #[inline]
    #[track_caller]
    pub fn current() -> Self {
        Self::try_current().expect(NO_LOOP)
    }

    /// The loop that is running on this thread, if any.
    #[inline]
    pub fn try_current() -> Option<Self> {
        CURRENT.with(Current::get).map(|core| Self { core, is_owner: false })
    }

    /// Has `handler` called with each failure that has nobody else to go to, such as the panic or
    /// the error of a detached task. Without one, they are printed on standard error.
    pub fn set_exception_handler(&self, handler: impl FnMut(Exception) + 'static) {
        self.core.reporter.set_handler(Some(Box::new(handler)));
    }

    /// Passes a failure of your own to the exception handler.
    pub fn call_exception_handler(&self, exception: Exception) {
        self.core.reporter.report(exception);
    }

    /// The scheduler, for a caller that is about to add a job to it.
    #[track_caller]
    pub(crate) fn open_scheduler(&self) -> &Rc<Scheduler> {
        assert!(!self.is_closed(), "{LoopClosed}");
        &self.core.scheduler
    }
}

impl Clone for EventLoop {
    fn clone(&self) -> Self {
        Self { core: self.core.clone(), is_owner: false }
    }
}

/// Handles are equal if they refer to the same loop.
impl PartialEq for EventLoop {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.core, &other.core)
    }
}

impl Eq for EventLoop {}

impl fmt::Debug for EventLoop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventLoop")
            .field("backend", &self.backend())
            .field("phase", &self.core.phase.get())
            .finish_non_exhaustive()
    }
}
