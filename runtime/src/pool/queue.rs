//! What a pool's handle and its dispatchers share: the jobs that wait, and how near its end the
//! pool is. A closed pool is finished only once no batch is out, because a batch may come back.

use std::cell::{Cell, OnceCell, RefCell};

use super::JobError;
use super::jobs::Jobs;
use crate::sync::Event;

/// A batch takes no more jobs once its inputs fill this.
const BATCH_BYTES: usize = 128 << 10;

pub(super) struct Queue<O> {
    pub(super) processes: usize,
    pub(super) max_message_size: usize,
    /// The size that the latest batch suggests for the next.
    pub(super) pace: Cell<usize>,
    /// No job will ever need a worker again.
    pub(super) finished: Event,
    /// Workers are to be killed, not asked to finish.
    pub(super) terminated: Event,
    /// Every worker has been reaped.
    pub(super) stopped: Event,
    waiting: RefCell<Jobs<O>>,
    has_jobs: Event,
    batches_out: Cell<usize>,
    dispatchers: Cell<usize>,
    /// The answer to new jobs, once the pool takes no more.
    refusal: OnceCell<JobError>,
}

impl<O> Queue<O> {
    pub(super) fn new(processes: usize, max_message_size: usize) -> Self {
        Self {
            processes,
            max_message_size,
            pace: Cell::new(1),
            finished: Event::new(),
            terminated: Event::new(),
            stopped: Event::new(),
            waiting: RefCell::default(),
            has_jobs: Event::new(),
            batches_out: Cell::new(0),
            dispatchers: Cell::new(processes),
            refusal: OnceCell::new(),
        }
    }

    pub(super) fn submit(&self, jobs: Jobs<O>) {
        if let Some(refusal) = self.refusal.get() {
            return jobs.fail(refusal);
        }
        self.waiting.borrow_mut().append(jobs);
        self.has_jobs.set();
    }

    /// Waits for jobs, and takes up to `count`, but no more than one worker's share. Call
    /// [`Self::end_batch`] when they are all answered or given back. Cancel-safe.
    pub(super) async fn take_batch(&self, count: usize) -> Jobs<O> {
        while self.waiting.borrow().is_empty() {
            // This gives back the memory of a burst.
            self.waiting.take();
            self.has_jobs.clear();
            self.has_jobs.wait().await;
        }
        self.batches_out.update(|batches| batches + 1);
        let mut waiting = self.waiting.borrow_mut();
        let share = waiting.len().div_ceil(self.processes);
        waiting.take_front(count.min(share), BATCH_BYTES)
    }

    /// Puts jobs that never started back at the front.
    pub(super) fn give_back(&self, jobs: Jobs<O>) {
        if !jobs.is_empty() {
            self.waiting.borrow_mut().prepend(jobs);
            self.has_jobs.set();
        }
    }

    pub(super) fn end_batch(&self) {
        self.batches_out.update(|batches| batches - 1);
        self.check_finished();
    }

    pub(super) fn close(&self) {
        self.refusal.get_or_init(|| JobError::Closed);
        self.check_finished();
    }

    /// Answers the jobs that wait, and all later ones, with `error`. Running jobs go on.
    pub(super) fn fail(&self, error: JobError) {
        self.refusal.get_or_init(|| error.clone());
        self.waiting.take().fail(&error);
        self.check_finished();
    }

    pub(super) fn terminate(&self) {
        self.fail(JobError::Terminated);
        self.finished.set();
        self.terminated.set();
    }

    /// Notes that a dispatcher has gone. If it was cancelled, the pool cannot go on.
    pub(super) fn leave(&self, cancelled: bool) {
        if cancelled {
            self.terminate();
        }
        self.dispatchers.update(|count| count - 1);
        if self.dispatchers.get() == 0 {
            self.stopped.set();
        }
    }

    fn check_finished(&self) {
        let idle = self.batches_out.get() == 0 && self.waiting.borrow().is_empty();
        if idle && self.refusal.get().is_some() {
            self.finished.set();
        }
    }
}
