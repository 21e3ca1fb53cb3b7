//! The queue of waiting tasks under every primitive in `sync`.
//!
//! Each waiter draws a ticket, and tickets are called in order. So a waiter can tell from its number
//! alone that it has been chosen, and one that is cancelled that it has something to pass on. Wakers
//! are cloned, woken and dropped only while the list is not borrowed.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use crate::burst::shrink_if_sparse;

/// Tickets in rising order, each with its waker. One that has left is a gap until the next sweep.
type Line = VecDeque<(u64, Option<Waker>)>;

#[derive(Default)]
pub(super) struct WaitList {
    line: RefCell<Line>,
    last_drawn: Cell<u64>,
    last_called: Cell<u64>,
    len: Cell<usize>,
}

/// One waiter's ticket, or zero for none. Its owner calls [`WaitList::leave`] when it stops waiting.
#[derive(Default)]
pub(super) struct Place(u64);

impl Place {
    #[inline]
    pub(super) fn is_taken(&self) -> bool {
        self.0 != 0
    }
}

impl WaitList {
    /// How many waiters have not been chosen yet.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len.get()
    }

    /// Joins the back of the list at the first call, and is ready once `place` has been chosen.
    #[inline]
    pub(super) fn poll(&self, place: &mut Place, cx: &Context<'_>) -> Poll<()> {
        if !place.is_taken() {
            *place = self.join(cx.waker());
        } else if place.0 > self.last_called.get() {
            self.replace_waker(place.0, Some(cx.waker().clone()));
        } else {
            *place = Place::default();
            return Poll::Ready(());
        }
        Poll::Pending
    }

    fn join(&self, waker: &Waker) -> Place {
        let (waker, ticket) = (waker.clone(), self.last_drawn.get() + 1);
        self.line.borrow_mut().push_back((ticket, Some(waker)));
        self.last_drawn.set(ticket);
        self.len.update(|len| len + 1);
        Place(ticket)
    }

    /// Returns the waker that a ticket in the line had before.
    fn replace_waker(&self, ticket: u64, waker: Option<Waker>) -> Option<Waker> {
        let mut line = self.line.borrow_mut();
        // Counting from the back finds it, unless a later ticket has been swept out.
        let guess = line.len().wrapping_sub((self.last_drawn.get() - ticket + 1) as usize);
        let index = match line.get(guess) {
            Some((found, _)) if *found == ticket => guess,
            _ => line.partition_point(|(other, _)| *other < ticket),
        };
        mem::replace(&mut line[index].1, waker)
    }

    /// Gives up `place`. Returns whether it had been chosen without having seen that.
    #[inline]
    pub(super) fn leave(&self, place: &mut Place) -> bool {
        place.is_taken() && self.hand_in(mem::take(place))
    }

    fn hand_in(&self, Place(ticket): Place) -> bool {
        let was_chosen = ticket <= self.last_called.get();
        if !was_chosen {
            let _waker = self.replace_waker(ticket, None);
            self.count_out(&mut self.line.borrow_mut());
        }
        was_chosen
    }

    /// Counts one waiter fewer, and sweeps the gaps out once they outnumber the rest.
    #[inline]
    fn count_out(&self, line: &mut Line) {
        self.len.update(|len| len - 1);
        if line.len() > 2 * self.len() {
            sweep(line);
        }
        shrink_if_sparse(line);
    }

    /// Chooses and wakes the longest waiter. Returns whether there was one.
    #[inline]
    pub(super) fn wake_one(&self) -> bool {
        self.len() > 0 && self.call_next().map(Waker::wake).is_some()
    }

    /// Out of line, so that finding nobody to wake costs only a comparison.
    #[inline(never)]
    fn call_next(&self) -> Option<Waker> {
        let mut line = self.line.borrow_mut();
        loop {
            if let (ticket, Some(waker)) = line.pop_front()? {
                self.last_called.set(ticket);
                self.count_out(&mut line);
                return Some(waker);
            }
        }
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
        Waiter { list: self, place: Place::default() }
    }
}

#[cold]
fn sweep(line: &mut Line) {
    line.retain(|(_, waker)| waker.is_some());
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

    #[inline]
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
