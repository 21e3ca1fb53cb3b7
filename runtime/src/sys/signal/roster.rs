//! A list that a signal handler can walk while other threads change it.
//!
//! It only grows: an item is never freed, but given back and lent again. So its length is the
//! most items that were ever in use at once.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::{io, iter};

pub(super) struct Roster<T: 'static> {
    first: Link<T>,
    books: Mutex<Books<T>>,
}

type Link<T> = OnceLock<&'static Node<T>>;

struct Node<T: 'static> {
    item: T,
    next: Link<T>,
}

struct Books<T: 'static> {
    last: Option<&'static Node<T>>,
    spare: Vec<&'static T>,
}

impl<T> Roster<T> {
    pub(super) const fn new() -> Roster<T> {
        let books = Mutex::new(Books { last: None, spare: Vec::new() });
        Roster { first: OnceLock::new(), books }
    }

    /// Lends a spare item, or else a new one from `make`.
    pub(super) fn lend(&self, make: impl FnOnce() -> io::Result<T>) -> io::Result<&'static T> {
        let mut books = self.books();
        if let Some(item) = books.spare.pop() {
            return Ok(item);
        }
        let node: &Node<T> = Box::leak(Box::new(Node { item: make()?, next: OnceLock::new() }));
        let end = books.last.replace(node).map_or(&self.first, |last| &last.next);
        Ok(&end.get_or_init(|| node).item)
    }

    pub(super) fn give_back(&self, item: &'static T) {
        self.books().spare.push(item);
    }

    /// Every item, lent or spare. Async-signal-safe: `OnceLock::get` never blocks.
    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        iter::successors(self.first.get(), |node| node.next.get()).map(|node| &node.item)
    }

    fn books(&self) -> MutexGuard<'_, Books<T>> {
        self.books.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
