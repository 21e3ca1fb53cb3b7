//! Pauses between tries, for the few conditions whose end no descriptor signals. The pauses grow,
//! so a condition that lasts costs next to no CPU.

use std::time::Duration;

use crate::time::sleep;

const SHORTEST: Duration = Duration::from_millis(1);
const LONGEST: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Backoff {
    next: Duration,
}

impl Backoff {
    /// Waits twice as long as last time. The first pause is just one turn of the loop, since
    /// another of its tasks is often what is waited for.
    pub(super) async fn pause(&mut self) {
        sleep(self.next).await;
        self.next = (self.next * 2).clamp(SHORTEST, LONGEST);
    }
}
