//! A flag that tasks can wait for. Nobody is in the list while it is set.

use std::cell::Cell;
use std::fmt;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use super::wait_list::{Place, WaitList};
use crate::poll_budget;

/// A flag that tasks can wait for. Clones share it.
#[derive(Clone, Default)]
pub struct Event(Rc<Shared>);

#[derive(Default)]
struct Shared {
    is_set: Cell<bool>,
    waiters: WaitList,
}

impl Event {
    /// Makes an event that is not set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the flag and wakes every waiter. They return even if it is cleared before they run.
    pub fn set(&self) {
        self.0.is_set.set(true);
        self.0.waiters.wake_all();
    }

    /// Clears the flag, so that later waits last until the next [`set`](Self::set).
    pub fn clear(&self) {
        self.0.is_set.set(false);
    }

    /// Whether the flag is set.
    pub fn is_set(&self) -> bool {
        self.0.is_set.get()
    }

    /// Waits until the flag is set. The future borrows nothing. Cancel-safe.
    #[inline]
    pub fn wait(&self) -> EventWait {
        EventWait { event: self.0.clone(), place: Place::default() }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("is_set", &self.is_set()).finish()
    }
}

/// The future of [`Event::wait`]. Polling it after it was ready starts another wait.
#[must_use = "futures do nothing unless awaited"]
pub struct EventWait {
    event: Rc<Shared>,
    place: Place,
}

impl Future for EventWait {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { event, place } = &mut *self;
        if event.is_set.get() && !place.is_taken() {
            return poll_budget(cx);
        }
        event.waiters.poll(place, cx)
    }
}

impl Drop for EventWait {
    #[inline]
    fn drop(&mut self) {
        self.event.waiters.leave(&mut self.place);
    }
}

impl fmt::Debug for EventWait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventWait").finish_non_exhaustive()
    }
}
