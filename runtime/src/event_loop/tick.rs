//! One turn of the loop: asyncio's `_run_once`. Finding out what is ready only queues work, which
//! then runs in one place.

use std::time::{Duration, Instant};

use super::Core;
use crate::scheduler::PollMain;
use crate::timers::clock::Nanos;
use crate::{budget, exception};

/// An empty `select` costs as much as twenty task switches, so a tick also runs work that was woken
/// during it, in batches of these sizes. They start small, so that slow work is noticed early.
const EXTRA_BATCHES: [usize; 5] = [1, 3, 12, 48, 192];

/// No extra batch begins once they have kept events waiting for this long.
const EXTRA_TIME: Duration = Duration::from_micros(50);

/// Room for more wakers than this is given back after use.
const MOST_KEPT_WAKERS: usize = 1 << 14;

impl Core {
    // ANCHOR: run_once
    pub(super) fn run_once(&self, main: PollMain<'_>) {
        self.ticks.set(self.ticks.get() + 1);
        let mut woken = self.woken.borrow_mut();

        let now = self.timers.now_if_armed();
        let timeout = self.timeout(now);
        let mut heard_until = match self.select(timeout) {
            true => self.reactor.dispatch(&mut woken, now),
            false if timeout == Some(Duration::ZERO) || self.scheduler.inbox.has_mail() => now,
            false => self.timers.now_if_armed(), // It has slept until a timer.
        };
        self.scheduler.read_inbox();
        if self.timers.clock.stands_still() && woken.is_empty() && !self.has_work() {
            heard_until = self.timers.jump(heard_until);
        }
        self.timers.expire(heard_until, &mut woken);
        woken.reverse();
        while let Some(waker) = woken.pop() {
            exception::contain("a waker", || waker.wake());
        }
        woken.shrink_to(MOST_KEPT_WAKERS);
        drop(woken);

        self.scheduler.run(self.scheduler.queued(), main);
        self.run_newly_woken(main);
        self.run_end_of_tick();
        self.reactor.reset_wakeup();
    }
    // ANCHOR_END: run_once

    fn has_work(&self) -> bool {
        self.scheduler.queued() > 0 || self.has_end_of_tick() || self.stopping.get()
    }

    pub(super) fn has_end_of_tick(&self) -> bool {
        !self.end_of_tick.borrow().is_empty()
    }

    // ANCHOR: timeout
    /// How long the selector may sleep. `None` is for ever.
    #[inline(always)]
    fn timeout(&self, now: Nanos) -> Option<Duration> {
        if self.has_work() {
            return Some(Duration::ZERO);
        }
        let left = self.timers.wake_at()?.saturating_sub(now);
        Some(Duration::from_nanos(if self.timers.clock.stands_still() { 0 } else { left }))
    }
    // ANCHOR_END: timeout

    /// Returns whether the reactor has events to dispatch.
    fn select(&self, mut timeout: Option<Duration>) -> bool {
        if timeout != Some(Duration::ZERO) {
            self.scheduler.shrink_if_sparse();
            self.timers.shrink_if_sparse();
            if let Some(limit) = self.settings.busy_poll {
                if self.spin(limit.min(timeout.unwrap_or(limit))) {
                    return true;
                }
                timeout = self.timeout(self.timers.now_if_armed());
            }
            if !self.scheduler.inbox.may_sleep() {
                timeout = Some(Duration::ZERO);
            }
        }
        self.reactor.select(timeout)
    }

    /// Asks for events without sleeping, until some come, or mail does, or `limit` has passed.
    #[inline(never)]
    fn spin(&self, limit: Duration) -> bool {
        let began = Instant::now();
        while began.elapsed() < limit && !self.scheduler.inbox.has_mail() {
            if self.reactor.select(Some(Duration::ZERO)) {
                return true;
            }
        }
        false
    }

    // ANCHOR: newly_woken
    fn run_newly_woken(&self, main: PollMain<'_>) {
        if self.scheduler.queued() == 0 {
            return;
        }
        let began = Instant::now();
        for batch in EXTRA_BATCHES {
            if self.stopping.get() {
                break;
            }
            self.scheduler.run(batch, main);
            if self.scheduler.queued() == 0 || began.elapsed() > EXTRA_TIME {
                break;
            }
        }
    }
    // ANCHOR_END: newly_woken

    /// Hooks that these add wait for the next tick.
    fn run_end_of_tick(&self) {
        let count = self.end_of_tick.borrow().len();
        let next = || self.end_of_tick.borrow_mut().pop_front();
        for hook in std::iter::from_fn(next).take(count) {
            budget::refill();
            exception::contain("an end-of-tick callback", || hook.run());
        }
    }
}
