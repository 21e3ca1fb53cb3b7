//! A pool's settings, and its start.

use std::os::fd::AsFd;
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, io};

use super::dispatcher::{Desk, Limits};
use super::ledger::Ledger;
use super::queue::Queue;
use super::work::role;
use super::{Pool, Worker};
use crate::error::Context;
use crate::worker::{Launcher, START_TIMEOUT, Seat, codec};
use crate::{EventLoop, spawn};

/// The settings of a [`Pool`] that has not started. See [`Pool::builder`].
#[must_use = "a pool does nothing until `start` is awaited"]
pub struct Builder<W: Worker> {
    config: W::Config,
    processes: Option<usize>,
    limits: Limits,
    start_timeout: Duration,
    max_message_size: usize,
}

impl<W: Worker> Builder<W> {
    pub(super) fn new(config: W::Config) -> Self {
        Self {
            config,
            processes: None,
            limits: Limits { tasks: usize::MAX, task_timeout: Duration::MAX },
            start_timeout: START_TIMEOUT,
            max_message_size: codec::MAX_SIZE,
        }
    }

    /// Keeps this many workers, up to 4,096. The default is the CPUs that this process may use.
    pub fn processes(mut self, count: usize) -> Self {
        self.processes = Some(count);
        self
    }

    /// Replaces each worker after it has run this many jobs, however they were batched. By default
    /// a worker stays for good.
    pub fn max_tasks_per_child(mut self, count: usize) -> Self {
        self.limits.tasks = count;
        self
    }

    /// Fails a job that runs for longer than this, and kills its worker along with any programs
    /// that it started. Time in the queue does not count, and the limit may be applied about 10 ms
    /// late. A departing worker's destructor gets as long, and at least 10 s. By default there is
    /// no limit on either.
    pub fn task_timeout(mut self, limit: Duration) -> Self {
        self.limits.task_timeout = limit;
        self
    }

    /// Counts an initializer that takes longer than this as failed. The default is a minute.
    pub fn start_timeout(mut self, limit: Duration) -> Self {
        self.start_timeout = limit;
        self
    }

    /// Fails a job whose input or output encodes to more bytes than this. The default, and the
    /// most that can be set, is 1 GiB.
    pub fn max_message_size(mut self, bytes: usize) -> Self {
        self.max_message_size = bytes;
        self
    }

    /// Starts the workers, and waits until every one has run [`Worker::init`].
    ///
    /// Cancelling this kills those that have started.
    ///
    /// # Errors
    ///
    /// Fails before starting anything if a setting is out of range, or if `main` has not called
    /// [`worker_entry`](super::worker_entry) for `W`. Fails with the cause, leaving no process
    /// behind, if a worker cannot be spawned or its initializer fails.
    pub async fn start(self) -> io::Result<Pool<W>> {
        let processes = role::<W>().count("processes", self.processes)?;
        let require = |holds, rule| role::<W>().require(holds, rule);
        require(self.limits.tasks > 0, "`max_tasks_per_child` must be at least 1")?;
        require(!self.limits.task_timeout.is_zero(), "`task_timeout` must not be 0")?;
        require(self.max_message_size <= codec::MAX_SIZE, "`max_message_size` is above 1 GiB")?;

        let sharing = || format!("cannot share memory with {processes} pool workers");
        let file = Ledger::file(processes, EventLoop::current().is_portable()).context(sharing)?;
        let ledgers = (0..processes).map(|seat| Ledger::map(file.as_fd(), seat));
        let ledgers = ledgers.collect::<io::Result<Vec<_>>>().context(sharing)?;
        let setup = (self.config, self.max_message_size);
        let launcher = Launcher::new(role::<W>(), &setup, file, self.start_timeout)?;
        let seats = Seat::start_all(&Rc::new(launcher), processes).await?;

        let queue = Rc::new(Queue::new(processes, self.max_message_size));
        let dispatch = |(seat, ledger)| {
            spawn(Desk::new(ledger, queue.clone(), self.limits).run(seat)).named(W::NAME)
        };
        let _dispatchers = seats.into_iter().zip(ledgers).map(dispatch).collect();
        Ok(Pool { queue, _dispatchers })
    }
}

impl<W: Worker> fmt::Debug for Builder<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("worker", &W::NAME)
            .field("processes", &self.processes)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}
