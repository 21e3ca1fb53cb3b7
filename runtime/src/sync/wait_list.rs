//! The queue of waiting tasks under every primitive in `sync`.
//!
//! Joining, leaving and choosing each take constant time. A chosen waiter keeps its node until it
//! is polled or leaves, so one that is cancelled can tell that it has something to pass on. Wakers
//! are cloned, woken and dropped only while the list is not borrowed.

use std::cell::RefCell;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use slab::Slab;

/// The end of the list: a key that no node has.
const NIL: usize = usize::MAX;

/// A list that has grown past this many nodes gives its memory back once it is empty.
const KEPT_NODES: usize = 1024;

// ANCHOR: wait_list
pub(super) struct WaitList(RefCell<Links>);

struct Links {
    nodes: Slab<Node>,
    first: usize,
    last: usize,
    /// How many nodes are linked, which is to say not chosen yet.
    waiting: usize,
}

struct Node {
    /// `None` once this waiter has been chosen.
    waker: Option<Waker>,
    previous: usize,
    next: usize,
}

/// One waiter's place in a list. Its owner calls [`WaitList::leave`] when it stops waiting.
#[derive(Default)]
pub(super) struct Place(Option<usize>);
// ANCHOR_END: wait_list

impl Place {
    #[inline]
    pub(super) fn is_taken(&self) -> bool {
        self.0.is_some()
    }
}

impl Default for WaitList {
    fn default() -> Self {
        Self(RefCell::new(Links { nodes: Slab::new(), first: NIL, last: NIL, waiting: 0 }))
    }
}

impl WaitList {
    /// How many waiters have not been chosen yet.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.borrow().waiting
    }

    /// Joins the back of the list at the first call, and is ready once `place` has been chosen.
    #[inline]
    pub(super) fn poll(&self, place: &mut Place, cx: &Context<'_>) -> Poll<()> {
        let Some(key) = place.0 else {
            let waker = cx.waker().clone();
            place.0 = Some(self.0.borrow_mut().push(waker));
            return Poll::Pending;
        };
        let mut links = self.0.borrow_mut();
        match &links.nodes[key].waker {
            None => {
                links.release(key);
                place.0 = None;
                return Poll::Ready(());
            }
            Some(waker) if waker.will_wake(cx.waker()) => {}
            Some(_) => {
                drop(links);
                self.replace_waker(key, cx.waker().clone());
            }
        }
        Poll::Pending
    }

    #[cold]
    fn replace_waker(&self, key: usize, mut waker: Waker) {
        if let Some(old) = &mut self.0.borrow_mut().nodes[key].waker {
            std::mem::swap(old, &mut waker);
        }
    }

    /// Gives up `place`. Returns whether it had been chosen without having seen that.
    #[inline]
    pub(super) fn leave(&self, place: &mut Place) -> bool {
        place.0.take().is_some_and(|key| self.remove(key).is_none())
    }

    fn remove(&self, key: usize) -> Option<Waker> {
        let mut links = self.0.borrow_mut();
        let waker = links.unlink(key);
        links.release(key);
        waker
    }

    /// Chooses and wakes the longest waiter. Returns whether there was one.
    #[inline]
    pub(super) fn wake_one(&self) -> bool {
        let mut links = self.0.borrow_mut();
        let first = links.first;
        let waker = if first == NIL { None } else { links.unlink(first) };
        drop(links);
        waker.map(Waker::wake).is_some()
    }

    /// Chooses and wakes all that wait now, in order.
    #[inline]
    pub(super) fn wake_all(&self) {
        for _ in 0..self.len() {
            self.wake_one();
        }
    }

    /// A future that waits in this list, and leaves it when dropped.
    pub(super) fn waiter(&self) -> Waiter<'_> {
        Waiter { list: self, place: Place::default() }
    }
}

impl Links {
    #[inline]
    fn push(&mut self, waker: Waker) -> usize {
        let key = self.nodes.insert(Node { waker: Some(waker), previous: self.last, next: NIL });
        match self.last {
            NIL => self.first = key,
            last => self.nodes[last].next = key,
        }
        self.last = key;
        self.waiting += 1;
        key
    }

    /// Takes a node out of the order and returns its waker, unless it has been chosen already.
    #[inline]
    fn unlink(&mut self, key: usize) -> Option<Waker> {
        let node = &mut self.nodes[key];
        let (waker, previous, next) = (node.waker.take()?, node.previous, node.next);
        match previous {
            NIL => self.first = next,
            _ => self.nodes[previous].next = next,
        }
        match next {
            NIL => self.last = previous,
            _ => self.nodes[next].previous = previous,
        }
        self.waiting -= 1;
        Some(waker)
    }

    #[inline]
    fn release(&mut self, key: usize) {
        self.nodes.remove(key);
        if self.nodes.capacity() > KEPT_NODES && self.nodes.is_empty() {
            self.nodes = Slab::new();
        }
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
