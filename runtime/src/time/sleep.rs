//! [`Sleep`], a future that is ready at a deadline. It takes a timer only once it is polled.

use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use crate::current::NO_LOOP;
use crate::timers::clock::{self, Nanos};
use crate::timers::{Timer, Timers};

/// Waits until `duration` has passed, counted from this call or, if it is a second or more, from
/// up to 66 µs later. `Duration::MAX` is for ever.
#[inline]
pub fn sleep(duration: Duration) -> Sleep {
    let delay = clock::span(duration);
    match Timers::current() {
        Some(timers) => Sleep { deadline: timers.clock.after(delay), state: State::Unarmed },
        None => {
            let deadline = clock::real_now().saturating_add(delay);
            Sleep { deadline, state: State::MadeOutside { delay } }
        }
    }
}

/// Waits until `deadline`.
#[inline]
pub fn sleep_until(deadline: Instant) -> Sleep {
    Sleep { deadline: clock::from_instant(deadline), state: State::Unarmed }
}

/// The future of [`sleep`] and [`sleep_until`]. It is `Send`, `Sync` and `Unpin`, and cancel-safe.
///
/// It always lets the loop turn once, even if its deadline has passed, and panics if it is polled
/// where no loop is running.
#[derive(Debug)]
#[must_use = "a sleep does nothing unless it is awaited"]
pub struct Sleep {
    deadline: Nanos,
    state: State,
}

#[derive(Debug)]
enum State {
    /// Its deadline is in real time, and must be worked out again for a virtual clock.
    MadeOutside {
        delay: Nanos,
    },
    Unarmed,
    Armed(Timer),
    Over,
}

impl Sleep {
    /// When it is ready.
    pub fn deadline(&self) -> Instant {
        clock::to_instant(self.deadline)
    }

    /// Starts it again, with a new deadline. It must be polled again to take effect.
    pub fn reset(&mut self, deadline: Instant) {
        *self = sleep_until(deadline);
    }

    /// Starts it again, for the first multiple of `period` after its deadline that is still ahead.
    pub(super) fn repeat(&mut self, period: Duration) {
        let (period, now) = (clock::span(period), clock::from_instant(super::now()));
        let periods = now.saturating_sub(self.deadline) / period + 1;
        self.deadline = self.deadline.saturating_add(periods.saturating_mul(period));
        self.state = State::Unarmed;
    }
}

impl Future for Sleep {
    type Output = ();

    // ANCHOR: sleep
    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let timers = Timers::current().expect(NO_LOOP);
        if let State::Unarmed = self.state {
            let armed = State::Armed(timers.arm(self.deadline, cx.waker().clone()));
            mem::forget(mem::replace(&mut self.state, armed)); // Nothing to drop, and no call.
            return Poll::Pending;
        }
        self.poll_again(&timers, cx)
    }
    // ANCHOR_END: sleep
}

impl Sleep {
    #[inline(never)]
    fn poll_again(&mut self, timers: &Timers, cx: &mut Context<'_>) -> Poll<()> {
        match &self.state {
            State::Over => return Poll::Ready(()),
            State::Armed(timer) if timers.owns(timer) => {
                return timers.poll(timer, cx.waker()).map(|()| self.state = State::Over);
            }
            State::MadeOutside { delay } if timers.clock.is_virtual() => {
                self.deadline = timers.clock.after(*delay);
            }
            _ => {}
        }
        self.state = State::Unarmed;
        Pin::new(self).poll(cx)
    }
}
