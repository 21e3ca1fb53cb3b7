//! What keeps a job alive. The `Child` and each of its pipes hold a share. Until the last has gone
//! the job's tasks run, so a pipe that outlives the `Child` still gives the whole output.

use std::cell::{Cell, RefCell};
use std::io::PipeReader;
use std::ops::Deref;
use std::rc::Rc;

use super::job::Job;
use crate::io::Async;
use crate::{EventLoop, Task};

/// Its tasks hold no share of it, or it would never be dropped.
pub(super) struct Owner {
    pub(super) job: Rc<Job>,
    pub(super) feeder: Cell<Option<Task<()>>>,
    drains: RefCell<Vec<Task<()>>>,
    has_child: Cell<bool>,
    _timeout: Option<Task<()>>,
}

impl Owner {
    /// Takes over an output pipe that is being dropped. If the `Child` has gone and another pipe
    /// is still in use, closing this one would end the job by `SIGPIPE` with nobody to learn of
    /// it, so it is read to its end instead.
    pub(super) fn adopt(self: &Rc<Self>, pipe: &Rc<Async<PipeReader>>) {
        if self.has_child.get() || Rc::strong_count(self) == 1 {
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

/// The share that the `Child` itself holds.
pub(super) struct ChildShare(Rc<Owner>);

impl ChildShare {
    pub(super) fn new(job: Rc<Job>, _timeout: Option<Task<()>>) -> Self {
        let (feeder, drains) = Default::default();
        Self(Rc::new(Owner { job, feeder, drains, has_child: Cell::new(true), _timeout }))
    }
}

impl Deref for ChildShare {
    type Target = Rc<Owner>;

    fn deref(&self) -> &Rc<Owner> {
        &self.0
    }
}

impl Drop for ChildShare {
    fn drop(&mut self) {
        self.0.has_child.set(false);
    }
}
