//! A loop's settings, and making a loop from them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use selectors::{Backend, Wakeup};

use super::{Core, EventLoop, Phase};
use crate::error::Context;
use crate::reactor::Reactor;
use crate::scheduler::Scheduler;
use crate::timers::Timers;

/// Settings for a new [`EventLoop`].
///
/// ```
/// use std::time::Duration;
/// use runtime::{EventLoop, time};
///
/// let event_loop = EventLoop::builder().virtual_time().build()?;
/// event_loop.block_on(time::sleep(Duration::from_secs(3600))); // Returns at once.
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    backend: Option<Backend>,
    pub(super) busy_poll: Option<Duration>,
    virtual_time: bool,
    portable: bool,
    debug: Option<Duration>,
    stall_limit: Duration,
    close_limit: Duration,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            backend: None,
            busy_poll: None,
            virtual_time: false,
            portable: setting("SELIO_PORTABLE").is_some_and(|value| value != "0"),
            debug: None,
            stall_limit: Duration::from_secs(15),
            close_limit: Duration::from_secs(60),
        }
    }
}

/// An environment variable, unless it is unset or empty.
fn setting(name: &str) -> Option<String> {
    let value = env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

impl Builder {
    /// Chooses the selector. The default is the one that `SELIO_SELECTOR` names, or else the best.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// Spins for up to `limit` before each sleep, which trades CPU for latency: an event that comes
    /// in that time is seen without the kernel having to wake the thread. Try 50 µs.
    pub fn busy_poll(self, limit: Duration) -> Self {
        Self { busy_poll: Some(limit), ..self }
    }

    /// Gives the loop a clock for tests, which stands still while there is work to do and jumps to
    /// the next deadline when there is none. While blocking work or a child is outstanding, it
    /// runs at real speed. Read it with [`time::now`](crate::time::now).
    pub fn virtual_time(self) -> Self {
        Self { virtual_time: true, ..self }
    }

    /// Does without Linux's own system calls (`eventfd`, `pidfd_open`, `splice`, pipe sizes), as on
    /// other systems. `SELIO_PORTABLE=1` does the same.
    pub fn portable(self) -> Self {
        Self { portable: true, ..self }
    }

    /// Reports to the exception handler each task or callback that holds the loop for longer than
    /// `limit` at one go, with its name and where it came from.
    pub fn debug(self, limit: Duration) -> Self {
        Self { debug: Some(limit), ..self }
    }

    /// How long a closing stream waits for a peer that takes none of its bytes. The default is 15 s.
    pub fn stall_limit(self, limit: Duration) -> Self {
        Self { stall_limit: limit, ..self }
    }

    /// How long shutdown waits in all for [cleanup tasks](EventLoop::spawn_cleanup), such as those
    /// that deliver buffered bytes. The default is 60 s. Writes to regular files and the standard
    /// streams finish regardless.
    pub fn close_limit(self, limit: Duration) -> Self {
        Self { close_limit: limit, ..self }
    }

    /// Makes the loop.
    ///
    /// # Errors
    /// If the back end is unknown or not available here, or the process is out of descriptors.
    pub fn build(self) -> io::Result<EventLoop> {
        let core = self.into_core().context(|| "cannot make an event loop")?;
        Ok(EventLoop { core: Rc::new(core), is_owner: true })
    }

    fn into_core(self) -> io::Result<Core> {
        let backend = self.backend.map(Ok).or_else(backend_from_environment).transpose()?;
        let wakeup = Arc::new(if self.portable { Wakeup::portable() } else { Wakeup::new() }?);
        Ok(Core {
            reactor: Rc::new(Reactor::new(backend, wakeup.clone())?),
            scheduler: Rc::new(Scheduler::new(wakeup, self.debug)?),
            timers: Rc::new(Timers::new(self.virtual_time)),
            reporter: Rc::default(),
            settings: self,
            phase: Cell::new(Phase::Idle),
            stopping: Cell::new(false),
            abandoned: Cell::new(false),
            ticks: Cell::new(0),
            woken: RefCell::default(),
            end_of_tick: RefCell::default(),
            watchers: RefCell::default(),
            locals: RefCell::default(),
        })
    }
}

fn backend_from_environment() -> Option<io::Result<Backend>> {
    let invalid = |error| io::Error::new(io::ErrorKind::InvalidInput, error);
    Some(setting("SELIO_SELECTOR")?.parse().map_err(invalid).context(|| "SELIO_SELECTOR"))
}

impl EventLoop {
    /// The selector's back end.
    pub fn backend(&self) -> Backend {
        self.core.reactor.backend()
    }

    /// Whether the loop does without Linux's own system calls. See [`Builder::portable`].
    pub fn is_portable(&self) -> bool {
        self.core.settings.portable
    }

    /// See [`Builder::stall_limit`].
    pub fn stall_limit(&self) -> Duration {
        self.core.settings.stall_limit
    }

    /// See [`Builder::close_limit`].
    pub fn close_limit(&self) -> Duration {
        self.core.settings.close_limit
    }
}
