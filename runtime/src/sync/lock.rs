//! A value that one task at a time may use across awaits. Only the holder of the single permit
//! borrows the value, so that borrow never fails.

use std::cell::{RefCell, RefMut};
use std::fmt;
use std::future::poll_fn;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use futures::FutureExt;

use super::permits::{Permits, Take};

/// A fair lock around a value. Clones share both.
///
/// It is needed only to keep other tasks out *across an await*; between awaits a `RefCell` is
/// enough. A panic releases it.
///
/// As in asyncio it is not reentrant: code that waits for it while holding its guard waits until it
/// is cancelled. The lock cannot refuse that, because it looks just like two branches of one task's
/// `join!` taking turns. So give a function that needs the value a `&mut T`, and not the lock.
pub struct Lock<T = ()>(Rc<Shared<T>>);

struct Shared<T> {
    turn: Permits,
    value: RefCell<T>,
}

impl<T> Lock<T> {
    /// Makes an unlocked lock around `value`.
    pub fn new(value: T) -> Self {
        Self(Rc::new(Shared { turn: Permits::new(1), value: RefCell::new(value) }))
    }

    /// Waits for the lock, which is held until the guard is dropped.
    ///
    /// Cancel-safe: only the place in the queue is lost.
    pub fn lock(&self) -> impl Future<Output = LockGuard<'_, T>> {
        let mut turn = self.turn();
        poll_fn(move |cx| turn.poll_unpin(cx).map(|()| self.guard()))
    }

    /// Takes the lock if it is free. It never overtakes a waiter.
    pub fn try_lock(&self) -> Option<LockGuard<'_, T>> {
        self.0.turn.try_take().then(|| self.guard())
    }

    /// Whether a task holds the lock, or has been handed it and is about to run.
    pub fn is_locked(&self) -> bool {
        self.0.turn.free() == 0
    }

    /// Waits for the single permit, which the caller must then make into a [`guard`](Self::guard).
    pub(super) fn turn(&self) -> Take<'_> {
        self.0.turn.take()
    }

    pub(super) fn guard(&self) -> LockGuard<'_, T> {
        LockGuard { value: self.0.value.borrow_mut(), turn: Turn(self) }
    }
}

impl<T> Clone for Lock<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Default> Default for Lock<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: fmt::Debug> fmt::Debug for Lock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lock").field(&self.0.value).finish()
    }
}

/// Access to the value in a [`Lock`]. Dropping it unlocks.
#[must_use = "the lock is released at once unless its guard is kept"]
pub struct LockGuard<'a, T> {
    // Fields drop in order: the borrow ends before the turn passes on.
    value: RefMut<'a, T>,
    turn: Turn<'a, T>,
}

struct Turn<'a, T>(&'a Lock<T>);

impl<T> Drop for Turn<'_, T> {
    fn drop(&mut self) {
        self.0.0.turn.give(1);
    }
}

impl<'a, T> LockGuard<'a, T> {
    /// The lock, so that it can be taken again.
    pub(super) fn lock(guard: &Self) -> &'a Lock<T> {
        guard.turn.0
    }
}

impl<T> Deref for LockGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for LockGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for LockGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}
