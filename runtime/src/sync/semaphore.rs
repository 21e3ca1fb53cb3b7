//! A limit on how many tasks do something at once.

use std::fmt;
use std::future::poll_fn;
use std::rc::Rc;

use futures::FutureExt;

use super::permits::Permits;

/// A number of permits, handed out in the order they were asked for. Clones share them.
///
/// A [`Permit`] returns when it is dropped, so none can be released twice or by mistake.
#[derive(Clone)]
pub struct Semaphore(Rc<Permits>);

impl Semaphore {
    /// Makes a semaphore with this many permits. `usize::MAX` of them never run out.
    pub fn new(permits: usize) -> Self {
        Self(Rc::new(Permits::new(permits)))
    }

    /// Waits for a permit.
    ///
    /// Cancel-safe: only the place in the queue is lost.
    #[inline]
    pub fn acquire(&self) -> impl Future<Output = Permit> {
        let mut take = self.0.take();
        poll_fn(move |cx| take.poll_unpin(cx).map(|()| Permit(Some(self.0.clone()))))
    }

    /// Takes a permit if one is free. It never overtakes a waiter.
    pub fn try_acquire(&self) -> Option<Permit> {
        self.0.try_take().then(|| Permit(Some(self.0.clone())))
    }

    /// How many permits are free.
    pub fn available_permits(&self) -> usize {
        self.0.free()
    }

    /// Adds new permits, which go to the longest waiters first.
    pub fn add_permits(&self, count: usize) {
        self.0.give(count);
    }
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Semaphore").field("available_permits", &self.0.free()).finish()
    }
}

/// One permit of a [`Semaphore`], until it is dropped. It borrows nothing, so it can move into a
/// task.
#[must_use = "the permit returns at once unless it is kept"]
pub struct Permit(Option<Rc<Permits>>);

impl Permit {
    /// Uses the permit up: the semaphore has one fewer from now on.
    pub fn forget(mut self) {
        self.0 = None;
    }
}

impl Drop for Permit {
    #[inline]
    fn drop(&mut self) {
        if let Some(permits) = &self.0 {
            permits.give(1);
        }
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Permit")
    }
}
