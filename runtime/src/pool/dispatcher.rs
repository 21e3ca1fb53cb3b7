//! The task that feeds one worker, gathers its replies, and replaces it when it goes.
//!
//! A batch is sized from the one before it, to take half a [`SLICE`]. That is only a guess, so when
//! a slice is over the dispatcher takes the replies so far and every job that has not started. A
//! slow job therefore holds up no other for longer than a slice.

use std::io;
use std::mem;
use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures::future::select;
use serde::de::DeserializeOwned;

use super::jobs::Jobs;
use super::ledger::Ledger;
use super::queue::Queue;
use super::{JobError, reply};
use crate::time::timeout;
use crate::worker::{Channel, Seat, Socket, codec};

const SLICE: Duration = Duration::from_millis(10);
/// A batch is at most this many times the last.
const GROWTH: usize = 8;
/// The most jobs in a batch.
const LARGEST: usize = 8192;
/// A job fails once this many workers in a row have died before they could start it.
const BOUNCES: u32 = 3;

/// What one worker may do.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub(super) tasks: usize,
    pub(super) task_timeout: Duration,
}

impl Limits {
    /// The limit on what is no job's time: moving a batch or a reply, and exiting.
    fn patience(self) -> Duration {
        self.task_timeout.max(Duration::from_secs(10))
    }
}

/// All that outlives any one worker.
pub(super) struct Desk<O> {
    queue: Rc<Queue<O>>,
    limits: Limits,
    ledger: Ledger,
    /// The unanswered jobs that the worker holds.
    batch: Jobs<O>,
    /// How many jobs of this batch have been answered, while one is out.
    answered: Option<usize>,
    /// How many more jobs this worker may run.
    allowance: usize,
    bounces: u32,
    replies: Vec<u8>,
    done: bool,
}

/// Why a worker that is still alive has to go.
enum Leave {
    Retired,
    Overran,
}

impl<O: DeserializeOwned + 'static> Desk<O> {
    pub(super) fn new(ledger: Ledger, queue: Rc<Queue<O>>, limits: Limits) -> Self {
        Self {
            queue,
            limits,
            ledger,
            batch: Jobs::default(),
            answered: None,
            allowance: 0,
            bounces: 0,
            replies: Vec::new(),
            done: false,
        }
    }

    pub(super) async fn run(mut self, mut seat: Seat) {
        let queue = self.queue.clone();
        select(queue.finished.wait(), pin!(self.keep_working(&mut seat))).await;
        select(queue.terminated.wait(), pin!(seat.dismiss(self.limits.patience()))).await;
        seat.kill().await;
        self.done = true;
    }

    // ANCHOR: keep_working
    /// Goes through one worker after another, until there is no need or no way to start the next.
    async fn keep_working(&mut self, seat: &mut Seat) {
        loop {
            self.allowance = self.limits.tasks;
            match seat.watch(async |channel| self.feed(channel).await).await {
                Ok(Leave::Retired) => seat.dismiss(self.limits.patience()).await,
                Ok(Leave::Overran) => {
                    seat.kill().await;
                    self.settle(JobError::TimedOut(self.limits.task_timeout));
                }
                Err(ending) => {
                    if !self.settle(JobError::from_ending(&ending)) {
                        seat.report(ending);
                    }
                }
            }
            if self.queue.finished.is_set() {
                return;
            }
            let made_progress = self.allowance < self.limits.tasks;
            if let Err(error) = seat.restart(made_progress).await {
                return self.queue.fail(JobError::Broken(error.to_string().into()));
            }
        }
    }
    // ANCHOR_END: keep_working

    /// Hands one worker batch after batch. Fails if its socket does.
    async fn feed(&mut self, channel: &mut Channel<Socket>) -> io::Result<Leave> {
        while self.allowance > 0 {
            // Any input of a batch that never began may be to blame, so the first now goes alone.
            let size = if self.bounces > 0 { 1 } else { self.queue.pace.get() };
            self.batch = self.queue.take_batch(size.min(self.allowance)).await;
            self.answered = Some(0);
            self.ledger.open(self.batch.len());
            match self.run_batch(channel).await {
                Ok(()) => self.end_batch(),
                Err(error) if error.kind() == io::ErrorKind::TimedOut => return Ok(Leave::Overran),
                Err(error) => return Err(error),
            }
        }
        Ok(Leave::Retired)
    }

    async fn run_batch(&mut self, channel: &mut Channel<Socket>) -> io::Result<()> {
        let began = Instant::now();
        timeout(self.limits.patience(), channel.send(self.batch.inputs())).await??;

        if self.batch.len() > 1 && timeout(SLICE, channel.has_message()).await.is_err() {
            let kept = self.ledger.take_back();
            self.read_ledger();
            let running = self.batch.take_front(kept.saturating_sub(self.answered()), usize::MAX);
            self.queue.give_back(mem::replace(&mut self.batch, running));
        }
        // At most one job is unfinished now, so this is that job's own time.
        timeout(self.limits.task_timeout, channel.has_message()).await??;

        let unwritten = timeout(self.limits.patience(), channel.receive()).await??;
        self.read_ledger();
        self.answer_from(unwritten);
        self.queue.pace.set(next_size(self.answered(), began.elapsed(), !unwritten.is_empty()));
        channel.trim();
        Ok(())
    }

    /// Accounts for the batch of a worker that is dead. Says whether a job had to pay for it.
    fn settle(&mut self, cause: JobError) -> bool {
        if self.answered.is_none() {
            return false;
        }
        self.read_ledger();
        let started = self.ledger.started();
        self.bounces += u32::from(started == 0);
        let pays = started > self.answered() || self.bounces >= BOUNCES;
        if pays {
            self.answer(Err(cause));
        }
        self.end_batch();
        pays
    }

    fn end_batch(&mut self) {
        self.answered = None;
        self.queue.give_back(mem::take(&mut self.batch));
        self.queue.end_batch();
    }

    fn answered(&self) -> usize {
        self.answered.unwrap_or(0)
    }

    fn read_ledger(&mut self) {
        let mut replies = mem::take(&mut self.replies);
        self.ledger.read(&mut replies);
        self.answer_from(&replies);
        self.replies = replies;
    }

    fn answer_from(&mut self, mut replies: &[u8]) {
        while let Some(reply) = codec::pop_frame(&mut replies) {
            self.answer(reply::read(reply));
            if reply::is_panic(reply) {
                // The panic may have left the worker's state half changed.
                self.allowance = 0;
            }
        }
    }

    #[inline]
    fn answer(&mut self, answer: Result<O, JobError>) {
        self.batch.answer(answer);
        self.answered = Some(self.answered() + 1);
        self.allowance = self.allowance.saturating_sub(1);
        self.bounces = 0;
    }
}

impl<O> Drop for Desk<O> {
    fn drop(&mut self) {
        self.queue.leave(!self.done);
    }
}

/// How many jobs would fill half a slice, given that `done` took `elapsed`.
fn next_size(done: usize, elapsed: Duration, ledger_was_full: bool) -> usize {
    let in_half_a_slice = done as f64 * (SLICE / 2).div_duration_f64(elapsed);
    let most = if ledger_was_full { done } else { done * GROWTH };
    (in_half_a_slice as usize).min(most).clamp(1, LARGEST)
}
