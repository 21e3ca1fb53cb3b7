//! What a pool's worker process does: take a batch, run its jobs, say so, and wait for the next.
//! No loop runs here, so a job may block, or call `block_on`.

use std::error::Error;
use std::io;
use std::os::fd::AsFd;
use std::panic::{AssertUnwindSafe, catch_unwind};

use futures::FutureExt;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ledger::Ledger;
use super::{JobError, reply};
use crate::exception::panic_message;
use crate::worker::{self, Parent, Role, codec};

/// The work that a [`Pool`](super::Pool) does, and the state that each of its processes keeps.
///
/// # What can cross
///
/// Configurations, inputs and outputs travel as MessagePack with field names. Skipped fields,
/// flattened fields, tagged and untagged enums and NaN all arrive as they were sent. `Some(None)`,
/// `Some(())`, and 128-bit integers inside flattened fields or untagged enums fail their job with
/// [`JobError::Encoding`]. As in every format, an untagged enum arrives as the first variant that
/// fits.
///
/// An input or output of type `Vec<u8>` is copied whole. Inside another type, mark it with
/// `#[serde(with = "serde_bytes")]` for the same speed.
pub trait Worker: Sized + 'static {
    /// Tells this kind of worker from the program's others, and shows in `ps`.
    const NAME: &'static str;
    /// What every worker starts from.
    type Config: Serialize + DeserializeOwned + 'static;
    /// What a job is given.
    type Input: Serialize + DeserializeOwned + 'static;
    /// What a job gives back.
    type Output: Serialize + DeserializeOwned + 'static;

    /// Runs once in each new process, before its first job: multiprocessing's `initializer`.
    ///
    /// # Errors
    ///
    /// An error or a panic here fails [`start`](super::Builder::start). In a replacement worker it
    /// is tried again after growing pauses, and after a few seconds it breaks the pool.
    fn init(config: Self::Config) -> Result<Self, Box<dyn Error>>;

    /// Runs one job. After a panic, `self` is dropped and a new process takes over.
    fn run(&mut self, input: Self::Input) -> Self::Output;
}

/// Becomes a `W` worker and never returns, if this process was started as one. Otherwise returns
/// at once.
///
/// Call it first in `main`, once for each [`Worker`] type: whatever comes before it runs in every
/// worker too. If a worker starts a pool of its own, name the inner pool's type first.
pub fn worker_entry<W: Worker>() {
    worker::enter(role::<W>(), |parent| {
        work::<W>(parent).now_or_never().expect("a worker's socket blocks, so it is never pending")
    });
}

pub(super) fn role<W: Worker>() -> Role {
    Role::of::<W>("pool", W::NAME)
}

async fn work<W: Worker>(mut parent: Parent) -> io::Result<()> {
    let mut ledger = Ledger::map(parent.resource.as_fd(), parent.seat)?;
    let init = async |(config, limit)| Ok((W::init(config)?, limit));
    let Some((mut worker, limit)) = parent.initialize(init).await? else { return Ok(()) };
    let mut reply = Vec::new();
    while parent.channel.has_message().await? {
        let inputs = parent.channel.receive().await?;
        let unwritten = run_batch(&mut worker, inputs, &mut ledger, &mut reply, limit);
        parent.channel.send([unwritten]).await?;
        parent.channel.trim();
        codec::trim(&mut reply);
    }
    Ok(())
}

// ANCHOR: run_batch
/// Runs jobs until the batch is done, the parent takes the rest back, a job panics or the ledger
/// is full. Gives the reply that did not fit, or nothing.
fn run_batch<'a, W: Worker>(
    worker: &mut W,
    mut inputs: &[u8],
    ledger: &mut Ledger,
    reply: &'a mut Vec<u8>,
    limit: usize,
) -> &'a [u8] {
    ledger.rewind();
    while let Some(input) = codec::pop_frame(&mut inputs)
        && ledger.start_job()
    {
        let outcome = run_job(worker, input, reply, limit);
        if let Err(error) = &outcome {
            reply::write_error(error, reply);
        }
        if !ledger.write(reply) {
            return reply;
        }
        if let Err(JobError::Panicked(_)) = outcome {
            break;
        }
    }
    &[]
}
// ANCHOR_END: run_batch

#[inline]
fn run_job<W: Worker>(
    worker: &mut W,
    input: &[u8],
    reply: &mut Vec<u8>,
    limit: usize,
) -> Result<(), JobError> {
    reply.clear();
    let job = AssertUnwindSafe(|| {
        let input = codec::decode(input)
            .map_err(|reason| JobError::encoding("decode the input", &reason))?;
        reply::write_output(&worker.run(input), reply, limit)
    });
    catch_unwind(job).unwrap_or_else(|panic| Err(JobError::Panicked(panic_message(&*panic).into())))
}
