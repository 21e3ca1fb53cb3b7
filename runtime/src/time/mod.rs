//! Sleeping, timeouts and intervals.
//!
//! Timers fire in deadline order and never early. Those that fall due within a millisecond of one
//! another may fire together, at its end. They follow the loop's clock, which in tests can be
//! [virtual](crate::Builder::virtual_time).
//!
//! ```
//! use std::time::Duration;
//! use runtime::time::{sleep, timeout};
//!
//! # runtime::block_on(async {
//! let slow = sleep(Duration::from_secs(60));
//! assert!(timeout(Duration::from_millis(10), slow).await.is_err());
//! # });
//! ```

mod backoff;
mod interval;
mod sleep;
mod timeout;

use std::time::Instant;

pub(crate) use self::backoff::Backoff;
pub use self::interval::{Interval, interval};
pub use self::sleep::{Sleep, sleep, sleep_until};
pub use self::timeout::{Elapsed, Timeout, timeout, timeout_at};
use crate::timers::{Timers, clock};

/// The time on the running loop's clock, or the real time if no loop is running.
pub fn now() -> Instant {
    match Timers::current() {
        Some(timers) if timers.clock.is_virtual() => clock::to_instant(timers.clock.now()),
        _ => Instant::now(),
    }
}
