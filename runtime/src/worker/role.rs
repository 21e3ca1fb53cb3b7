//! Kinds of worker, and which of them this program's `main` can play.

use std::any::TypeId;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::{env, fmt, io, thread};

/// A worker's arguments are this, its role and its seat. Unlike an environment variable, they do
/// not pass on to programs that the worker runs.
pub(super) const FLAG: &str = "--selio-worker";

/// A count above this is a slip, and trying it would bring the machine down.
const MOST_WORKERS: usize = 4096;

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

    /// Notes that `main` can play this role. If this process was started for it, gives its seat.
    pub(super) fn offer(self) -> Option<usize> {
        let mut entered = ENTERED.lock().unwrap_or_else(PoisonError::into_inner);
        if !entered.contains(&self) {
            entered.push(self);
        }
        self.assigned_seat().inspect(|_| AT_WORK.store(true, Ordering::Relaxed))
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

    /// How many workers to keep, if the `setting` of that name asks for `count`.
    pub(crate) fn count(self, setting: &str, count: Option<usize>) -> io::Result<usize> {
        let cpus = || thread::available_parallelism().map_or(1, NonZero::get).min(MOST_WORKERS);
        let count = count.unwrap_or_else(cpus);
        let rule = format!("`{setting}` must be from 1 to {MOST_WORKERS}, not {count}");
        self.require((1..=MOST_WORKERS).contains(&count), &rule).map(|()| count)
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
