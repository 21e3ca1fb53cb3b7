//! A pool of worker processes, for work that needs more cores or might crash: `multiprocessing.Pool`
//! as part of the loop.
//!
//! Every job gets one answer, and no job runs twice. A panic, crash, kill or timeout costs the job
//! that was running and no other, and the worker is replaced. Jobs travel in batches that size
//! themselves, so there is no chunk size to choose.
//!
//! A worker is this same program, executed again. [`worker_entry`], first in `main`, is where it
//! turns off. Workers have `/dev/null` for input and share the parent's output. They get no Ctrl-C,
//! may not read the terminal, and die with the parent.
//!
//! ```standalone_crate
//! use runtime::pool::{self, Pool, Worker};
//!
//! struct Square;
//!
//! impl Worker for Square {
//!     const NAME: &'static str = "square";
//!     type Config = ();
//!     type Input = u64;
//!     type Output = u64;
//!
//!     fn init((): ()) -> Result<Self, Box<dyn std::error::Error>> {
//!         Ok(Square)
//!     }
//!
//!     fn run(&mut self, input: u64) -> u64 {
//!         input * input
//!     }
//! }
//!
//! fn main() -> std::io::Result<()> {
//!     pool::worker_entry::<Square>();
//!     runtime::block_on(async {
//!         let pool = Pool::<Square>::builder(()).processes(2).start().await?;
//!         assert_eq!(pool.apply(7).await?, 49);
//!         assert_eq!(pool.map(1..=3).await, [Ok(1), Ok(4), Ok(9)]);
//!         pool.join().await;
//!         Ok(())
//!     })
//! }
//! ```
//!
//! # Testing code that uses a pool
//!
//! The `main` of an ordinary test binary is not yours, so it cannot call [`worker_entry`]. Give the
//! test target `harness = false` in `Cargo.toml` and write its `main`: first `worker_entry`, then
//! the tests. The `libtest-mimic` crate gives back filtering and `cargo nextest`.

mod answers;
mod builder;
mod dispatcher;
mod error;
mod imap;
mod inbox;
mod jobs;
mod ledger;
mod queue;
mod reply;
mod work;

use std::fmt;
use std::rc::Rc;

use futures::Stream;

pub use answers::{Job, Map};
pub use builder::Builder;
pub use error::JobError;
pub use work::{Worker, worker_entry};

use crate::Task;
use imap::Window;
use inbox::{Inbox, Taking};
use jobs::Jobs;
use queue::Queue;

/// Worker processes that run `W`'s jobs, first come first served. The [module](self) has an example.
///
/// Jobs are handed out by tasks, so only while the loop runs. Dropping the pool kills its workers,
/// and answers the jobs that are left with [`JobError::Terminated`]; [`join`](Self::join) lets
/// them finish.
#[must_use = "dropping a pool kills its workers"]
pub struct Pool<W: Worker> {
    queue: Rc<Queue<W::Output>>,
    _dispatchers: Vec<Task<()>>,
}

impl<W: Worker> Pool<W> {
    /// Begins a pool whose workers will each be given `config` in [`Worker::init`].
    pub fn builder(config: W::Config) -> Builder<W> {
        Builder::new(config)
    }

    /// How many workers the pool keeps.
    pub fn processes(&self) -> usize {
        self.queue.processes
    }

    /// Queues one job at once. Await the result for its answer, now or later.
    pub fn apply(&self, input: W::Input) -> Job<W::Output> {
        Job(self.map([input]).0)
    }

    /// Queues a job for each input at once. Await the result for all the answers, in order.
    ///
    /// This reads and encodes every input before it returns. For endless or very large input, use
    /// [`imap`](Self::imap).
    pub fn map(&self, inputs: impl IntoIterator<Item = W::Input>) -> Map<W::Output> {
        let mut inputs = inputs.into_iter();
        let inbox = Inbox::new(Taking::AllAtOnce, inputs.size_hint().0);
        self.queue.submit(Jobs::encode(|_| inputs.next(), &inbox, self.queue.max_message_size));
        Map(inbox)
    }

    /// Gives the answers one by one, in the order of the inputs.
    ///
    /// It reads only a window ahead of the answers that were taken: for each worker, 1,024 inputs if
    /// jobs are tiny, 16 if they are slow, and as few as 2 if they are large. Inputs that it reads
    /// after the pool has closed get [`JobError::Closed`]. Waiting for an answer is cancel-safe.
    pub fn imap<I: IntoIterator<Item = W::Input>>(
        &self,
        inputs: I,
    ) -> impl Stream<Item = Result<W::Output, JobError>> + Unpin + use<W, I> {
        Window::new(self.queue.clone(), inputs.into_iter(), Taking::InOrder)
    }

    /// Like [`imap`](Self::imap), but gives each answer as soon as it comes, so that one slow job
    /// does not hold the window back.
    pub fn imap_unordered<I: IntoIterator<Item = W::Input>>(
        &self,
        inputs: I,
    ) -> impl Stream<Item = Result<W::Output, JobError>> + Unpin + use<W, I> {
        Window::new(self.queue.clone(), inputs.into_iter(), Taking::AsTheyCome)
    }

    /// Takes no more jobs: later ones get [`JobError::Closed`]. Those already queued still run, and
    /// then the workers drop their state and exit.
    pub fn close(&self) {
        self.queue.close();
    }

    /// Closes the pool, and waits until every job is answered and every worker has exited.
    ///
    /// Cancel-safe: the pool stays closed, and goes on finishing.
    pub async fn join(&self) {
        self.close();
        self.queue.stopped.wait().await;
    }

    /// Kills the workers and waits until they are gone. Jobs with no answer yet get
    /// [`JobError::Terminated`], and so do later ones unless the pool was closed before.
    ///
    /// Cancel-safe: once polled, the pool goes on ending.
    pub async fn terminate(&self) {
        self.queue.terminate();
        self.queue.stopped.wait().await;
    }
}

impl<W: Worker> fmt::Debug for Pool<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("worker", &W::NAME)
            .field("processes", &self.processes())
            .finish_non_exhaustive()
    }
}
