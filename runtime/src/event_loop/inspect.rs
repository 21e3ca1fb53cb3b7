//! Seeing inside a loop: its tasks and its counters.

use std::fmt;
use std::panic::Location;

use super::EventLoop;
use crate::scheduler::{Kind, Origin};

const TASKS: [Kind; 2] = [Kind::Task, Kind::Cleanup];

/// A task that has not finished, from [`EventLoop::all_tasks`].
#[derive(Clone, Debug)]
pub struct TaskInfo(Origin);

impl TaskInfo {
    /// What [`Task::named`](crate::Task::named) called it.
    pub fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
    }

    /// Where it was spawned.
    pub fn location(&self) -> &'static Location<'static> {
        self.0.location
    }
}

impl fmt::Display for TaskInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a loop has done and what it holds, from [`EventLoop::counters`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Turns of the loop so far.
    pub ticks: u64,
    /// Polls of tasks and calls of callbacks so far.
    pub polls: u64,
    /// Waits in the selector so far. A tick that has no descriptor to ask about may skip it.
    pub selects: u64,
    /// Spawned tasks that have not finished.
    pub tasks: usize,
    /// Timers that are armed.
    pub timers: usize,
    /// Descriptors that are registered, besides the loop's own wakeup.
    pub descriptors: usize,
}

impl EventLoop {
    /// Every spawned task that has not finished.
    pub fn all_tasks(&self) -> Vec<TaskInfo> {
        self.core.scheduler.jobs(&TASKS).iter().map(|job| TaskInfo(job.origin())).collect()
    }

    /// The counters as they stand. It takes time for each task, to count them.
    pub fn counters(&self) -> Counters {
        let core = &self.core;
        Counters {
            ticks: core.ticks.get(),
            polls: core.scheduler.turns(),
            selects: core.reactor.selects(),
            tasks: core.scheduler.jobs(&TASKS).len(),
            timers: core.timers.armed(),
            descriptors: core.reactor.descriptors(),
        }
    }
}
