//! asyncio's `Queue`: a deque between two fair counters, one of room and one of messages.
//!
//! A message leaves the deque only in the poll that returns it, so cancelling loses none.
//! Receivers learn of the close only once the deque is empty.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use futures::future::FusedFuture;
use futures::{FutureExt, Stream};

use super::error::{SendError, TryRecvError, TrySendError};
use super::permits::{Permits, Take, UNLIMITED};
use super::wait_list::{Place, WaitList};
use crate::burst::shrink_if_sparse;
use crate::poll_budget;

/// Makes a channel that holds up to `capacity` messages. Both ends can be cloned, and each message
/// goes to one receiver.
///
/// The channel closes when either end calls `close` or loses its last handle. Receivers then still
/// get the messages that were sent.
///
/// # Panics
///
/// If `capacity` is zero.
#[track_caller]
pub fn channel<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    assert!(capacity > 0, "a channel needs a capacity of at least 1; for no limit use unbounded()");
    let shared = Rc::new(Shared {
        queue: RefCell::default(),
        room: Permits::new(capacity),
        messages: Permits::new(0),
        streams: WaitList::default(),
        closed: Cell::new(false),
        senders: Cell::new(1),
        receivers: Cell::new(1),
    });
    (Sender(shared.clone()), Receiver { shared, place: Place::default() })
}

/// Makes a [`channel`] that is never full, so that [`Sender::try_send`] serves from code that
/// cannot await. Nothing but memory holds a fast sender back.
pub fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    channel(UNLIMITED)
}

struct Shared<T> {
    queue: RefCell<VecDeque<T>>,
    room: Permits,
    messages: Permits,
    /// Receivers that wait as a `Stream`. Nothing tells them when their `next()` is cancelled, so
    /// no message is ever set aside for one: they are all woken to look.
    streams: WaitList,
    closed: Cell<bool>,
    senders: Cell<usize>,
    receivers: Cell<usize>,
}

impl<T> Shared<T> {
    /// Uses up a permit of `room`.
    #[inline]
    fn push(&self, message: T) -> Result<(), SendError<T>> {
        if self.closed.get() {
            return Err(SendError(message));
        }
        self.queue.borrow_mut().push_back(message);
        self.messages.give(1);
        self.streams.wake_all();
        Ok(())
    }

    /// Uses up a permit of `messages`.
    #[inline]
    fn pop(&self) -> Option<T> {
        let mut queue = self.queue.borrow_mut();
        let message = queue.pop_front()?;
        shrink_if_sparse(&mut queue);
        drop(queue);
        self.room.give(1);
        self.end_if_drained();
        Some(message)
    }

    fn close(&self) {
        self.closed.set(true);
        self.room.lift_limit();
        self.end_if_drained();
    }

    #[inline]
    fn end_if_drained(&self) {
        if self.closed.get() && self.queue.borrow().is_empty() {
            self.messages.lift_limit();
            self.streams.wake_all();
        }
    }

    fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let len = self.queue.borrow().len();
        f.debug_struct(name).field("len", &len).field("closed", &self.closed.get()).finish()
    }
}

/// The sending end of a [`channel`].
pub struct Sender<T>(Rc<Shared<T>>);

impl<T> Sender<T> {
    /// Waits for room and queues `message`. Fails, and hands it back, if the channel is closed.
    ///
    /// If cancelled, the message has not been sent, and is dropped with the future. To keep it,
    /// use [`reserve`](Self::reserve).
    pub fn send(&self, message: T) -> impl Future<Output = Result<(), SendError<T>>> {
        self.0.room.take().map(|()| self.0.push(message))
    }

