//! The clock behind std's `Instant`, as a plain number. Arming a timer is mostly reading the clock,
//! and going by way of `Instant` and `Duration` makes that a third slower.

use std::mem::MaybeUninit;

#[cfg(not(target_vendor = "apple"))]
use libc::CLOCK_MONOTONIC as CLOCK;
#[cfg(target_vendor = "apple")]
use libc::CLOCK_UPTIME_RAW as CLOCK;

/// Nanoseconds since some time before this process began.
#[inline]
pub(crate) fn nanoseconds() -> u64 {
    let mut time = MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: the call only writes to `time`, for which all zeroes is a valid value too. It fails
    // only for a clock that the system lacks.
    let time = unsafe {
        libc::clock_gettime(CLOCK, time.as_mut_ptr());
        time.assume_init()
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
