//! The signal to stop that a program shares with its servers and their handlers.

use std::fmt;
use std::io;
use std::pin::pin;
use std::rc::Rc;

use futures::future::{Either, select};

use crate::signal::{Signal, Signals};
use crate::sync::Event;
use crate::{Task, spawn};

/// Tells servers and handlers that it is time to stop. Clones share one state.
///
/// A [`Server`](super::Server) that was [given](super::Server::shutdown_on) it stops accepting,
/// waits for its connections up to a deadline, and cuts off the rest. A handler that holds a clone
/// can end sooner, at a point of its own choosing, with [`interrupt`](Self::interrupt).
#[derive(Clone, Default)]
pub struct Shutdown(Rc<Stages>);

#[derive(Default)]
struct Stages {
    triggered: Event,
    hurried: Event,
    _listener: Option<Task<()>>,
}

impl Shutdown {
    /// One that only [`trigger`](Self::trigger) triggers.
    pub fn new() -> Self {
        Self::default()
    }

    /// One that SIGINT and SIGTERM trigger too. A further SIGINT, from someone who will not wait,
    /// [hurries](Self::hurry) it. The signals act as before once the last clone is dropped.
    ///
    /// # Errors
    /// The signals cannot be listened for.
    ///
    /// # Panics
    /// If no loop is running.
    #[track_caller]
    pub fn on_signals() -> io::Result<Self> {
        let mut signals = Signals::new([Signal::INT, Signal::TERM])?;
        let (triggered, hurried) = (Event::new(), Event::new());
        let (trigger, hurry) = (triggered.clone(), hurried.clone());
        let listener = spawn(async move {
            loop {
                if signals.recv().await == Signal::INT && trigger.is_set() {
                    hurry.set();
                }
                trigger.set();
            }
        });
        Ok(Self(Rc::new(Stages { triggered, hurried, _listener: Some(listener) })))
    }

    /// Starts the shutdown. Calling it again does nothing.
    pub fn trigger(&self) {
        self.0.triggered.set();
    }

    /// Starts the shutdown if need be, and ends the servers' grace periods now.
    pub fn hurry(&self) {
        self.trigger();
        self.0.hurried.set();
    }

    /// Whether the shutdown has started.
    pub fn is_triggered(&self) -> bool {
        self.0.triggered.is_set()
    }

    /// Waits until the shutdown has started. Cancel-safe.
    pub async fn wait(&self) {
        self.0.triggered.wait().await;
    }

    /// Runs `future` until the shutdown starts, and then drops it and gives `None`. It is as
    /// cancel-safe as `future` is.
    pub async fn interrupt<F: Future>(&self, future: F) -> Option<F::Output> {
        match select(self.0.triggered.wait(), pin!(future)).await {
            Either::Left(_) => None,
            Either::Right((output, _)) => Some(output),
        }
    }

    pub(super) async fn hurried(&self) {
        self.0.hurried.wait().await;
    }
}

impl fmt::Debug for Shutdown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shutdown").field("triggered", &self.is_triggered()).finish_non_exhaustive()
    }
}