    /// Queues `message` if there is room now. It never overtakes a waiting sender.
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        if !self.0.room.try_take() {
            return Err(TrySendError::Full(message));
        }
        self.0.push(message).map_err(|SendError(message)| TrySendError::Closed(message))
    }

    /// Waits for room for one message, or for the channel to close. Cancel-safe.
    pub async fn reserve(&self) -> Reservation<'_, T> {
        self.0.room.take().await;
        Reservation(&self.0)
    }

    /// Closes the channel for every sender.
    pub fn close(&self) {
        self.0.close();
    }

    /// Whether the channel is closed.
    pub fn is_closed(&self) -> bool {
        self.0.closed.get()
    }

    /// How many messages are queued.
    pub fn len(&self) -> usize {
        self.0.queue.borrow().len()
    }

    /// Whether no message is queued.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether a send would have to wait.
    pub fn is_full(&self) -> bool {
        self.0.room.free() == 0
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        self.0.senders.update(|n| n + 1);
        Self(self.0.clone())
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.0.senders.update(|n| n - 1);
        if self.0.senders.get() == 0 {
            self.close();
        }
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe("Sender", f)
    }
}

/// Room for one message, from [`Sender::reserve`]. Dropping it gives the room back.
#[must_use = "the room is given back at once unless a message is sent into it"]
pub struct Reservation<'a, T>(&'a Shared<T>);

impl<T> Reservation<'_, T> {
    /// Queues `message`. Fails, and hands it back, if the channel is closed.
    pub fn send(self, message: T) -> Result<(), SendError<T>> {
        let shared = self.0;
        std::mem::forget(self);
        shared.push(message)
    }
}

impl<T> Drop for Reservation<'_, T> {
    fn drop(&mut self) {
        self.0.room.give(1);
    }
}

impl<T> fmt::Debug for Reservation<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe("Reservation", f)
    }
}

/// The receiving end of a [`channel`].
///
/// It is a [`Stream`] too. Receivers take turns only in [`recv`](Self::recv); a stream gets the
/// messages that nobody waits for there.
pub struct Receiver<T> {
    shared: Rc<Shared<T>>,
    place: Place,
}

impl<T> Receiver<T> {
    /// Waits for the next message. Gives `None` once the channel is closed and empty.
    ///
    /// Cancel-safe: the message stays for the next receiver.
    pub fn recv(&self) -> impl FusedFuture<Output = Option<T>> + Unpin {
        Recv { shared: &self.shared, take: self.shared.messages.take(), is_done: false }
    }

    /// Takes a message if one is free now. It never overtakes a waiting receiver.
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        if !self.shared.messages.try_take() {
            return Err(TryRecvError::Empty);
        }
        self.shared.pop().ok_or(TryRecvError::Closed)
    }

    /// Closes the channel. The messages that are queued can still be received.
    pub fn close(&self) {
        self.shared.close();
    }

    /// Whether the channel is closed. Messages may still be queued.
    pub fn is_closed(&self) -> bool {
        self.shared.closed.get()
    }

    /// How many messages are queued.
    pub fn len(&self) -> usize {
        self.shared.queue.borrow().len()
    }

    /// Whether no message is queued.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

struct Recv<'a, T> {
    shared: &'a Shared<T>,
    take: Take<'a>,
    is_done: bool,
}

impl<T> Future for Recv<'_, T> {
    type Output = Option<T>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        ready!(self.take.poll_unpin(cx));
        self.is_done = true;
        Poll::Ready(self.shared.pop())
    }
}

impl<T> FusedFuture for Recv<'_, T> {
    fn is_terminated(&self) -> bool {
        self.is_done
    }
}

impl<T> Drop for Recv<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // Cancelling may free a message that no other `recv` waits for.
        if self.take.cancel() {
            self.shared.streams.wake_all();
        }
    }
}

impl<T> Stream for Receiver<T> {
    type Item = T;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        let Self { shared, place } = &mut *self;
        while shared.messages.free() == 0 {
            ready!(shared.streams.poll(place, cx));
        }
        ready!(poll_budget(cx));
        Poll::Ready(self.try_recv().ok())
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        self.shared.receivers.update(|n| n + 1);
        Self { shared: self.shared.clone(), place: Place::default() }
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.shared.streams.leave(&mut self.place);
        self.shared.receivers.update(|n| n - 1);
        if self.shared.receivers.get() == 0 {
            self.close();
            // A message may hold the sender of a reply, whose receiver must not wait for ever.
            drop(self.shared.queue.take());
        }
    }
}

impl<T> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shared.describe("Receiver", f)
    }
}
