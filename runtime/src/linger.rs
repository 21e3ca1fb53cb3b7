//! A short wait without sleeping, for a thread that expects the loop to answer at once.

use std::thread;
use std::time::{Duration, Instant};

/// About what it costs to wake the loop and be woken by it in turn.
const LONGEST: Duration = Duration::from_micros(50);

/// Returns when `is_over` says so, or soon anyway.
pub(crate) fn linger(mut is_over: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_over() && start.elapsed() < LONGEST {
        // The loop may need this very core to answer.
        thread::yield_now();
    }
}
