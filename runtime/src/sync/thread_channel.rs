//! A channel from plain threads into a loop: std's bounded channel, and a waker.
//!
//! Senders wake after every change, and the receiver looks again after it has left its waker, so
//! no message or close goes unnoticed.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll};

use futures::Stream;
use futures::task::AtomicWaker;

use super::error::{SendError, TryRecvError, TrySendError};
use crate::EventLoop;
use crate::budget::budgeted;
use crate::linger::linger;

/// Makes a channel that carries messages from plain threads to a task. Senders block while
/// `capacity` messages are waiting, for which room is allocated now.
///
/// It can be made before the loop is. It closes when either end loses its last handle.
///
/// ```
/// let (sender, mut receiver) = runtime::sync::thread_channel(16);
/// std::thread::spawn(move || (1..=100).try_for_each(|n| sender.send(n)));
///
/// runtime::block_on(async {
///     let mut sum = 0;
///     while let Some(n) = receiver.recv().await {
///         sum += n;
///     }
///     assert_eq!(sum, 5050);
/// });
/// ```
///
/// # Panics
///
/// If `capacity` is zero.
#[track_caller]
pub fn thread_channel<T>(capacity: usize) -> (ThreadSender<T>, ThreadReceiver<T>) {
    assert!(capacity > 0, "a thread channel needs a capacity of at least 1");
    let (sender, receiver) = mpsc::sync_channel(capacity);
    let bell = Arc::new(Bell::default());
    let sender = ThreadSender { sender, bell: RingOnDrop(bell.clone()) };
    (sender, ThreadReceiver { receiver, bell })
}

/// Wakes the receiver.
#[derive(Default)]
struct Bell {
    waker: AtomicWaker,
    /// A hint that the receiver was waiting not long ago, and so keeps up.
    has_woken: AtomicBool,
}

impl Bell {
    fn ring(&self) {
        if let Some(waker) = self.waker.take() {
            self.has_woken.store(true, Ordering::Relaxed);
            waker.wake();
        }
    }
}

/// The sending end of a [`thread_channel`]: `Send`, `Sync` and `Clone`.
pub struct ThreadSender<T> {
    // Fields drop in order: the receiver is woken once the channel has closed.
    sender: mpsc::SyncSender<T>,
    bell: RingOnDrop,
}

#[derive(Clone)]
struct RingOnDrop(Arc<Bell>);

impl Drop for RingOnDrop {
    fn drop(&mut self) {
        self.0.ring();
    }
}

impl<T> ThreadSender<T> {
    /// Blocks this thread until there is room, and queues `message`. Fails, and hands it back, if
    /// the receiver is gone.
    ///
    /// # Panics
    ///
    /// If called inside an event loop, which it would stop.
    #[track_caller]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        assert!(
            EventLoop::try_current().is_none(),
            "ThreadSender::send would block the event loop: use try_send, or sync::channel"
        );
        let mut unsent = self.try_send(message).err();
        if unsent.is_some() && self.bell.0.has_woken.swap(false, Ordering::Relaxed) {
            // The loop is not behind, only waking up, so there will be room in a moment.
            linger(|| {
                unsent = unsent.take().and_then(|error| self.try_send(error.into_inner()).err());
                unsent.is_none()
            });
        }
        let Some(message) = unsent.map(TrySendError::into_inner) else { return Ok(()) };
        self.sender.send(message).map_err(|mpsc::SendError(message)| SendError(message))?;
        self.bell.0.ring();
        Ok(())
    }

    /// Queues `message` if there is room now. It never blocks, so it may be called anywhere.
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        self.sender.try_send(message).map_err(|error| match error {
            mpsc::TrySendError::Full(message) => TrySendError::Full(message),
            mpsc::TrySendError::Disconnected(message) => TrySendError::Closed(message),
        })?;
        self.bell.0.ring();
        Ok(())
    }
}

impl<T> Clone for ThreadSender<T> {
    fn clone(&self) -> Self {
        Self { sender: self.sender.clone(), bell: self.bell.clone() }
    }
}

impl<T> fmt::Debug for ThreadSender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadSender").finish_non_exhaustive()
    }
}

/// The receiving end of a [`thread_channel`], and a [`Stream`] of its messages.
pub struct ThreadReceiver<T> {
    receiver: mpsc::Receiver<T>,
    bell: Arc<Bell>,
}

impl<T> ThreadReceiver<T> {
    /// Waits for the next message. Gives `None` once every sender is gone and all are received.
    /// Cancel-safe.
    pub async fn recv(&mut self) -> Option<T> {
        poll_fn(|cx| budgeted(cx, |cx| self.poll_recv(cx))).await
    }

    /// Takes a message if one is waiting.
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        self.receiver.try_recv().map_err(|error| match error {
            mpsc::TryRecvError::Empty => TryRecvError::Empty,
            mpsc::TryRecvError::Disconnected => TryRecvError::Closed,
        })
    }

    fn poll_recv(&self, cx: &Context<'_>) -> Poll<Option<T>> {
        let mut received = self.try_recv();
        if matches!(received, Err(TryRecvError::Empty)) {
            self.bell.waker.register(cx.waker());
            received = self.try_recv();
        }
        match received {
            Err(TryRecvError::Empty) => Poll::Pending,
            received => Poll::Ready(received.ok()),
        }
    }
}

impl<T> Stream for ThreadReceiver<T> {
    type Item = T;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        budgeted(cx, |cx| self.poll_recv(cx))
    }
}

impl<T> fmt::Debug for ThreadReceiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadReceiver").finish_non_exhaustive()
    }
}
