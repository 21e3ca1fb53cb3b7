//! The queue of waiting tasks under every primitive in `sync`.
//!
//! Joining, leaving and choosing each take constant time. A chosen waiter keeps its place until it
//! is polled or leaves, so one that is cancelled can tell that it has something to pass on. Wakers
//! are cloned, woken and dropped only while the list is not borrowed.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::links::Links;

/// Most lists hold one waiter at a time. So whoever finds the list empty takes a seat at its front,
/// which needs no allocation and no links, and only those who come later line up behind.
#[derive(Default)]
pub(super) struct WaitList {
    /// The waker of the one in the seat, until it is chosen.
    seat: Cell<Option<Waker>>,
    seat_is_taken: Cell<bool>,
    behind: RefCell<Links>,
    /// How many waiters have not been chosen yet.
    len: Cell<usize>,
}

/// One waiter's place in a list. Its owner calls [`WaitList::leave`] when it stops waiting.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Place {
    #[default]
    Outside,
    Seat,
    Behind(usize),
}

impl Place {
    #[inline]
    pub(super) fn is_taken(self) -> bool {
        self != Self::Outside
    }
}

impl WaitList {
    /// How many waiters have not been chosen yet.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len.get()
    }

    /// Joins the back of the list at the first call, and is ready once `place` has been chosen.
    #[inline(always)]
    pub(super) fn poll(&self, place: &mut Place, cx: &Context<'_>) -> Poll<()> {
        let is_waiting = match *place {
            Place::Outside => {
                *place = self.join(cx.waker().clone());
                true
            }
            Place::Seat => self.poll_seat(cx),
            Place::Behind(key) => self.poll_behind(key, cx),
        };
        if is_waiting {
            return Poll::Pending;
        }
        *place = Place::Outside;
        Poll::Ready(())
    }

    #[inline]
    fn join(&self, waker: Waker) -> Place {
        let ahead = self.len.replace(self.len.get() + 1);
        if ahead > 0 || self.seat_is_taken.replace(true) {
            return Place::Behind(self.behind.borrow_mut().push(waker));
        }
        self.seat.set(Some(waker));
        Place::Seat
    }

    /// Returns whether the waiter still waits.
    #[inline]
    fn poll_seat(&self, cx: &Context<'_>) -> bool {
        let Some(waker) = self.seat.take() else {
            self.seat_is_taken.set(false);
            return false;
        };
        let is_current = waker.will_wake(cx.waker());
        self.seat.set(Some(waker));
        if !is_current {
            self.replace_waker(Place::Seat, cx.waker().clone());
        }
        true
    }

    /// Returns whether the waiter still waits.
    fn poll_behind(&self, key: usize, cx: &Context<'_>) -> bool {
        let mut behind = self.behind.borrow_mut();
        let Some(waker) = behind.waker(key) else {
            behind.remove(key);
            return false;
        };
        if !waker.will_wake(cx.waker()) {
            drop(behind);
            self.replace_waker(Place::Behind(key), cx.waker().clone());
        }
        true
    }

    #[cold]
    fn replace_waker(&self, place: Place, mut waker: Waker) {
        if let Place::Behind(key) = place {
            if let Some(old) = self.behind.borrow_mut().waker(key) {
                std::mem::swap(old, &mut waker);
            }
        } else if let Some(_old) = self.seat.take() {
            self.seat.set(Some(waker));
        }
    }

    /// Gives up `place`. Returns whether it had been chosen without having seen that.
    #[inline]
    pub(super) fn leave(&self, place: &mut Place) -> bool {
        place.is_taken() && self.remove(std::mem::take(place)).is_none()
    }

    fn remove(&self, place: Place) -> Option<Waker> {
        let waker = if let Place::Behind(key) = place {
            self.behind.borrow_mut().remove(key)
        } else {
            self.seat_is_taken.set(false);
            self.seat.take()
        };
        waker.inspect(|_| self.len.update(|len| len - 1))
    }

    /// Chooses and wakes the longest waiter. Returns whether there was one.
    #[inline]
    pub(super) fn wake_one(&self) -> bool {
        let Some(rest) = self.len.get().checked_sub(1) else { return false };
        self.len.set(rest);
        self.seat.take().unwrap_or_else(|| self.behind.borrow_mut().choose_first()).wake();
        true
    }

    /// Chooses and wakes all that wait now, in order.
    #[inline]
    pub(super) fn wake_all(&self) {
        for _ in 0..self.len() {
            self.wake_one();
        }
    }

    /// A future that waits in this list, and leaves it when dropped.
    #[inline]
    pub(super) fn waiter(&self) -> Waiter<'_> {
        Waiter { list: self, place: Place::Outside }
    }
}

/// See [`WaitList::waiter`].
pub(super) struct Waiter<'a> {
    list: &'a WaitList,
    place: Place,
}

impl Waiter<'_> {
    /// Leaves the list. Returns whether this waiter had been chosen without having seen that.
    #[inline]
    pub(super) fn leave(&mut self) -> bool {
        self.list.leave(&mut self.place)
    }

    #[inline]
    pub(super) fn has_joined(&self) -> bool {
        self.place.is_taken()
    }
}

impl Future for Waiter<'_> {
    type Output = ();

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.list.poll(&mut self.place, cx)
    }
}

impl Drop for Waiter<'_> {
    #[inline]
    fn drop(&mut self) {
        self.leave();
    }
}
