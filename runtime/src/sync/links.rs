//! A doubly linked list of wakers in a slab: the body of the waiter list. A node that is chosen
//! leaves the order, but keeps its key until it is removed.

use std::task::Waker;

use slab::Slab;

/// The end of the list: a key that no node has.
const NIL: usize = usize::MAX;

/// A list that has grown past this many nodes gives its memory back once it is empty.
const KEPT_NODES: usize = 1024;

pub(super) struct Links {
    nodes: Slab<Node>,
    first: usize,
    last: usize,
}

struct Node {
    /// `None` once it has been chosen.
    waker: Option<Waker>,
    previous: usize,
    next: usize,
}

impl Default for Links {
    fn default() -> Self {
        Self { nodes: Slab::new(), first: NIL, last: NIL }
    }
}

impl Links {
    pub(super) fn push(&mut self, waker: Waker) -> usize {
        let key = self.nodes.insert(Node { waker: Some(waker), previous: self.last, next: NIL });
        match self.last {
            NIL => self.first = key,
            last => self.nodes[last].next = key,
        }
        self.last = key;
        key
    }

    /// A node's waker, unless it has been chosen.
    pub(super) fn waker(&mut self, key: usize) -> Option<&mut Waker> {
        self.nodes[key].waker.as_mut()
    }

    /// Chooses the first in order, which must exist.
    pub(super) fn choose_first(&mut self) -> Waker {
        self.unlink(self.first).expect("a linked node has its waker")
    }

    /// Frees a node, and returns its waker unless it had been chosen.
    pub(super) fn remove(&mut self, key: usize) -> Option<Waker> {
        let waker = self.unlink(key);
        self.nodes.remove(key);
        if self.nodes.capacity() > KEPT_NODES && self.nodes.is_empty() {
            self.nodes = Slab::new();
        }
        waker
    }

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
        Some(waker)
    }
}
