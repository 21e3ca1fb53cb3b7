//! Where the answers to one call of `apply`, `map` or `imap` gather until they are taken. Each job
//! draws one ticket here, and has one answer delivered against it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use super::JobError;
use crate::exception::{Exception, report};
use crate::poll_budget;

pub(super) type Answer<O> = Result<O, JobError>;

/// How the answers are taken.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Taking {
    AllAtOnce,
    InOrder,
    AsTheyCome,
}

pub(super) struct Inbox<O>(RefCell<State<O>>);

struct State<O> {
    taking: Taking,
    /// A slot for each ticket that has not been taken. Taken as they come, they fill from the front.
    slots: VecDeque<Option<Answer<O>>>,
    taken: usize,
    delivered: usize,
    waiter: Option<Waker>,
}

impl<O> State<O> {
    #[inline]
    fn is_ready(&self) -> bool {
        match self.taking {
            Taking::AllAtOnce => self.delivered == self.taken + self.slots.len(),
            _ => self.slots.front().is_none_or(Option::is_some),
        }
    }
}

impl<O> Inbox<O> {
    pub(super) fn new(taking: Taking, capacity: usize) -> Rc<Self> {
        let slots = VecDeque::with_capacity(capacity);
        Rc::new(Self(RefCell::new(State { taking, slots, taken: 0, delivered: 0, waiter: None })))
    }

    /// How many answers have been taken, which is the oldest ticket that may still be out.
    #[inline]
    pub(super) fn taken(&self) -> usize {
        self.0.borrow().taken
    }

    /// How many tickets have been drawn, which is the next one's number.
    #[inline]
    pub(super) fn drawn(&self) -> usize {
        let state = self.0.borrow();
        state.taken + state.slots.len()
    }

    #[inline]
    pub(super) fn draw(&self) {
        self.0.borrow_mut().slots.push_back(None);
    }

    #[inline]
    pub(super) fn deliver(&self, ticket: usize, answer: Answer<O>) {
        let mut state = self.0.borrow_mut();
        let place = if state.taking == Taking::AsTheyCome { state.delivered } else { ticket };
        let slot = place - state.taken;
        state.slots[slot] = Some(answer);
        state.delivered += 1;
        if state.is_ready()
            && let Some(waiter) = state.waiter.take()
        {
            drop(state);
            waiter.wake();
        }
    }

    fn poll_ready(&self, cx: &mut Context<'_>) -> Poll<()> {
        if self.0.borrow().is_ready() {
            return poll_budget(cx);
        }
        let waiter = cx.waker().clone();
        let _displaced = self.0.borrow_mut().waiter.replace(waiter);
        Poll::Pending
    }

    /// Takes the next answer, or gives `None` if no ticket is out.
    pub(super) fn poll_next(&self, cx: &mut Context<'_>) -> Poll<Option<Answer<O>>> {
        ready!(self.poll_ready(cx));
        let mut state = self.0.borrow_mut();
        let answer = state.slots.pop_front().flatten();
        state.taken += usize::from(answer.is_some());
        Poll::Ready(answer)
    }

    pub(super) fn poll_all(&self, cx: &mut Context<'_>) -> Poll<Vec<Answer<O>>> {
        ready!(self.poll_ready(cx));
        let mut state = self.0.borrow_mut();
        state.taken += state.slots.len();
        // This reuses the slots' memory.
        let slots = Vec::from(std::mem::take(&mut state.slots));
        Poll::Ready(slots.into_iter().map(|slot| slot.expect("all were delivered")).collect())
    }
}

impl<O> Drop for Inbox<O> {
    /// Reports a failure that nobody took.
    fn drop(&mut self) {
        let answers = self.0.get_mut().slots.iter().flatten();
        let mut errors = answers.filter_map(|answer| answer.as_ref().err());
        if let Some(error) = errors.find(|error| **error != JobError::Terminated) {
            report(Exception::new("running a pool job that nobody awaits", error));
        }
    }
}
