//! Waiting for the value in a lock to change. A notification is spent only when its waiter holds
//! the lock again.

use std::fmt;
use std::rc::Rc;

use super::lock::LockGuard;
use super::wait_list::{WaitList, Waiter};

/// Lets tasks wait until the value in a [`Lock`](super::Lock) changes. Clones share the waiters.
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
    pub async fn wait<'a, T>(&self, guard: LockGuard<'a, T>) -> LockGuard<'a, T> {
        let mut listener = Listener { list: &self.0, waiter: self.0.waiter(), notified: false };
        let lock = LockGuard::unlock(guard);
        (&mut listener.waiter).await;
        listener.notified = true;
        let guard = lock.lock().await;
        listener.notified = false;
        guard
    }

    /// Waits until `predicate` holds for the value, which it may do already. Cancel-safe.
    pub async fn wait_for<'a, T>(
        &self,
        mut guard: LockGuard<'a, T>,
        mut predicate: impl FnMut(&mut T) -> bool,
    ) -> LockGuard<'a, T> {
        while !predicate(&mut guard) {
            guard = self.wait(guard).await;
        }
        guard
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
struct Listener<'a> {
    list: &'a WaitList,
    waiter: Waiter<'a>,
    notified: bool,
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        if self.waiter.leave() || self.notified {
            self.list.wake_one();
        }
    }
}
