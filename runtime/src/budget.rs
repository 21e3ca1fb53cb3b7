//! The budget, which makes a task yield even though everything that it awaits is ready.

use std::cell::Cell;
use std::task::{Context, Poll, ready};

/// How many operations may complete in one poll of a task before one is refused.
const PER_POLL: u32 = 128;

/// Moving this many bytes costs as much as one operation does.
const BYTES_PER_UNIT: usize = 2048;

/// A task that is refused this often without returning to the loop is running an executor of its
/// own, which would spin for ever if the budget never came back.
const MOST_REFUSALS: u32 = 1 << 16;

#[derive(Clone, Copy)]
struct Budget {
    left: u32,
    refusals: u32,
}

const UNLIMITED: Budget = Budget { left: u32::MAX, refusals: 0 };

thread_local!(static BUDGET: Cell<Budget> = const { Cell::new(UNLIMITED) });

#[inline]
pub(crate) fn refill() {
    BUDGET.set(Budget { left: PER_POLL, refusals: 0 });
}

/// Runs a loop, and leaves the budget as it was: a task that closes another loop gains nothing.
pub(crate) fn keeping(run: impl FnOnce()) {
    let outer = BUDGET.replace(UNLIMITED);
    run();
    BUDGET.set(outer);
}

/// Spends one unit of the running task's budget: [`budgeted`], for an operation that is known to
/// be ready. Call it before the operation.
#[inline]
pub fn poll_budget(cx: &mut Context<'_>) -> Poll<()> {
    budgeted(cx, |_| Poll::Ready(()))
}

/// Bills the running task for `count` bytes that it moved, so that a bulk transfer yields after a
/// few large reads or writes, and not after a hundred.
#[inline]
pub(crate) fn spend_on_bytes(count: usize) {
    if count >= BYTES_PER_UNIT {
        let (budget, units) = (BUDGET.get(), (count / BYTES_PER_UNIT).min(PER_POLL as usize));
        BUDGET.set(Budget { left: budget.left.saturating_sub(units as u32), ..budget });
    }
}

/// Tries `operation`, and spends one unit of the running task's budget if it completes. With none
/// left, it queues the task again and returns `Pending`, so that the rest of the loop gets a turn.
///
/// Sockets, channels and locks do this by themselves. Use it in a future of your own that can be
/// ready time after time.
// ANCHOR: budget
#[inline]
pub fn budgeted<T>(
    cx: &mut Context<'_>,
    operation: impl FnOnce(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    if BUDGET.get().left == 0 {
        refuse(cx);
        return Poll::Pending;
    }
    let output = ready!(operation(cx));
    let budget = BUDGET.get();
    BUDGET.set(Budget { left: budget.left.saturating_sub(1), ..budget });
    Poll::Ready(output)
}
// ANCHOR_END: budget

/// Each refusal leaves half as much for the next branch of a `join` or `select`. So a greedy
/// branch starves neither its siblings nor, as the sum is bounded, the loop.
#[cold]
fn refuse(cx: &Context<'_>) {
    let refusals = (BUDGET.get().refusals + 1) % MOST_REFUSALS;
    BUDGET.set(Budget { left: PER_POLL.unbounded_shr(refusals), refusals });
    cx.waker().wake_by_ref();
}
