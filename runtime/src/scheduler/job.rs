//! What the scheduler runs, as the scheduler and the handles see it.

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::panic::Location;
use std::rc::Rc;
use std::task::{Context, Poll};

use crate::exception::Exception;

/// A task or a callback. Neither `poll` nor `cancel` unwinds: a job deals with its own panics.
/// Dropping one that has finished runs no user code.
pub(crate) trait Job: Any {
    /// Takes one turn, perhaps after being woken for nothing.
    fn poll(&self, cx: &mut Context<'_>) -> Poll<()>;

    /// Drops whatever of the user's the job still holds: now or, if it is running, when its turn
    /// ends. It then wakes itself, so that its next turn can be its last.
    fn cancel(&self);

    /// `None` once it has finished or been cancelled.
    fn kind(&self) -> Option<Kind>;

    fn is_running(&self) -> bool;

    fn origin(&self) -> Origin;
}

/// A job as the owner of its result sees it.
pub(crate) trait Join<T> {
    /// Resumes the job's panic, if it ended in one.
    fn poll_join(&self, cx: &mut Context<'_>) -> Poll<T>;
    fn is_finished(&self) -> bool;
    fn detach(&self, check: Check<T>);
    fn abandon(self: Rc<Self>);
    fn set_name(&self, name: Cow<'static, str>);
}

/// Finds the failure, if any, in the output of a detached job.
pub(crate) type Check<T> = fn(T, &dyn Job) -> Option<Exception>;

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
