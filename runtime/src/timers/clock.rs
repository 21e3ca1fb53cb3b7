//! A loop's clock, real or virtual. Inside, a moment is a count of nanoseconds since one origin
//! that the whole process shares, so that it means the same to every loop.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::sys::{self, clock::Counter};

/// Saturates about five centuries from now, which serves as "never".
pub(crate) type Nanos = u64;

/// Added to the system's count, so that deadlines in the past keep their order too.
const YEAR: Nanos = 365 * 24 * 3600 * 1_000_000_000;

/// A delay this long or longer is a timeout, which will probably be cancelled, and need not be exact.
const LONG: Nanos = 1_000_000_000;

/// For how many counts of the processor's counter a reading of the clock serves for long delays.
const FRESH: u64 = 1 << 15;

/// One time in both forms. The count is read second, so a converted deadline is never early, and
/// the closest of a few tries is kept, so it is late only by nanoseconds.
static LANDMARK: LazyLock<(Instant, Nanos)> = LazyLock::new(|| {
    let read = |_| (real_now(), Instant::now(), real_now());
    let closest = (0..8).map(read).min_by_key(|(before, _, after)| after - before);
    closest.map(|(_, instant, after)| (instant, after)).expect("there were tries")
});

#[inline]
pub(crate) fn span(duration: Duration) -> Nanos {
    let whole = duration.as_secs().saturating_mul(1_000_000_000);
    whole.saturating_add(duration.subsec_nanos().into())
}

#[inline]
pub(crate) fn from_instant(instant: Instant) -> Nanos {
    let (known, moment) = *LANDMARK;
    match instant.checked_duration_since(known) {
        Some(since) => moment.saturating_add(span(since)),
        None => moment.saturating_sub(span(known - instant)),
    }
}

pub(crate) fn to_instant(moment: Nanos) -> Instant {
    let (instant, known) = *LANDMARK;
    let gap = Duration::from_nanos(moment.abs_diff(known));
    if moment < known { instant - gap } else { instant + gap }
}

#[inline]
pub(crate) fn real_now() -> Nanos {
    sys::clock::nanoseconds() + YEAR
}

#[inline(never)]
fn look_ahead(counter: Counter) -> (u64, Nanos) {
    (counter.read(), real_now() + FRESH * Counter::LONGEST_COUNT)
}

pub(crate) struct Clock {
    /// What a virtual clock showed when it last stood still.
    shown: Option<Cell<Nanos>>,
    holds: Cell<usize>,
    /// The real time when the first of the holds was taken.
    held_since: Cell<Nanos>,
    /// Only a real clock has one.
    counter: Option<Counter>,
    /// A count, and a time that cannot come until [`FRESH`] more have been counted.
    recent: Cell<(u64, Nanos)>,
}

impl Clock {
    pub(super) fn new(is_virtual: bool) -> Self {
        let shown = is_virtual.then(|| Cell::new(real_now()));
        let counter = Counter::new().filter(|_| !is_virtual);
        let recent = Cell::new(counter.map_or((0, 0), look_ahead));
        Self { shown, holds: Cell::new(0), held_since: Cell::new(0), counter, recent }
    }

    #[inline]
    pub(crate) fn now(&self) -> Nanos {
        self.shown.as_ref().map_or_else(real_now, |shown| self.virtual_now(shown.get()))
    }

    /// When `delay` will have passed. Reading the clock is most of what a timeout costs, so long
    /// delays share readings, and count from up to 66 µs ahead: never from too early.
    #[inline]
    pub(crate) fn after(&self, delay: Nanos) -> Nanos {
        let start = match self.counter {
            Some(counter) if delay >= LONG => {
                if counter.read().wrapping_sub(self.recent.get().0) >= FRESH {
                    self.recent.set(look_ahead(counter));
                }
                self.recent.get().1
            }
            _ => self.now(),
        };
        start.saturating_add(delay)
    }

    #[cold]
    fn virtual_now(&self, shown: Nanos) -> Nanos {
        match self.holds.get() {
            0 => shown,
            _ => shown.saturating_add(real_now() - self.held_since.get()),
        }
    }

    #[inline]
    pub(crate) fn is_virtual(&self) -> bool {
        self.shown.is_some()
    }

    /// Whether time passes only by jumps.
    #[inline]
    pub(crate) fn stands_still(&self) -> bool {
        self.is_virtual() && self.holds.get() == 0
    }

    pub(super) fn jump_to(&self, moment: Nanos) {
        if let Some(shown) = &self.shown {
            shown.set(shown.get().max(moment));
        }
    }

    pub(crate) fn hold(&self) {
        if self.stands_still() {
            self.held_since.set(real_now());
        }
        self.holds.set(self.holds.get() + 1);
    }

    pub(crate) fn release(&self) {
        if self.is_virtual() && self.holds.get() == 1 {
            self.jump_to(self.now());
        }
        self.holds.set(self.holds.get() - 1);
    }
}
