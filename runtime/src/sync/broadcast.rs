//! Every message to every subscriber, through one bounded buffer.
//!
//! Each message counts who has yet to read it, so the senders never look at the subscribers. It is
//! overwritten only if all of those are *behind*: the senders have waited their patience out for
//! them, and they have not caught up since. The others are *in step*.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use futures::Stream;

use super::Lock;
use super::error::Lagged;
use super::wait_list::{Place, WaitList};
use crate::burst::shrink_if_sparse;
use crate::{poll_budget, time};

const DEFAULT_PATIENCE: Duration = Duration::from_secs(1);
/// The patience is used up in this many waits, and one that ends late still counts as one. So time
/// in which the loop did not run is not held against a subscriber.
const WAITS: u32 = 16;

/// Makes a broadcast that buffers up to `capacity` messages. Each [`Subscriber`] gets a clone of
/// every message sent after it subscribed.
///
/// A burst loses nothing: when the buffer is full, senders wait until the subscribers have read
/// half of it. Nor can a stalled subscriber stop the rest: one that takes more than the
/// [patience](Broadcaster::with_patience) of a second over that half is not waited for again until
/// it has caught up, and gets [`Lagged`] in place of what it missed. A stop of the whole loop,
/// however long, uses up only a sixteenth of the patience.
///
/// # Panics
///
/// If `capacity` is zero.
#[track_caller]
pub fn broadcast<T: Clone>(capacity: usize) -> Broadcaster<T> {
    assert!(capacity > 0, "a broadcast needs a capacity of at least 1");
    let state = State {
        buffer: VecDeque::new(),
        first: 0,
        subscribers: 0,
        in_step: 0,
        left_behind: 0,
        pause: None,
    };
    Broadcaster(Rc::new(Shared {
        state: RefCell::new(state),
        capacity,
        patience: Cell::new(DEFAULT_PATIENCE),
        senders: Cell::new(1),
        turn: Lock::new(()),
        caught_up: WaitList::default(),
        readers: WaitList::default(),
    }))
}

struct Shared<T> {
    state: RefCell<State<T>>,
    capacity: usize,
    patience: Cell<Duration>,
    senders: Cell<usize>,
    /// Keeps senders in order during a pause.
    turn: Lock,
    /// The sender whose turn it is, until nobody holds the pause up any more.
    caught_up: WaitList,
    readers: WaitList,
}

/// Messages are numbered from zero.
struct State<T> {
    buffer: VecDeque<Entry<T>>,
    /// The number of the message at the front of `buffer`.
    first: u64,
    subscribers: usize,
    in_step: usize,
    /// The goal of the last pause. Whoever has not reached it is behind.
    left_behind: u64,
    pause: Option<Pause>,
}

struct Entry<T> {
    message: T,
    /// How many subscribers have yet to read it, and how many of those are in step.
    unread: usize,
    awaited: usize,
}

impl<T> Entry<T> {
    fn count_read(&mut self, is_in_step: bool) {
        self.unread -= 1;
        self.awaited -= usize::from(is_in_step);
    }
}

/// A wait for all who are in step to read up to `goal`. It outlasts a cancelled send, or senders
/// with short timeouts would start their patience afresh for ever.
#[derive(Clone, Copy)]
struct Pause {
    goal: u64,
    /// When the current wait began.
    since: Instant,
    waits_left: u32,
}

impl<T> State<T> {
    fn end(&self) -> u64 {
        self.first + self.buffer.len() as u64
    }

    /// How many subscribers are in step and have not read up to `goal`.
    fn stragglers(&self, goal: u64) -> usize {
        goal.checked_sub(self.first + 1).map_or(0, |last| self.buffer[last as usize].awaited)
    }

    fn pop_front(&mut self) -> Option<T> {
        let entry = self.buffer.pop_front()?;
        self.first += 1;
        shrink_if_sparse(&mut self.buffer);
        Some(entry.message)
    }

    /// Ends a pause. Whoever has not reached `goal` is not waited for any more.
    fn resume(&mut self, goal: u64) {
        let stragglers = self.stragglers(goal);
        for entry in &mut self.buffer {
            entry.awaited = entry.awaited.saturating_sub(stragglers);
        }
        self.in_step -= stragglers;
        (self.left_behind, self.pause) = (goal, None);
    }
}

impl<T> Shared<T> {
    /// Whether one more message can be sent without a pause.
    fn has_room(&self) -> bool {
        let State { buffer, pause, .. } = &*self.state.borrow();
        pause.is_none() && (buffer.len() < self.capacity || buffer[0].awaited == 0)
    }

