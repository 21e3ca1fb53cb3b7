//! What the scheduler runs, and how it lets go of one without overflowing the stack.

use std::any::Any;
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::mem::{self, ManuallyDrop};
use std::panic::{self, AssertUnwindSafe, Location};
use std::rc::Rc;
use std::task::{Context, Poll};

use crate::exception::{self, Exception};

// ANCHOR: job
/// A task or a callback. Neither `run` nor `cancel` unwinds: a job deals with its own panics.
/// Dropping one that has finished runs no user code.
pub(crate) trait Job: Any {
    /// Takes one step. The job is woken for the next through `cx`, and may be woken for nothing.
    fn run(self: Rc<Self>, cx: &mut Context<'_>) -> Poll<()>;

    /// Drops whatever of the user's the job still holds.
    fn cancel(&self);

    fn origin(&self) -> Origin;
}
// ANCHOR_END: job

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

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    #[default]
    Task,
    /// A task that shutdown waits for.
    Cleanup,
    Callback,
    /// Stands in the queue for the future given to `block_on`, which lives on its caller's stack.
    Main,
}

/// Names a job for as long as it lives, and nothing afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct JobId {
    pub(super) index: u32,
    pub(super) serial: u64,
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

/// How deeply cancellations may nest before the rest waits for the outermost one.
const DEEPEST: u32 = 16;

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    static DEFERRED: RefCell<ManuallyDrop<Vec<Rc<dyn Job>>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// Cancels `job`. A task may hold a task that holds a task, without limit, and all of them are
/// gone when the outermost call returns.
pub(crate) fn discard(job: Rc<dyn Job>) {
    let depth = DEPTH.get();
    if depth == DEEPEST {
        return DEFERRED.with_borrow_mut(|deferred| deferred.push(job));
    }
    DEPTH.set(depth + 1);
    job.cancel();
    while depth == 0 && DEFERRED.with_borrow(|deferred| !deferred.is_empty()) {
        let jobs = DEFERRED.with_borrow_mut(|deferred| mem::take(&mut **deferred));
        jobs.into_iter().for_each(|job| job.cancel());
    }
    DEPTH.set(depth);
}
