//! The number that a waker is. From the top, its bits name a slot, say whether it is an alarm, and
//! name a loop.

/// Names a loop. It is odd, so that no waker looks like the address of anything, and it is not
/// given out again until all the others have been.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LoopId(u32);

impl LoopId {
    const BITS: u32 = if usize::BITS >= 64 { 32 } else { 11 };
    pub(super) const LAST: Self = Self::low_bits_of(usize::MAX);

    #[inline]
    const fn low_bits_of(number: usize) -> Self {
        Self((number & ((1 << Self::BITS) - 1)) as u32)
    }

    /// Every name once, beginning after this one.
    pub(super) fn successors(self) -> impl Iterator<Item = Self> {
        (1..=1 << (Self::BITS - 1)).map(move |step| Self::low_bits_of(self.0 as usize + 2 * step))
    }
}

/// What a waker rings: a slot's number, and a low bit that makes it an alarm.
#[derive(Clone, Copy)]
pub(crate) struct Bell(pub(super) u32);

impl Bell {
    /// How many slots there can be: a bell has the bits of a pointer that the loop leaves.
    pub(super) const MOST: u32 = (usize::MAX >> LoopId::BITS >> 1) as u32;

    #[inline]
    pub(super) fn index(self) -> u32 {
        self.0 >> 1
    }

    #[inline]
    pub(super) fn is_alarm(self) -> bool {
        self.0 & 1 == 1
    }
}

/// Where a job can be woken: a bell in a loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Address(pub(super) usize);

impl Address {
    pub(super) const NOWHERE: Self = Self(0);

    #[inline]
    pub(super) fn new(home: LoopId, index: u32) -> Self {
        Self((index as usize) << 1 << LoopId::BITS | home.0 as usize)
    }

    #[inline]
    pub(super) fn home(self) -> LoopId {
        LoopId::low_bits_of(self.0)
    }

    #[inline]
    pub(super) fn bell(self) -> Bell {
        Bell((self.0 >> LoopId::BITS) as u32)
    }

    /// The same slot, woken even from a sound sleep.
    pub(super) fn alarm(self) -> Self {
        Self(self.0 | 1 << LoopId::BITS)
    }
}
