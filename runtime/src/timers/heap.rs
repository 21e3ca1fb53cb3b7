//! A radix heap of deadlines. Most timers are cancelled, so arming is a push and cancelling a
//! swap; only those that come near to firing are ever sorted.
//!
//! A deadline lies in the bucket named by the highest bit in which it differs from `base`, the time
//! of the last expiry. So all of a bucket comes before all of the next, and as `base` advances a
//! deadline only moves down. Bucket 0 holds what was due already when it was armed.

use std::mem;
use std::task::Waker;

use super::clock::Nanos;
use crate::table::{Table, Vacancy};

/// A timer's index among the entries.
pub(super) type Key = u32;

#[derive(Default)]
struct Entry {
    deadline: Nanos,
    /// Breaks ties: first in, first out. Zero in a vacant entry.
    serial: u64,
    /// `None` once it has fired. The entry stays until its owner removes it.
    waker: Option<Waker>,
    bucket: u8,
    position: u32,
}

impl Vacancy for Entry {
    fn is_vacant(&self) -> bool {
        self.serial == 0
    }
}

#[derive(Default)]
struct Bucket {
    keys: Vec<Key>,
    /// No later than the earliest deadline here. Cancelling leaves it alone.
    earliest: Nanos,
}

pub(super) struct Heap {
    entries: Table<Entry>,
    buckets: [Bucket; 64],
    /// A bit for each bucket that holds something.
    occupied: u64,
    base: Nanos,
    serial: u64,
    due: Vec<Key>,
}

impl Heap {
    pub(super) fn new(base: Nanos) -> Self {
        let (entries, buckets) = (Table::default(), std::array::from_fn(|_| Bucket::default()));
        Self { entries, buckets, occupied: 0, base, serial: 0, due: Vec::new() }
    }

    // ANCHOR: place
    #[inline]
    fn bucket_of(&self, deadline: Nanos) -> usize {
        ((deadline.max(self.base) ^ self.base) | 1).ilog2() as usize
    }

    /// Files a key under its deadline, and returns its bucket and its position there.
    #[inline]
    fn place(&mut self, key: Key, deadline: Nanos) -> (u8, u32) {
        let number = self.bucket_of(deadline);
        let bucket = &mut self.buckets[number];
        let position = bucket.keys.len();
        bucket.earliest = if position == 0 { deadline } else { bucket.earliest.min(deadline) };
        bucket.keys.push(key);
        self.occupied |= 1 << number;
        (number as u8, position as u32)
    }
    // ANCHOR_END: place

    #[inline(always)]
    pub(super) fn insert(&mut self, deadline: Nanos, waker: Waker) -> Key {
        self.serial += 1;
        let key = self.entries.claim();
        let (bucket, position) = self.place(key, deadline);
        let (serial, waker) = (self.serial, Some(waker));
        self.entries[key] = Entry { deadline, serial, waker, bucket, position };
        key
    }

    /// Returns the waker, which the caller drops once the heap is no longer borrowed.
    #[inline]
    pub(super) fn remove(&mut self, key: Key) -> Option<Waker> {
        let Entry { waker, bucket, position, .. } = mem::take(&mut self.entries[key]);
        self.entries.release(key);
        if waker.is_some() {
            let keys = &mut self.buckets[usize::from(bucket)].keys;
            keys.swap_remove(position as usize);
            if let Some(&moved) = keys.get(position as usize) {
                self.entries[moved].position = position;
            } else if position == 0 {
                self.occupied &= !(1 << bucket);
            }
        }
        waker
    }

    /// Whom a timer will wake. `None` if it has fired.
    #[inline]
    pub(super) fn waker(&mut self, key: Key) -> Option<&mut Waker> {
        self.entries[key].waker.as_mut()
    }

    /// A time before which nothing is due.
    #[inline]
    pub(super) fn next_deadline(&self) -> Option<Nanos> {
        self.buckets.get(self.occupied.trailing_zeros() as usize).map(|bucket| bucket.earliest)
    }

    /// Fires what is due at `now`, in order.
    pub(super) fn expire(&mut self, now: Nanos, woken: &mut Vec<Waker>) {
        // Higher buckets differ from `now` in the same bit as from `base`, and stay as they are.
        let highest = self.bucket_of(now);
        self.base = self.base.max(now);
        for number in 0..=highest {
            if self.occupied & (1 << number) != 0 {
                self.sift(number, now);
            }
        }
        let entries = &mut self.entries;
        self.due.sort_unstable_by_key(|&key| (entries[key].deadline, entries[key].serial));
        woken.extend(self.due.drain(..).filter_map(|key| entries[key].waker.take()));
    }

    /// Empties a bucket into `due` and the buckets below it.
    fn sift(&mut self, number: usize, now: Nanos) {
        self.occupied &= !(1 << number);
        let mut keys = mem::take(&mut self.buckets[number].keys);
        for key in keys.drain(..) {
            let deadline = self.entries[key].deadline;
            if deadline <= now {
                self.due.push(key);
            } else {
                (self.entries[key].bucket, self.entries[key].position) = self.place(key, deadline);
            }
        }
        if self.buckets[number].keys.is_empty() {
            self.buckets[number].keys = keys;
        }
    }

    pub(super) fn armed(&self) -> usize {
        self.buckets.iter().map(|bucket| bucket.keys.len()).sum()
    }

    /// Whether the next insertion needs more memory.
    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.entries.is_full()
    }

    /// Gives back the memory of a burst.
    #[inline]
    pub(super) fn shrink_if_sparse(&mut self) {
        if self.entries.shrink_if_sparse() {
            self.due.shrink_to_fit();
            self.buckets.iter_mut().for_each(|bucket| bucket.keys.shrink_to_fit());
        }
    }
}
