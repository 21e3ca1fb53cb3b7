//! The list that `select` fills. It holds one round's entries, one a descriptor, and gives each of
//! them once.

use crate::events::Events;
use crate::sys::{Entries, RawFd};

/// What one [`select`](crate::Selector::select) found ready. Walk it with [`next`](Ready::next).
///
/// Keep one for the life of the loop: it allocates only when the selector has more keys than ever
/// before.
#[derive(Debug, Default)]
pub struct Ready {
    list: Entries,
    taken: usize,
    round: u64,
}

impl Ready {
    /// An empty list.
    pub const fn new() -> Ready {
        Ready { list: Vec::new(), taken: 0, round: 0 }
    }

    /// How many entries are left. [`next`](Ready::next) gives fewer if some of their keys have
    /// changed since.
    #[inline]
    pub fn len(&self) -> usize {
        self.list.len() - self.taken
    }

    /// Whether no entry is left. Straight after a `select`, this means that it timed out.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Empties the list for a new round, with room for every key.
    #[inline]
    pub(crate) fn begin(&mut self, round: u64, keys: usize) -> &mut Entries {
        (self.round, self.taken) = (round, 0);
        self.list.clear();
        self.list.reserve(keys);
        &mut self.list
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<(RawFd, Events)> {
        let entry = *self.list.get(self.taken)?;
        self.taken += 1;
        Some(entry)
    }

    #[inline]
    pub(crate) fn round(&self) -> u64 {
        self.round
    }
}
