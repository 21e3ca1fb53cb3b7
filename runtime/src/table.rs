//! A table whose entries keep their index, and which gives its memory back after a burst.
//!
//! Only indices below a frontier are handed out again. When most of those are vacant, the frontier
//! starts over from zero, so that new entries gather at the bottom and the top can be cut off as
//! its last occupants leave.

use std::mem;
use std::ops::{Index, IndexMut};

/// A table that never held more than this is not worth shrinking.
const SMALL: usize = 4096;

/// What a [`Table`] holds. The default is vacant.
pub(crate) trait Vacancy: Default {
    fn is_vacant(&self) -> bool;
}

#[derive(Default)]
pub(crate) struct Table<T> {
    entries: Vec<T>,
    /// The vacant entries below the frontier, the last vacated on top.
    free: Vec<u32>,
    frontier: usize,
}

impl<T: Vacancy> Table<T> {
    /// The index of a vacant entry, which the caller must occupy.
    #[inline]
    pub(crate) fn claim(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| self.advance())
    }

    #[cold]
    fn advance(&mut self) -> u32 {
        let occupied = self.entries[self.frontier..].iter().take_while(|entry| !entry.is_vacant());
        let index = self.frontier + occupied.count();
        if index == self.entries.len() {
            self.entries.push(T::default());
        }
        self.frontier = index + 1;
        u32::try_from(index).expect("a loop holds at most 2^32 tasks or timers")
    }

    /// Takes back an entry that the caller has made vacant.
    #[inline]
    pub(crate) fn release(&mut self, index: u32) {
        if (index as usize) < self.frontier { self.free.push(index) } else { self.reset(index) }
    }

    #[cold]
    fn reset(&mut self, index: u32) {
        self[index] = T::default();
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, index: u32) -> Option<&mut T> {
        self.entries.get_mut(index as usize)
    }

    /// Every entry, vacant ones too, by index.
    pub(crate) fn entries(&self) -> &[T] {
        &self.entries
    }

    /// Whether the next claim needs more memory.
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.free.is_empty() && self.frontier == self.entries.capacity()
    }

    /// Whether it has held so much that it is worth shrinking.
    #[inline]
    pub(crate) fn is_large(&self) -> bool {
        self.entries.capacity() > SMALL
    }

    /// Gives back what memory it can, at a cost that earlier releases have paid for. Returns
    /// whether it found that a burst is over.
    #[inline]
    pub(crate) fn shrink_if_sparse(&mut self) -> bool {
        self.is_large() && self.shrink()
    }

    #[inline(never)]
    fn shrink(&mut self) -> bool {
        let is_sparse = self.frontier > SMALL && self.free.len() > self.frontier / 4 * 3;
        if is_sparse {
            self.frontier = 0;
            mem::take(&mut self.free).into_iter().for_each(|index| self.reset(index));
        }
        let beyond = &self.entries[self.frontier..];
        let vacant = beyond.iter().rev().take_while(|entry| entry.is_vacant()).count();
        self.entries.truncate(self.entries.len() - vacant);
        let is_roomy = self.entries.len() < self.entries.capacity() / 4;
        if is_roomy {
            self.entries.shrink_to_fit();
        }
        is_sparse || is_roomy
    }
}

impl<T> Index<u32> for Table<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        &self.entries[index as usize]
    }
}

impl<T> IndexMut<u32> for Table<T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.entries[index as usize]
    }
}
