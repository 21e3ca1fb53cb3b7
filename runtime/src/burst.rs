//! Giving a queue's memory back after a burst.

use std::collections::VecDeque;

/// A queue that takes no more than this is not worth shrinking.
const KEPT_BYTES: usize = 64 << 10;

/// Shrinks a large queue that is three quarters empty, at a cost that its removals have paid for.
#[inline]
pub(crate) fn shrink_if_sparse<T>(queue: &mut VecDeque<T>) {
    if queue.capacity() * size_of::<T>() > KEPT_BYTES && queue.len() < queue.capacity() / 4 {
        shrink(queue);
    }
}

#[cold]
fn shrink<T>(queue: &mut VecDeque<T>) {
    queue.shrink_to((2 * queue.len()).max(KEPT_BYTES / size_of::<T>()));
}
