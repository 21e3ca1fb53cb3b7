//! Turning work into a sample: the time of one operation, or a percentile of many.

use std::time::{Duration, Instant};

use crate::sample_time;

/// Nanoseconds for each of `operations` that together took `elapsed`.
pub fn nanos_each(elapsed: Duration, operations: usize) -> f64 {
    elapsed.as_nanos() as f64 / operations as f64
}

/// Repeats `batch`, which does `operations` operations, for [`sample_time`], and gives the
/// nanoseconds of one operation. The first batch only warms up.
///
/// The clock is read once a batch, so a batch should take some microseconds at least.
pub async fn time_each_async(operations: usize, mut batch: impl AsyncFnMut()) -> f64 {
    batch().await;
    let (start, length, mut batches) = (Instant::now(), sample_time(), 0);
    while batches == 0 || start.elapsed() < length {
        batch().await;
        batches += 1;
    }
    nanos_each(start.elapsed(), batches * operations)
}

/// [`time_each_async`] for work that needs no runtime.
pub fn time_each(operations: usize, mut batch: impl FnMut()) -> f64 {
    futures::FutureExt::now_or_never(time_each_async(operations, async || batch()))
        .expect("a plain function never waits")
}

/// The value below which `percent` of `samples` lie, interpolated between the two nearest.
///
/// # Panics
///
/// If there are no samples.
pub fn percentile(samples: &[f64], percent: f64) -> f64 {
    assert!(!samples.is_empty(), "no samples to take a percentile of");
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = (sorted.len() - 1) as f64 * percent / 100.0;
    let (below, above) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
    below + (above - below) * rank.fract()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_ignores_order_and_outliers() {
        assert_eq!(percentile(&[900.0, 1.0, 2.0], 50.0), 2.0);
        assert_eq!(percentile(&[4.0, 900.0, 1.0, 2.0], 50.0), 3.0);
        assert_eq!(percentile(&[7.0], 99.0), 7.0);
    }
}
