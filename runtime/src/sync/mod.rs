//! Channels, locks and signals between the tasks of one loop.
//!
//! Each of them is a cheap handle: clone it and move the clone into a task. All stay on their
//! loop's thread and use no atomics, except [`thread_channel`], which feeds a loop from outside.
//!
//! Waiters are served first come, first served. One that is cancelled just after it was handed a
//! message, a permit or a notification passes it to the next.
//!
//! ```
//! use runtime::{block_on, spawn, sync};
//!
//! block_on(async {
//!     let (sender, receiver) = sync::channel(8);
//!     let producer = spawn(async move {
//!         for n in 1..=100 {
//!             sender.send(n).await.unwrap();
//!         }
//!     });
//!     let mut sum = 0;
//!     while let Some(n) = receiver.recv().await {
//!         sum += n;
//!     }
//!     producer.await;
//!     assert_eq!(sum, 5050);
//! });
//! ```

mod barrier;
mod broadcast;
mod channel;
mod condition;
mod error;
mod event;
mod lock;
mod permits;
mod semaphore;
mod thread_channel;
mod wait_list;

pub use barrier::Barrier;
pub use broadcast::{Broadcaster, Subscriber, broadcast};
pub use channel::{Receiver, Reservation, Sender, channel, unbounded};
pub use condition::Condition;
pub use error::{Lagged, SendError, TryRecvError, TrySendError};
pub use event::{Event, EventWait};
pub use lock::{Lock, LockGuard};
pub use semaphore::{Permit, Semaphore};
pub use thread_channel::{ThreadReceiver, ThreadSender, thread_channel};
