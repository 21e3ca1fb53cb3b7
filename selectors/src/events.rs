//! The mask of directions. It has two bits, and no other can be set.

use std::fmt;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

// ANCHOR: events
/// A set of directions: those you are interested in, or those that are ready.
///
/// `|` is union, `&` is intersection and `-` is difference.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Events(u8);

/// A read or an `accept` would not block: there is data, a connection, the end of the stream, or an
/// error.
pub const EVENT_READ: Events = Events(1 << 0);

/// A write would not block: there is room, a `connect` has finished, or there is an error.
pub const EVENT_WRITE: Events = Events(1 << 1);
// ANCHOR_END: events

impl Events {
    /// The empty set, which a selector refuses as an interest.
    pub const NONE: Events = Events(0);

    /// Whether every direction of `other` is in this set.
    #[inline]
    pub const fn contains(self, other: Events) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether this is [`Events::NONE`].
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[cfg(unix)]
    #[inline]
    pub(crate) const fn new(read: bool, write: bool) -> Events {
        Events((read as u8 * EVENT_READ.0) | (write as u8 * EVENT_WRITE.0))
    }
}

impl BitOr for Events {
    type Output = Events;

    #[inline]
    fn bitor(self, other: Events) -> Events {
        Events(self.0 | other.0)
    }
}

impl BitAnd for Events {
    type Output = Events;

    #[inline]
    fn bitand(self, other: Events) -> Events {
        Events(self.0 & other.0)
    }
}

impl Sub for Events {
    type Output = Events;

    #[inline]
    fn sub(self, other: Events) -> Events {
        Events(self.0 & !other.0)
    }
}

impl BitOrAssign for Events {
    #[inline]
    fn bitor_assign(&mut self, other: Events) {
        *self = *self | other;
    }
}

impl BitAndAssign for Events {
    #[inline]
    fn bitand_assign(&mut self, other: Events) {
        *self = *self & other;
    }
}

impl SubAssign for Events {
    #[inline]
    fn sub_assign(&mut self, other: Events) {
        *self = *self - other;
    }
}

impl fmt::Display for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match (self.contains(EVENT_READ), self.contains(EVENT_WRITE)) {
            (false, false) => "NONE",
            (true, false) => "READ",
            (false, true) => "WRITE",
            (true, true) => "READ|WRITE",
        })
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
