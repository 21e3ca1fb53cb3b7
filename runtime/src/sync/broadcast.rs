//! Every message to every subscriber, through one bounded buffer.
//!
//! A message is overwritten only if all who have not read it are marked as behind. A subscriber is
//! marked only after the senders have waited their patience out for it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures::Stream;
use slab::Slab;

use super::error::Lagged;
use super::wait_list::{Place, WaitList};
use super::{Event, Lock};
use crate::{poll_budget, time};

const DEFAULT_PATIENCE: Duration = Duration::from_secs(1);

/// Makes a broadcast that buffers up to `capacity` messages. Each [`Subscriber`] gets a clone of
/// every message sent after it subscribed.
///
/// A burst loses nothing: when the buffer is full, senders wait until the subscribers have read
/// half of it. Nor can a stalled subscriber stop the rest: one that takes more than the
/// [patience](Broadcaster::with_patience) of a second over that half is not waited for again until
/// it has caught up, and gets [`Lagged`] in place of what it missed.
///
/// # Panics
///
/// If `capacity` is zero.
#[track_caller]
pub fn broadcast<T: Clone>(capacity: usize) -> Broadcaster<T> {
    assert!(capacity > 0, "a broadcast needs a capacity of at least 1");
    let capacity = capacity as u64;
    let state = State {
        buffer: VecDeque::new(),
        first: 0,
        limit: capacity,
        cursors: Slab::new(),
        pause: None,
    };
    Broadcaster(Rc::new(Shared {
        state: RefCell::new(state),
        capacity,
        patience: Cell::new(DEFAULT_PATIENCE),
        senders: Cell::new(1),
        turn: Lock::new(()),
        caught_up: Event::new(),
        readers: WaitList::default(),
    }))
}

struct Shared<T> {
    state: RefCell<State<T>>,
    capacity: u64,
    patience: Cell<Duration>,
    senders: Cell<usize>,
    /// Keeps senders in order during a pause.
    turn: Lock,
    /// Set when nobody holds the pause up any more.
    caught_up: Event,
    readers: WaitList,
}

/// Messages are numbered from zero.
struct State<T> {
    /// Each message, with how many subscribers have yet to read it.
    buffer: VecDeque<(T, usize)>,
    /// The number of the message at the front of `buffer`.
    first: u64,
    /// The number of the first message that must not be sent without a look at the cursors.
    limit: u64,
    cursors: Slab<Cursor>,
    pause: Option<Pause>,
}

struct Cursor {
    next: u64,
    behind: bool,
}

/// A wait for every cursor to reach `goal`. It outlasts a cancelled send, or senders with short
/// timeouts would start their patience afresh for ever.
struct Pause {
    goal: u64,
    since: Instant,
    stragglers: usize,
}

impl Cursor {
    fn holds_up(&self, goal: u64) -> bool {
        !self.behind && self.next < goal
    }
}

impl<T> State<T> {
    fn end(&self) -> u64 {
        self.first + self.buffer.len() as u64
    }

    fn has_read_all(&self, key: usize) -> bool {
        self.cursors[key].next == self.end()
    }

    /// Whether one more message would overwrite nothing that is waited for.
    fn has_room(&mut self, capacity: u64) -> bool {
        let end = self.end();
        if end == self.limit && self.pause.is_none() {
            let in_step = self.cursors.iter().filter(|(_, cursor)| !cursor.behind);
            let slowest = in_step.map(|(_, cursor)| cursor.next).min().unwrap_or(end);
            self.limit = slowest.saturating_add(capacity);
        }
        end < self.limit
    }

    fn pop_front(&mut self) -> Option<T> {
        let (message, _) = self.buffer.pop_front()?;
        self.first += 1;
        Some(message)
    }

    /// Moves a cursor forward. Returns whether the senders were waiting for just that.
    fn advance(&mut self, key: usize, next: u64) -> bool {
        let cursor = &mut self.cursors[key];
        let pause = self.pause.as_mut().filter(|p| cursor.holds_up(p.goal) && next >= p.goal);
        cursor.next = next;
        pause.is_some_and(|pause| {
            pause.stragglers -= 1;
            pause.stragglers == 0
        })
    }
}

impl<T> Shared<T> {
    /// Waits until half of the buffer may be overwritten.
    async fn make_room(&self) {
        let goal = self.state.borrow().end() - self.capacity / 2;
        if let Some(since) = self.pause_until(goal) {
            let left = self.patience.get().saturating_sub(time::now() - since);
            // Whoever has not made it when the patience runs out is marked below.
            let _ = time::timeout(left, self.caught_up.wait()).await;
        }
        let mut state = self.state.borrow_mut();
        for (_, cursor) in &mut state.cursors {
            cursor.behind |= cursor.next < goal;
        }
        state.pause = None;
        state.limit = goal.saturating_add(self.capacity);
    }

    /// Starts a pause, unless one is on or none is needed. Returns when it began.
    fn pause_until(&self, goal: u64) -> Option<Instant> {
        let mut state = self.state.borrow_mut();
        let stragglers = state.cursors.iter().filter(|(_, cursor)| cursor.holds_up(goal)).count();
        if stragglers == 0 {
            return None;
        }
        self.caught_up.clear();
        Some(state.pause.get_or_insert(Pause { goal, since: time::now(), stragglers }).since)
    }
}

