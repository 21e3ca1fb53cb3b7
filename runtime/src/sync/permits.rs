//! A fair counter: the heart of the semaphore, the lock and both ends of a channel.
//!
//! A permit is free only while nobody waits. Otherwise it goes straight to the longest waiter, so
//! a newcomer can never overtake.

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::wait_list::{WaitList, Waiter};
use crate::poll_budget;

/// A count that taking does not lower.
pub(super) const UNLIMITED: usize = usize::MAX;

pub(super) struct Permits {
    free: Cell<usize>,
    waiters: WaitList,
}

impl Permits {
    pub(super) fn new(free: usize) -> Self {
        Self { free: Cell::new(free), waiters: WaitList::default() }
    }

    pub(super) fn free(&self) -> usize {
        self.free.get()
    }

    #[inline]
    pub(super) fn try_take(&self) -> bool {
        match self.free.get() {
            0 => return false,
            UNLIMITED => {}
            free => self.free.set(free - 1),
        }
        true
    }

    #[inline]
    pub(super) fn take(&self) -> Take<'_> {
        Take { permits: self, waiter: self.waiters.waiter() }
    }

    /// Adds permits, for the longest waiters first.
    #[inline]
    pub(super) fn give(&self, mut count: usize) {
        while count > 0 && self.waiters.wake_one() {
            count -= 1;
        }
        self.free.set(self.free.get().saturating_add(count));
    }

    /// Lets everyone through from now on, as a closed channel does to tell them so.
    pub(super) fn lift_limit(&self) {
        self.free.set(UNLIMITED);
        self.waiters.wake_all();
    }
}

/// Waits for a permit, which the caller must then give back or use up.
pub(super) struct Take<'a> {
    permits: &'a Permits,
    waiter: Waiter<'a>,
}

impl Future for Take<'_> {
    type Output = ();

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if !self.waiter.has_joined() && self.permits.free.get() > 0 {
            ready!(poll_budget(cx));
            self.permits.try_take();
            return Poll::Ready(());
        }
        Pin::new(&mut self.waiter).poll(cx)
    }
}

impl Take<'_> {
    /// Stops waiting. If it had just been handed a permit, it passes that on and returns true.
    #[inline]
    pub(super) fn cancel(&mut self) -> bool {
        let was_chosen = self.waiter.leave();
        if was_chosen {
            self.permits.give(1);
        }
        was_chosen
    }
}

impl Drop for Take<'_> {
    #[inline]
    fn drop(&mut self) {
        self.cancel();
    }
}