    /// Waits until half of the buffer may be overwritten.
    async fn make_room(&self) {
        let goal = self.state.borrow().end() - self.capacity as u64 / 2;
        let new = Pause { goal, since: time::now(), waits_left: WAITS };
        let mut pause = self.state.borrow().pause.unwrap_or(new);
        while pause.waits_left > 0 && self.state.borrow().stragglers(goal) > 0 {
            self.state.borrow_mut().pause = Some(pause);
            let left = (self.patience.get() / WAITS).saturating_sub(time::now() - pause.since);
            let _ = time::timeout(left, self.caught_up.waiter()).await;
            pause = Pause { goal, since: time::now(), waits_left: pause.waits_left - 1 };
        }
        self.state.borrow_mut().resume(goal);
    }

    /// Lets go of `state`, and wakes the sender if its pause is over.
    #[inline]
    fn report_progress(&self, state: RefMut<'_, State<T>>) {
        if state.pause.is_some_and(|pause| state.stragglers(pause.goal) == 0) {
            drop(state);
            self.caught_up.wake_all();
        }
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
        poll_fn(poll_budget).await;
        if shared.turn.is_locked() || !shared.has_room() {
            let _turn = shared.turn.lock().await;
            if !shared.has_room() {
                shared.make_room().await;
            }
        }
        let mut state = shared.state.borrow_mut();
        let (subscribers, awaited) = (state.subscribers, state.in_step);
        if subscribers == 0 {
            return 0;
        }
        let is_full = state.buffer.len() == shared.capacity;
        let _overwritten = if is_full { state.pop_front() } else { None };
        state.buffer.push_back(Entry { message, unread: subscribers, awaited });
        drop(state);
        shared.readers.wake_all();
        subscribers
    }

    /// Subscribes to the messages that are sent from now on.
    pub fn subscribe(&self) -> Subscriber<T> {
        let mut state = self.0.state.borrow_mut();
        state.subscribers += 1;
        state.in_step += 1;
        let (next, place) = (state.end(), Place::default());
        Subscriber { shared: self.0.clone(), next, is_catching_up: false, place }
    }

    /// How many subscribers there are.
    pub fn subscribers(&self) -> usize {
        self.0.state.borrow().subscribers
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
    /// The number of the message to read next.
    next: u64,
    /// Whether it was behind at its last read, and still had more to read.
    is_catching_up: bool,
    place: Place,
}

impl<T> Subscriber<T> {
    fn is_in_step(&self, state: &State<T>) -> bool {
        !self.is_catching_up && self.next >= state.left_behind
    }
}

impl<T: Clone> Subscriber<T> {
    /// Waits for the next message. Gives `None` once the broadcast has ended and all are read.
    ///
    /// After [`Lagged`] it goes on from the oldest message that is still there. Cancel-safe.
    pub fn recv(&mut self) -> impl Future<Output = Option<Result<T, Lagged>>> {
        poll_fn(|cx| self.poll_recv(cx))
    }

    fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T, Lagged>>> {
        let shared = &*self.shared;
        while self.next == shared.state.borrow().end() {
            if shared.senders.get() == 0 {
                return poll_budget(cx).map(|()| None);
            }
            ready!(shared.readers.poll(&mut self.place, cx));
        }
        ready!(poll_budget(cx));
        Poll::Ready(Some(self.take()))
    }

    fn take(&mut self) -> Result<T, Lagged> {
        let mut state = self.shared.state.borrow_mut();
        let is_in_step = self.is_in_step(&state);
        self.is_catching_up = !is_in_step;
        let Some(index) = self.next.checked_sub(state.first) else {
            return Err(Lagged(state.first - mem::replace(&mut self.next, state.first)));
        };
        let entry = &mut state.buffer[index as usize];
        let message = if entry.unread == 1 {
            // Subscribers read in order, so the last reader of a message finds it at the front.
            state.pop_front().expect("the message is in the buffer")
        } else {
            let message = entry.message.clone();
            entry.count_read(is_in_step);
            message
        };
        self.next += 1;
        if self.is_catching_up && self.next == state.end() {
            self.is_catching_up = false;
            state.in_step += 1;
        }
        self.shared.report_progress(state);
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
        let is_in_step = self.is_in_step(&state);
        state.subscribers -= 1;
        state.in_step -= usize::from(is_in_step);
        let read = self.next.saturating_sub(state.first) as usize;
        state.buffer.range_mut(read..).for_each(|entry| entry.count_read(is_in_step));
        let unwanted = state.buffer.iter().take_while(|entry| entry.unread == 0).count();
        let _unwanted: Vec<T> = (0..unwanted).filter_map(|_| state.pop_front()).collect();
        self.shared.report_progress(state);
    }
}

impl<T> fmt::Debug for Subscriber<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscriber").finish_non_exhaustive()
    }
}
