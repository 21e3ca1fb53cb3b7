//! A pre-fork server's settings, and its start.

use std::marker::PhantomData;
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, io};

use super::crew::{Crew, Periods};
use super::service::role;
use super::{Prefork, Service};
use crate::server::Listener;
use crate::signal::{Signal, Signals};
use crate::worker::{Launcher, START_TIMEOUT};

/// The settings of a [`Prefork`] server that has not started. See [`Prefork::builder`].
#[must_use = "a server does nothing until `start` is awaited"]
pub struct Builder<S: Service> {
    config: S::Config,
    workers: Option<usize>,
    periods: Periods,
    start_timeout: Duration,
    signals: bool,
}

impl<S: Service> Builder<S> {
    pub(super) fn new(config: S::Config) -> Self {
        let periods = Periods { grace: Duration::from_secs(10), handover: Duration::from_secs(30) };
        Self { config, workers: None, periods, start_timeout: START_TIMEOUT, signals: true }
    }

    /// Keeps this many workers, up to 4,096. The default is the CPUs that this process may use.
    pub fn workers(mut self, count: usize) -> Self {
        self.workers = Some(count);
        self
    }

    /// How long a stop waits for open connections before it cuts them: 10 s by default. A worker
    /// that has not exited half a second after that is killed.
    pub fn grace_period(mut self, period: Duration) -> Self {
        self.periods.grace = period;
        self
    }

    /// How long the workers that a reload replaces may go on with their open connections, before
    /// their grace period begins: 30 s by default. A stop ends it early.
    pub fn handover_period(mut self, period: Duration) -> Self {
        self.periods.handover = period;
        self
    }

    /// Counts an initializer that takes longer than this as failed. The default is a minute.
    pub fn start_timeout(mut self, limit: Duration) -> Self {
        self.start_timeout = limit;
        self
    }

    /// Leaves this process's signals alone, for a program that calls [`Prefork::reload`] and
    /// [`Prefork::stop`] itself. [`Prefork::run`] then only waits for a failure.
    pub fn without_signals(mut self) -> Self {
        self.signals = false;
        self
    }

    /// Starts the workers on a TCP or Unix `listener`, and waits until every one has run
    /// [`Service::init`]. From here on `SIGHUP`, `SIGINT` and `SIGTERM` wait for [`Prefork::run`].
    ///
    /// Cancelling this kills the workers that have started.
    ///
    /// # Errors
    ///
    /// Fails before starting anything if `workers` is out of range, or `main` has not called
    /// [`worker_entry`](super::worker_entry) for `S`. Fails with the cause, leaving no process
    /// behind, if a worker cannot be spawned or its initializer fails.
    pub async fn start(self, listener: impl Into<Listener>) -> io::Result<Prefork<S>> {
        let workers = role::<S>().count("workers", self.workers)?;
        let listener = match listener.into() {
            Listener::Tcp(listener) => listener.into_async().into_inner().into(),
            Listener::Unix(listener) => listener.into_async().into_inner().into(),
        };
        let setup = (self.config, self.periods.grace);
        let launcher = Rc::new(Launcher::new(role::<S>(), &setup, listener, self.start_timeout)?);
        let crew = Crew::start(&launcher, workers, self.periods).await?;
        let listen = |signals: &[Signal]| {
            self.signals.then(|| Signals::new(signals.iter().copied())).transpose()
        };
        let (reloads, stops) = (listen(&[Signal::HUP])?, listen(&[Signal::INT, Signal::TERM])?);
        Ok(Prefork { launcher, crew, retired: Vec::new(), reloads, stops, service: PhantomData })
    }
}

impl<S: Service> fmt::Debug for Builder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("service", &S::NAME)
            .field("workers", &self.workers)
            .field("periods", &self.periods)
            .finish_non_exhaustive()
    }
}
