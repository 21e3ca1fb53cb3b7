//! The worker's side of the start: how a process learns that it is a worker, and meets its parent.
//! A process that is one never returns to `main`.

use std::any::TypeId;
use std::error::Error;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::{env, fmt, process, thread};

use futures::FutureExt;
use futures::io::AllowStdIo;
use serde::de::DeserializeOwned;

use super::{Channel, Socket, codec, program};
use crate::exception::panic_message;
use crate::sys::worker as sys;

/// A worker's arguments are this, its role and its seat. Unlike an environment variable, they do
/// not pass on to programs that the worker runs.
pub(super) const FLAG: &str = "--selio-worker";

/// Every role that `main` has offered to play.
static ENTERED: Mutex<Vec<Role>> = Mutex::new(Vec::new());
/// Whether this process is playing one of them.
static AT_WORK: AtomicBool = AtomicBool::new(false);

/// A kind of worker. Across processes it goes by module and name alone.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Role {
    module: &'static str,
    name: &'static str,
    worker: TypeId,
}

impl Role {
    pub(crate) fn of<W: 'static>(module: &'static str, name: &'static str) -> Self {
        Self { module, name, worker: TypeId::of::<W>() }
    }

    /// Fails unless executing this program again will lead to this role, and no further.
    pub(super) fn check_entered(self) -> io::Result<()> {
        let entered = ENTERED.lock().unwrap_or_else(PoisonError::into_inner);
        let first =
            entered.iter().find(|role| (role.module, role.name) == (self.module, self.name));
        let problem = match first {
            _ if is_stray() => "make every `worker_entry` call first in `main`".to_owned(),
            Some(first) if *first == self => return Ok(()),
            Some(_) => "another worker type has the same NAME".to_owned(),
            None => format!("call `{}::worker_entry` for it first in `main`", self.module),
        };
        Err(self.cannot_start(io::ErrorKind::InvalidInput, problem))
    }

    /// Fails with `rule`, unless it `holds`.
    pub(crate) fn require(self, holds: bool, rule: &str) -> io::Result<()> {
        if holds { Ok(()) } else { Err(self.cannot_start(io::ErrorKind::InvalidInput, rule)) }
    }

    pub(super) fn cannot_start(self, kind: io::ErrorKind, reason: impl fmt::Display) -> io::Error {
        io::Error::new(kind, format!("cannot start {self}: {reason}"))
    }

    pub(super) fn argument(self) -> String {
        format!("{}:{}", self.module, self.name)
    }

    /// The seat that this process was started for, if it was started in this role.
    fn assigned_seat(self) -> Option<usize> {
        let mut arguments = env::args_os().skip(1);
        if arguments.next()? != FLAG || arguments.next()? != *self.argument() {
            return None;
        }
        arguments.next()?.to_str()?.parse().ok()
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} worker `{}`", self.module, self.name)
    }
}

/// Whether this process was started as a worker, and has gone on into `main` all the same.
fn is_stray() -> bool {
    env::args_os().nth(1).is_some_and(|first| first == FLAG) && !AT_WORK.load(Ordering::Relaxed)
}

/// Runs `work` and exits, if this process was started in `role`. Otherwise notes that it could be.
pub(crate) fn enter(role: Role, work: impl FnOnce(Parent) -> io::Result<()>) {
    program::note();
    let mut entered = ENTERED.lock().unwrap_or_else(PoisonError::into_inner);
    if !entered.contains(&role) {
        entered.push(role);
    }
    drop(entered);

    let Some(seat) = role.assigned_seat() else { return };
    AT_WORK.store(true, Ordering::Relaxed);
    program::take_name();
    if let Err(error) = Parent::meet(seat).and_then(work) {
        eprintln!("{role}: {error}");
        process::exit(1);
    }
    process::exit(0);
}

/// The parent, as a worker sees it. Its methods block: they are `async` only so that both sides
/// can share [`Channel`].
pub(crate) struct Parent {
    pub(crate) channel: Channel<AllowStdIo<UnixStream>>,
    /// The descriptor that all workers of this parent share.
    pub(crate) resource: OwnedFd,
    pub(crate) seat: usize,
}

impl Parent {
    fn meet(seat: usize) -> io::Result<Self> {
        // `killall` sends these to every process of the program. They are the parent's to act on.
        sys::shrug_off(libc::SIGINT)?;
        sys::shrug_off(libc::SIGHUP)?;
        let socket = UnixStream::from(sys::take_stdin()?);
        let mut lifeline = PipeReader::from(sys::receive_descriptor(socket.as_fd())?);
        let resource = sys::receive_descriptor(socket.as_fd())?;
        // A thread notices the parent's death even while a job runs. `PR_SET_PDEATHSIG` would
        // fire when the thread that spawned us ends, and only Linux has it.
        thread::Builder::new().name("lifeline".into()).spawn(move || {
            let _ = lifeline.read_exact(&mut [0]);
            sys::kill_own_group()
        })?;
        Ok(Self { channel: Channel::new(AllowStdIo::new(socket)), resource, seat })
    }

    /// Runs `init` on the parent's configuration, and tells the parent how that went: an empty
    /// message, or the reason for failing. Gives `None` if it failed.
    pub(crate) async fn initialize<C: DeserializeOwned + 'static, W>(
        &mut self,
        init: impl AsyncFnOnce(C) -> Result<W, Box<dyn Error>>,
    ) -> io::Result<Option<W>> {
        let config = self.channel.receive().await?;
        let attempt = async {
            let config = codec::decode(config)
                .map_err(|error| format!("cannot decode its configuration: {error}"))?;
            init(config).await.map_err(|error| format!("its initializer failed: {error}"))
        };
        let outcome = AssertUnwindSafe(attempt).catch_unwind().await.unwrap_or_else(|panic| {
            Err(format!("its initializer panicked: {}", panic_message(&*panic)))
        });
        self.channel.send(outcome.as_ref().err().map(String::as_bytes)).await?;
        if outcome.is_err() {
            // If we exited now, the parent might see the exit before the reason.
            self.channel.has_message().await?;
        }
        Ok(outcome.ok())
    }

    /// Gives the resource, and the channel in a form that waits on a loop.
    pub(crate) fn into_async(self) -> io::Result<(OwnedFd, Channel<Socket>)> {
        let socket = Socket::new(self.channel.into_socket().into_inner())?;
        Ok((self.resource, Channel::new(socket)))
    }
}
