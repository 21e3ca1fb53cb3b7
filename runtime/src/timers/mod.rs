//! Deadlines. Timers fire in deadline order, ties first in first out, and never early.
//!
//! A [`Timer`] is only numbers, so it can go to any thread. One that is dropped away from its loop
//! leaves its key in a list of strays, which the loop clears before it takes more memory.

pub(crate) mod clock;
mod heap;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::mem::{self, ManuallyDrop};
use std::num::NonZeroU64;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

use self::clock::{Clock, Nanos};
use self::heap::{Heap, Key};
use crate::current::{self, Current, Entered};

thread_local!(static CURRENT: Current<Timers> = const { Current::none() });

/// Waking the thread costs as much as firing dozens of timers. So after some have fired, those
/// that were waiting already are left to gather for this long.
const GATHER: Nanos = 1_000_000;

/// The strays of each living loop.
fn strays() -> MutexGuard<'static, BTreeMap<NonZeroU64, Vec<Key>>> {
    static STRAYS: Mutex<BTreeMap<NonZeroU64, Vec<Key>>> = Mutex::new(BTreeMap::new());
    STRAYS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Timers {
    id: NonZeroU64,
    pub(crate) clock: Clock,
    heap: RefCell<Heap>,
    /// The loop need not wake before this. Arming a timer brings it forward to that timer's
    /// deadline, so a short sleep stays exact.
    gather_until: Cell<Nanos>,
}

/// An armed timer. Dropping it cancels it.
#[derive(Debug)]
pub(crate) struct Timer {
    home: NonZeroU64,
    key: Key,
}

/// A timer that stays on its loop's thread, and so is cancelled at once even if the loop is not
/// running. A stray would still fire.
pub(crate) struct LocalTimer {
    home: Rc<Timers>,
    timer: ManuallyDrop<Timer>,
}

impl Timers {
    pub(crate) fn new(is_virtual: bool) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let id = NonZeroU64::MIN.saturating_add(MADE.fetch_add(1, Ordering::Relaxed));
        strays().insert(id, Vec::new());
        let clock = Clock::new(is_virtual);
        Self { id, heap: RefCell::new(Heap::new(clock.now())), clock, gather_until: Cell::new(0) }
    }

    #[inline]
    pub(crate) fn current() -> Option<Rc<Self>> {
        CURRENT.with(Current::get)
    }

    pub(crate) fn enter(self: &Rc<Self>) -> Entered<Self> {
        current::enter(&CURRENT, self)
    }

    #[inline(always)]
    pub(crate) fn arm(&self, deadline: Nanos, waker: Waker) -> Timer {
        let mut heap = self.heap.borrow_mut();
        if heap.is_full() {
            drop(heap);
            self.remove_strays();
            heap = self.heap.borrow_mut();
        }
        self.gather_until.set(self.gather_until.get().min(deadline));
        Timer { home: self.id, key: heap.insert(deadline, waker) }
    }

    #[inline]
    pub(crate) fn owns(&self, timer: &Timer) -> bool {
        timer.home == self.id
    }

    /// Whether one of this loop's timers has fired. If not, it will wake `waker`.
    #[inline]
    pub(crate) fn poll(&self, timer: &Timer, waker: &Waker) -> Poll<()> {
        match self.heap.borrow_mut().waker(timer.key) {
            None => return Poll::Ready(()),
            Some(known) if known.will_wake(waker) => return Poll::Pending,
            Some(_) => {}
        }
        let mut spare = waker.clone();
        if let Some(known) = self.heap.borrow_mut().waker(timer.key) {
            mem::swap(known, &mut spare);
        }
        Poll::Pending
    }

    #[inline]
    fn remove(&self, key: Key) {
        let _waker = self.heap.borrow_mut().remove(key);
    }

    #[cold]
    fn remove_strays(&self) {
        let keys = strays().get_mut(&self.id).map(mem::take);
        keys.into_iter().flatten().for_each(|key| self.remove(key));
    }

    /// A time before which nothing is due. `None` if nothing ever will be.
    #[inline]
    fn next_deadline(&self) -> Option<Nanos> {
        self.heap.borrow().next_deadline().filter(|&deadline| deadline != Nanos::MAX)
    }

    /// When a sleeping loop should wake for its timers.
    #[inline]
    pub(crate) fn wake_at(&self) -> Option<Nanos> {
        Some(self.next_deadline()?.max(self.gather_until.get()))
    }

    /// The time or, if no timer could care, zero: reading the clock is not free.
    #[inline]
    pub(crate) fn now_if_armed(&self) -> Nanos {
        self.next_deadline().map_or(0, |_| self.clock.now())
    }

    /// Adds the wakers of the timers that were due at `now` to `woken`.
    #[inline]
    pub(crate) fn expire(&self, now: Nanos, woken: &mut Vec<Waker>) {
        if self.next_deadline().is_some_and(|deadline| deadline <= now) {
            let before = woken.len();
            self.heap.borrow_mut().expire(now, woken);
            if woken.len() > before {
                self.gather_until.set(now.saturating_add(GATHER));
            }
        }
    }

    /// Moves a virtual clock on to the next deadline, unless events from before its present time
    /// are unheard. Gives what to use for `heard_until` from then on.
    pub(crate) fn jump(&self, heard_until: Nanos) -> Nanos {
        if heard_until < self.clock.now() {
            return heard_until;
        }
        self.remove_strays();
        self.next_deadline().into_iter().for_each(|deadline| self.clock.jump_to(deadline));
        self.clock.now()
    }

    pub(crate) fn armed(&self) -> usize {
        self.remove_strays();
        self.heap.borrow().armed()
    }

    #[inline]
    pub(crate) fn shrink_if_sparse(&self) {
        self.heap.borrow_mut().shrink_if_sparse();
    }
}

impl Drop for Timers {
    fn drop(&mut self) {
        strays().remove(&self.id);
    }
}

impl Timer {
    #[cold]
    fn stray(&self) {
        if let Some(keys) = strays().get_mut(&self.home) {
            keys.push(self.key);
        }
    }
}

impl Drop for Timer {
    #[inline]
    fn drop(&mut self) {
        match Timers::current() {
            Some(timers) if timers.owns(self) => timers.remove(self.key),
            _ => self.stray(),
        }
    }
}

impl LocalTimer {
    #[inline]
    pub(crate) fn arm(home: &Rc<Timers>, deadline: Nanos, waker: Waker) -> Self {
        Self { timer: ManuallyDrop::new(home.arm(deadline, waker)), home: home.clone() }
    }

    #[inline]
    pub(crate) fn poll(&self, waker: &Waker) -> Poll<()> {
        self.home.poll(&self.timer, waker)
    }
}

impl Drop for LocalTimer {
    #[inline]
    fn drop(&mut self) {
        self.home.remove(self.timer.key);
    }
}
