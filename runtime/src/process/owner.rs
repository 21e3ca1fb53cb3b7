//! What keeps a job alive. The `Child` and each of its pipes hold a share. Until the last has gone
//! the job's tasks run, so a pipe that outlives the `Child` still gives the whole output.

use std::cell::{Cell, RefCell};
use std::io::PipeReader;
use std::rc::{Rc, Weak};

use super::job::Job;
use crate::io::Async;
use crate::{EventLoop, Task};

/// Its tasks hold no share of it, or it would never be dropped.
pub(super) struct Owner {
    pub(super) job: Rc<Job>,
    pub(super) feeder: Cell<Option<Task<()>>>,
    drains: RefCell<Vec<Task<()>>>,
    /// Dead once the `Child` itself has been dropped.
    child: Weak<()>,
    _watchdog: Option<Task<()>>,
}

impl Owner {
    pub(super) fn new(job: Rc<Job>, child: &Rc<()>, _watchdog: Option<Task<()>>) -> Rc<Self> {
        let (feeder, drains) = Default::default();
        Rc::new(Self { job, feeder, drains, child: Rc::downgrade(child), _watchdog })
    }

    /// Takes over an output pipe that is being dropped. If the `Child` has gone and another pipe
    /// is still in use, closing this one would end the job by `SIGPIPE` with nobody to learn of
    /// it, so it is read to its end instead.
    pub(super) fn adopt(self: &Rc<Self>, pipe: &Rc<Async<PipeReader>>) {
        if self.child.strong_count() > 0 || Rc::strong_count(self) == 1 {
            return;
        }
        let pipe = pipe.clone();
        let drain = async move {
            let _ = futures::io::copy(&*pipe, &mut futures::io::sink()).await;
        };
        let task = EventLoop::try_current().map(|event_loop| event_loop.spawn(drain));
        self.drains.borrow_mut().extend(task.map(|task| task.named("unread command output")));
    }
}

/// The kill comes before the feeder is dropped, so the job never sees a false end of its input.
impl Drop for Owner {
    fn drop(&mut self) {
        self.job.abandon();
    }
}

/// Held by a task that the job cannot do without. If the task is cancelled before it is
/// [`done`](Self::done), as by the end of the loop, the job is killed.
pub(super) struct Duty(pub(super) Option<Rc<Job>>);

impl Duty {
    pub(super) fn done(&mut self) {
        self.0 = None;
    }
}

impl Drop for Duty {
    fn drop(&mut self) {
        self.0.iter().for_each(|job| job.abandon());
    }
}
