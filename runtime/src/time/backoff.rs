//! Pauses between tries, for the few conditions whose end no descriptor signals. The pauses double,
//! so a condition that lasts costs next to no CPU.

use std::mem;
use std::time::Duration;

use super::sleep;

pub(crate) struct Backoff {
    next: Duration,
    shortest: Duration,
    longest: Duration,
}

impl Backoff {
    pub(crate) fn new(shortest: Duration, longest: Duration) -> Self {
        Self { next: shortest, shortest, longest }
    }

    /// Begins with a pause of zero, which is one turn of the loop: another of its tasks is often
    /// what is waited for.
    pub(crate) fn eager(shortest: Duration, longest: Duration) -> Self {
        Self { next: Duration::ZERO, shortest, longest }
    }

    /// Starts again from a pause of zero.
    #[cfg(feature = "pool")]
    pub(crate) fn reset(&mut self) {
        self.next = Duration::ZERO;
    }

    /// Gives the length of the next pause, and lengthens the one after.
    pub(crate) fn advance(&mut self) -> Duration {
        let longer = (self.next * 2).clamp(self.shortest, self.longest);
        mem::replace(&mut self.next, longer)
    }

    /// Waits out the next pause. One that is cancelled does not count.
    pub(crate) async fn pause(&mut self) {
        sleep(self.next).await;
        self.advance();
    }
}
