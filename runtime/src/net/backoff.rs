//! Pauses between tries, for the few conditions whose end no descriptor signals. The pauses grow,
//! so a condition that lasts costs next to no CPU.

use std::time::Duration;

use crate::time::sleep;
use crate::yield_now;

const SHORTEST: Duration = Duration::from_millis(1);
const LONGEST: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Backoff {
    next: Duration,
}

impl Backoff {
    /// Waits twice as long as last time. The first pause only lets the other tasks run, since
    /// one of them is often what is waited for.
    pub(super) async fn pause(&mut self) {
        if self.next.is_zero() {
            yield_now().await;
        } else {
            sleep(self.next).await;
        }
        self.next = (self.next * 2).clamp(SHORTEST, LONGEST);
    }
}
