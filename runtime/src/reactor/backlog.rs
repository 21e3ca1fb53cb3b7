//! How far the loop has caught up, when more descriptors are ready than one batch holds. A timer
//! must not fire while an event that came before its deadline is still unheard.
//!
//! The kernel lists ready descriptors in turn, so the loop's own wakeup serves as a marker: by the
//! time it comes round, all that was ready when it was last listed has been listed too.

use std::cell::Cell;

use selectors::Wakeup;

#[derive(Default)]
pub(super) struct Backlog {
    /// When the marker was last listed, or zero if it has yet to be. `None` with no backlog.
    lap_began: Cell<Option<u64>>,
}

impl Backlog {
    /// After a batch that left nothing out.
    #[inline]
    pub(super) fn clear(&self) {
        self.lap_began.set(None);
    }

    /// After a full batch. Returns a moment before which no event is unheard.
    #[cold]
    pub(super) fn advance(&self, marker: &Wakeup, was_listed: bool, now: u64) -> u64 {
        if self.lap_began.get().is_some() && !was_listed {
            return 0;
        }
        marker.wake();
        self.lap_began.replace(Some(if was_listed { now } else { 0 })).unwrap_or(0)
    }
}