/// The sending end of a [`broadcast`]. It ends when the last clone is dropped.
pub struct Broadcaster<T>(Rc<Shared<T>>);

impl<T> Broadcaster<T> {
    /// Sets how long senders wait for the subscribers to read half of a full buffer. With
    /// `Duration::MAX` nobody ever misses a message, and the slowest sets the pace.
    pub fn with_patience(self, patience: Duration) -> Self {
        self.0.patience.set(patience);
        self
    }

    /// Sends `message` to the current subscribers, and returns how many they are.
    ///
    /// It may wait for them, so a task that also subscribes should go on receiving meanwhile. If
    /// cancelled, the message has been sent to none of them.
    pub async fn send(&self, message: T) -> usize {
        let shared = &*self.0;
        let _turn = shared.turn.lock().await;
        if !shared.state.borrow_mut().has_room(shared.capacity) {
            shared.make_room().await;
        }
        let mut state = shared.state.borrow_mut();
        let subscribers = state.cursors.len();
        if subscribers == 0 {
            return 0;
        }
        let is_full = state.buffer.len() as u64 == shared.capacity;
        let _overwritten = if is_full { state.pop_front() } else { None };
        state.buffer.push_back((message, subscribers));
        drop(state);
        shared.readers.wake_all();
        subscribers
    }

    /// Subscribes to the messages that are sent from now on.
    pub fn subscribe(&self) -> Subscriber<T> {
        let mut state = self.0.state.borrow_mut();
        let cursor = Cursor { next: state.end(), behind: false };
        let key = state.cursors.insert(cursor);
        Subscriber { shared: self.0.clone(), key, place: Place::default() }
    }

    /// How many subscribers there are.
    pub fn subscribers(&self) -> usize {
        self.0.state.borrow().cursors.len()
    }
}

impl<T> Clone for Broadcaster<T> {
    fn clone(&self) -> Self {
        self.0.senders.update(|n| n + 1);
        Self(self.0.clone())
    }
}

impl<T> Drop for Broadcaster<T> {
    fn drop(&mut self) {
        self.0.senders.update(|n| n - 1);
        if self.0.senders.get() == 0 {
            self.0.readers.wake_all();
        }
    }
}

impl<T> fmt::Debug for Broadcaster<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Broadcaster").field("subscribers", &self.subscribers()).finish()
    }
}

/// A receiving end of a [`broadcast`], and a [`Stream`] of what [`recv`](Self::recv) gives.
pub struct Subscriber<T> {
    shared: Rc<Shared<T>>,
    key: usize,
    place: Place,
}

impl<T: Clone> Subscriber<T> {
    /// Waits for the next message. Gives `None` once the broadcast has ended and all are read.
    ///
    /// After [`Lagged`] it goes on from the oldest message that is still there. Cancel-safe.
    pub async fn recv(&mut self) -> Option<Result<T, Lagged>> {
        poll_fn(|cx| self.poll_recv(cx)).await
    }

    fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T, Lagged>>> {
        let shared = &*self.shared;
        while shared.state.borrow().has_read_all(self.key) {
            if shared.senders.get() == 0 {
                return poll_budget(cx).map(|()| None);
            }
            ready!(shared.readers.poll(&mut self.place, cx));
        }
        ready!(poll_budget(cx));
        Poll::Ready(Some(self.take()))
    }

    fn take(&self) -> Result<T, Lagged> {
        let mut state = self.shared.state.borrow_mut();
        let (first, next) = (state.first, state.cursors[self.key].next);
        if next < first {
            state.cursors[self.key].next = first;
            return Err(Lagged(first - next));
        }
        let message = match &mut state.buffer[(next - first) as usize] {
            // Subscribers read in order, so the last reader of a message finds it at the front.
            (_, 1) => state.pop_front().expect("the message is in the buffer"),
            (message, unread) => {
                let message = message.clone();
                *unread -= 1;
                message
            }
        };
        let was_awaited = state.advance(self.key, next + 1);
        if state.has_read_all(self.key) {
            state.cursors[self.key].behind = false;
        }
        if was_awaited {
            drop(state);
            self.shared.caught_up.set();
        }
        Ok(message)
    }
}

impl<T: Clone> Stream for Subscriber<T> {
    type Item = Result<T, Lagged>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.poll_recv(cx)
    }
}

impl<T> Drop for Subscriber<T> {
    fn drop(&mut self) {
        self.shared.readers.leave(&mut self.place);
        let mut state = self.shared.state.borrow_mut();
        let read = state.cursors[self.key].next.saturating_sub(state.first) as usize;
        state.buffer.range_mut(read..).for_each(|(_, unread)| *unread -= 1);
        let was_awaited = state.advance(self.key, u64::MAX);
        state.cursors.remove(self.key);
        let unwanted = state.buffer.iter().take_while(|(_, unread)| *unread == 0).count();
        let _unwanted: Vec<T> = (0..unwanted).filter_map(|_| state.pop_front()).collect();
        drop(state);
        if was_awaited {
            self.shared.caught_up.set();
        }
    }
}

impl<T> fmt::Debug for Subscriber<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscriber").finish_non_exhaustive()
    }
}
