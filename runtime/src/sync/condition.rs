//! Waiting for the value in a lock to change. A notification is spent only when its waiter holds
//! the lock again.

use std::fmt;
use std::future::poll_fn;
use std::mem;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use futures::FutureExt;

use super::lock::{Lock, LockGuard};
use super::permits::Take;
use super::wait_list::{WaitList, Waiter};

/// Lets tasks wait until the value in a [`Lock`] changes. Clones share the waiters.
#[derive(Clone, Default)]
pub struct Condition(Rc<WaitList>);

impl Condition {
    /// Makes a condition that nobody waits for.
    pub fn new() -> Self {
        Self::default()
    }

    /// Unlocks, waits for a notification, and locks again.
    ///
    /// Cancel-safe: the lock stays released, and a notification that had arrived goes to the next
    /// waiter. So check the value again after waking, or use [`wait_for`](Self::wait_for).
    pub fn wait<'a, T>(&self, guard: LockGuard<'a, T>) -> impl Future<Output = LockGuard<'a, T>> {
        let mut has_waited = false;
        self.wait_for(guard, move |_| mem::replace(&mut has_waited, true))
    }

    /// Waits until `predicate` holds for the value, which it may do already. Cancel-safe.
    pub fn wait_for<'a, T>(
        &self,
        guard: LockGuard<'a, T>,
        mut predicate: impl FnMut(&mut T) -> bool,
    ) -> impl Future<Output = LockGuard<'a, T>> {
        let (lock, mut given) = (LockGuard::lock(&guard), Some(guard));
        let mut listener = Listener { list: &self.0, waiter: self.0.waiter(), relocking: None };
        poll_fn(move |cx| {
            loop {
                let mut guard = match given.take() {
                    Some(guard) => guard,
                    None => ready!(listener.poll(lock, cx)),
                };
                if predicate(&mut guard) {
                    return Poll::Ready(guard);
                }
            }
        })
    }

    /// Wakes the longest waiter, if there is one. The caller need not hold the lock.
    pub fn notify_one(&self) {
        self.0.wake_one();
    }

    /// Wakes every waiter. The caller need not hold the lock.
    pub fn notify_all(&self) {
        self.0.wake_all();
    }
}

impl fmt::Debug for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Condition").field("waiting", &self.0.len()).finish()
    }
}

/// Passes on the notification of a waiter that is cancelled before it has the lock again.
struct Listener<'c, 'a> {
    list: &'c WaitList,
    waiter: Waiter<'c>,
    /// `Some` once it has been notified.
    relocking: Option<Take<'a>>,
}

impl<'a> Listener<'_, 'a> {
    /// Waits for a notification, and then for the lock.
    #[inline]
    fn poll<T>(&mut self, lock: &'a Lock<T>, cx: &mut Context<'_>) -> Poll<LockGuard<'a, T>> {
        if self.relocking.is_none() {
            ready!(self.waiter.poll_unpin(cx));
        }
        ready!(self.relocking.get_or_insert_with(|| lock.turn()).poll_unpin(cx));
        self.relocking = None;
        Poll::Ready(lock.guard())
    }
}

impl Drop for Listener<'_, '_> {
    #[inline]
    fn drop(&mut self) {
        if self.waiter.leave() || self.relocking.is_some() {
            self.list.wake_one();
        }
    }
}
