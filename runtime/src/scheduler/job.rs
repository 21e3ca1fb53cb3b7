//! What the scheduler runs.

use std::any::Any;
use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::panic::{self, AssertUnwindSafe, Location};

use super::waker::Address;
use crate::exception::{self, Exception};

/// A task or a callback. Neither `run` nor `cancel` unwinds: a job deals with its own panics.
/// Dropping one that has finished runs no user code.
pub(crate) trait Job: Any {
    /// Takes one step, perhaps after being woken for nothing. A job that has no address yet takes
    /// `loan` as its own. Returns how the turn ended, and the address.
    fn run(&self, loan: Address) -> (Turn, Address);

    /// Drops whatever of the user's the job still holds: now or, if it is running, when its turn
    /// ends. It then wakes itself, so that its next turn can be its last.
    fn cancel(&self);

    /// `None` once it has finished or been cancelled.
    fn kind(&self) -> Option<Kind>;

    fn origin(&self) -> Origin;
}

/// How a turn ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Turn {
    Waits,
    WokeItself,
    Done,
    /// The job only stands in for the future given to `block_on`, which is to be polled now.
    ForMain,
}

/// How a job deals with the panics that have nobody to go to.
pub(crate) trait JobExt: Job {
    /// Runs user code. `None` if it panicked.
    #[inline]
    fn contain<R>(&self, code: impl FnOnce() -> R) -> Option<R> {
        panic::catch_unwind(AssertUnwindSafe(code)).map_err(|cause| self.report_panic(cause)).ok()
    }

    #[cold]
    fn report_panic(&self, payload: Box<dyn Any + Send>) {
        let origin = self.origin();
        exception::report(Exception::from_panic(&origin, payload).at(origin.location));
    }
}

impl<J: Job> JobExt for J {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Task,
    /// A task that shutdown waits for.
    Cleanup,
    Callback,
}

/// How a report refers to a job.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub(crate) noun: &'static str,
    pub(crate) name: Option<Cow<'static, str>>,
    pub(crate) location: &'static Location<'static>,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "the {} {name:?} from {}", self.noun, self.location),
            None => write!(f, "the {} from {}", self.noun, self.location),
        }
    }
}

/// Keeps the place of the future given to `block_on`, which lives on its caller's stack.
pub(crate) struct StandIn {
    address: Cell<Address>,
    location: &'static Location<'static>,
}

impl StandIn {
    pub(crate) fn new(location: &'static Location<'static>) -> Self {
        Self { address: Cell::new(Address::NOWHERE), location }
    }
}

impl Job for StandIn {
    fn run(&self, loan: Address) -> (Turn, Address) {
        (Turn::ForMain, Address::settle(&self.address, loan))
    }

    fn cancel(&self) {}

    fn kind(&self) -> Option<Kind> {
        None
    }

    fn origin(&self) -> Origin {
        Origin { noun: "future given to block_on", name: None, location: self.location }
    }
}
