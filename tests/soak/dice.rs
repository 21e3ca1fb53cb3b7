//! The seeded choices of a run: sizes, bytes, pauses, and the points at which futures are dropped.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::LazyLock;
use std::task::Poll;
use std::time::Duration;

use runtime::time::{sleep, timeout};
use runtime::yield_now;

use crate::support::pattern;

static BYTES: LazyLock<Vec<u8>> = LazyLock::new(|| pattern(2 << 20));

pub struct Dice(fastrand::Rng);

impl Dice {
    pub const LONGEST_MOMENT: Duration = Duration::from_micros(1 << 15);

    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// Dice for another task, whose throws do not depend on when this one runs.
    pub fn fork(&mut self) -> Self {
        Self(self.0.fork())
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.usize(..bound)
    }

    pub fn one_in(&mut self, cases: usize) -> bool {
        self.below(cases) == 0
    }

    /// From 1 to 2 to the power of `bits`, with each order of magnitude about as likely.
    pub fn size(&mut self, bits: usize) -> usize {
        let bound = 1 << self.below(bits + 1);
        1 + self.below(bound)
    }

    /// A [`size`](Self::size) of bytes, up to 1 MiB.
    pub fn bytes(&mut self, bits: usize) -> &'static [u8] {
        &BYTES[self.below(1 << 20)..][..self.size(bits)]
    }

    /// Up to [`LONGEST_MOMENT`](Self::LONGEST_MOMENT).
    pub fn moment(&mut self) -> Duration {
        Duration::from_micros(self.size(15) as u64)
    }

    /// Waits not at all, for a turn, or for a moment.
    pub async fn pause(&mut self) {
        match self.below(3) {
            0 => {}
            1 => yield_now().await,
            _ => sleep(self.moment()).await,
        }
    }

    /// Drops `future` after a moment, or as it starts one of its first waits, unless it ends first.
    pub async fn cut_short<F: Future>(&mut self, future: F) -> Option<F::Output> {
        let (mut future, mut waits) = (pin!(future), self.size(4));
        let counted = poll_fn(|cx| {
            waits -= 1;
            match future.as_mut().poll(cx) {
                Poll::Ready(output) => Poll::Ready(Some(output)),
                Poll::Pending if waits == 0 => Poll::Ready(None),
                Poll::Pending => Poll::Pending,
            }
        });
        timeout(self.moment(), counted).await.ok().flatten()
    }

    /// Half the time [cuts `future` short](Self::cut_short), and otherwise waits for it.
    pub async fn maybe_cut_short<F: Future>(&mut self, future: F) -> Option<F::Output> {
        if self.one_in(2) { self.cut_short(future).await } else { Some(future.await) }
    }

    /// Sees a cancel-safe `operation` through, after cutting it short any number of times.
    pub async fn pester<T>(&mut self, mut operation: impl AsyncFnMut() -> T) -> T {
        loop {
            if let Some(output) = self.maybe_cut_short(operation()).await {
                return output;
            }
        }
    }
}
