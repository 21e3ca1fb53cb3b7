//! A stream of the signals that a task asked for. Receiving takes one delivery and nothing else,
//! so a cancelled wait loses none.

use std::collections::{BTreeSet, VecDeque};
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use futures::stream::{FusedStream, Stream};

use super::hub::Waiter;
use super::number::Signal;
use crate::sys::signal::Listener;
use crate::{EventLoop, poll_budget};

/// Listens for a set of signals, from its creation until it is dropped. As a [`Stream`] it never
/// ends.
///
/// Each delivery gives one item, however long the loop was busy. The system itself merges a signal
/// with one of the same number that is still pending. Different signals take turns, so a flood of
/// one cannot hold back another; their order of arrival is not kept.
///
/// The [module's page](crate::signal) has an example.
#[must_use = "dropping it stops listening"]
pub struct Signals {
    listeners: VecDeque<Listener>,
    waiter: Waiter,
}

impl Signals {
    /// Starts listening for `signals`. One that is named twice counts once.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](io::ErrorKind::InvalidInput) for an empty set, for a number that is no
    /// signal, for `KILL` and `STOP`, which cannot be caught, and for the faults `BUS`, `FPE`, `ILL`
    /// and `SEGV`. The system's error if there is no descriptor left for the loop's self-pipe.
    ///
    /// # Panics
    ///
    /// If no loop is running on this thread.
    #[track_caller]
    pub fn new(signals: impl IntoIterator<Item = Signal>) -> io::Result<Signals> {
        Signals::on(&EventLoop::current(), BTreeSet::from_iter(signals))
    }

    pub(super) fn on(event_loop: &EventLoop, signals: BTreeSet<Signal>) -> io::Result<Signals> {
        if signals.is_empty() {
            let message = "cannot listen for an empty set of signals";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let waiter = Waiter::new(event_loop)?;
        let listeners = signals.into_iter().map(Signal::listen).collect::<io::Result<_>>()?;
        Ok(Signals { listeners, waiter })
    }

    /// Waits for the next signal. Cancel-safe.
    pub async fn recv(&mut self) -> Signal {
        poll_fn(|cx| self.poll_recv(cx)).await
    }

    fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Signal> {
        self.waiter.wait(cx.waker());
        if self.listeners.iter().any(Listener::is_pending) {
            ready!(poll_budget(cx));
        }
        self.try_recv().map_or(Poll::Pending, Poll::Ready)
    }

    /// Takes a signal that has already arrived, if there is one.
    pub fn try_recv(&mut self) -> Option<Signal> {
        let index = self.listeners.iter_mut().position(Listener::take)?;
        let signal = Signal::from_raw(self.listeners[index].signal());
        self.listeners.rotate_left(index + 1);
        Some(signal)
    }
}

impl Stream for Signals {
    type Item = Signal;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Signal>> {
        self.get_mut().poll_recv(cx).map(Some)
    }
}

impl FusedStream for Signals {
    fn is_terminated(&self) -> bool {
        false
    }
}

impl fmt::Debug for Signals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let signals = self.listeners.iter().map(|listener| Signal::from_raw(listener.signal()));
        f.debug_tuple("Signals").field(&BTreeSet::from_iter(signals)).finish()
    }
}
