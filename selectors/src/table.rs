//! The keys of a selector, indexed by descriptor. Each remembers the round in which it was made,
//! which tells it from an earlier key with the same number.

use crate::events::Events;
use crate::sys::{self, RawFd};

// ANCHOR: key
/// A registered file object, with its interest and your data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SelectorKey<F, T> {
    /// What was registered. The selector holds it, so it stays open.
    pub fileobj: F,
    /// Its descriptor, by which the selector's methods name this key.
    pub fd: RawFd,
    /// The directions of interest; never empty.
    pub events: Events,
    /// Whatever you attached.
    pub data: T,
}
// ANCHOR_END: key

pub(crate) struct Entry<F, T> {
    pub key: SelectorKey<F, T>,
    /// How many rounds had begun when the key was made.
    pub since: u64,
}

pub(crate) struct Table<F, T> {
    slots: Vec<Option<Entry<F, T>>>,
    len: usize,
}

impl<F, T> Table<F, T> {
    pub fn new() -> Self {
        Table { slots: Vec::new(), len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn get(&self, fd: RawFd) -> Option<&Entry<F, T>> {
        self.slots.get(sys::index(fd))?.as_ref()
    }

    #[inline]
    pub fn get_mut(&mut self, fd: RawFd) -> Option<&mut Entry<F, T>> {
        self.slots.get_mut(sys::index(fd))?.as_mut()
    }

    /// Adds an entry whose descriptor has none.
    pub fn insert(&mut self, entry: Entry<F, T>) {
        let index = sys::index(entry.key.fd);
        if index >= self.slots.len() {
            self.slots.resize_with(index + 1, || None);
        }
        self.slots[index] = Some(entry);
        self.len += 1;
    }

    pub fn remove(&mut self, fd: RawFd) -> Option<Entry<F, T>> {
        self.get(fd)?;
        self.len -= 1;
        self.slots[sys::index(fd)].take()
    }

    pub fn keys(&self) -> impl Iterator<Item = &SelectorKey<F, T>> {
        self.slots.iter().flatten().take(self.len).map(|entry| &entry.key)
    }
}
