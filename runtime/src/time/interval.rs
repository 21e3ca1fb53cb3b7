//! Ticks on a fixed schedule, which neither drifts nor comes in bursts.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures::stream::{FusedStream, Stream};

use super::sleep::{Sleep, sleep};

/// Ticks at once, and then every `period`. Of the ticks that fall due while nobody is waiting, one
/// is given late and the rest are skipped.
///
/// # Panics
/// If `period` is zero.
#[track_caller]
pub fn interval(period: Duration) -> Interval {
    assert!(!period.is_zero(), "an interval's period must be more than zero");
    Interval { next: sleep(Duration::ZERO), period }
}

/// The ticks of [`interval`]. It is also an endless [`Stream`].
#[derive(Debug)]
#[must_use = "an interval does nothing unless it is awaited"]
pub struct Interval {
    next: Sleep,
    period: Duration,
}

impl Interval {
    /// Waits for the next tick, and gives the time for which it was set. Cancel-safe.
    pub async fn tick(&mut self) -> Instant {
        poll_fn(|cx| self.poll_tick(cx)).await
    }

    /// One step of [`tick`](Self::tick).
    pub fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        ready!(Pin::new(&mut self.next).poll(cx));
        let due = self.next.deadline();
        self.next.repeat(self.period);
        Poll::Ready(due)
    }

    /// Starts the schedule again, with the next tick a whole period from now.
    pub fn reset(&mut self) {
        self.next = sleep(self.period);
    }
}

impl Stream for Interval {
    type Item = Instant;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Instant>> {
        self.poll_tick(cx).map(Some)
    }
}

impl FusedStream for Interval {
    fn is_terminated(&self) -> bool {
        false
    }
}
