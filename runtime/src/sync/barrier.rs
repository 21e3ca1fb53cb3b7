//! A meeting point for a fixed number of tasks. The waiter list is the count of arrivals, so a
//! cancelled task no longer counts.

use std::fmt;
use std::future::poll_fn;
use std::rc::Rc;

use super::wait_list::WaitList;
use crate::poll_budget;

/// Holds tasks back until a given number of them wait, round after round. Clones share it.
#[derive(Clone)]
pub struct Barrier {
    parties: usize,
    waiters: Rc<WaitList>,
}

impl Barrier {
    /// Makes a barrier that opens whenever `parties` tasks wait at it.
    ///
    /// # Panics
    ///
    /// If `parties` is zero.
    #[track_caller]
    pub fn new(parties: usize) -> Self {
        assert!(parties > 0, "a barrier needs at least one party");
        Self { parties, waiters: Rc::default() }
    }

    /// Waits for the other parties. Returns true to one task a round: the last to arrive.
    ///
    /// Cancel-safe: a task that stops waiting is not counted, and the others wait on.
    pub async fn wait(&self) -> bool {
        // The last to arrive does not wait, so it must spend.
        if self.waiters.len() + 1 == self.parties {
            poll_fn(poll_budget).await;
        }
        let is_last = self.waiters.len() + 1 == self.parties;
        if is_last {
            self.waiters.wake_all();
        } else {
            self.waiters.waiter().await;
        }
        is_last
    }

    /// How many tasks it takes to open the barrier.
    pub fn parties(&self) -> usize {
        self.parties
    }

    /// How many tasks wait now.
    pub fn waiting(&self) -> usize {
        self.waiters.len()
    }
}

impl fmt::Debug for Barrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Barrier")
            .field("parties", &self.parties)
            .field("waiting", &self.waiting())
            .finish()
    }
}
