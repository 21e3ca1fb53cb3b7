//! Runs tasks and callbacks in the order in which they were woken. [`Scheduler::take_turn`] is the
//! one place where they run, and it holds no borrow while they do.

mod address;
mod cell;
mod directory;
mod inbox;
mod job;
mod nesting;
mod slots;
mod waker;

use std::cell::{Cell, RefCell};
use std::io;
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use selectors::Wakeup;

use self::address::{Address, Bell, LoopId};
pub(crate) use self::cell::JobCell;
pub(crate) use self::inbox::{Inbox, Message};
pub(crate) use self::job::{Job, Join, Kind, Origin};
use self::slots::Slots;
use self::waker::Running;
use crate::budget;
use crate::current::{self, Current, Entered};
use crate::exception::{self, Exception};

thread_local!(static CURRENT: Current<Scheduler> = const { Current::none() });

/// Polls the future given to `block_on`, when its turn comes.
pub(crate) type PollMain<'a> = &'a mut dyn FnMut(&mut Context<'_>) -> Poll<()>;

pub(crate) struct Scheduler {
    id: LoopId,
    slots: RefCell<Slots>,
    /// Each cleanup task holds a share.
    pub(crate) cleanups: Rc<()>,
    pub(crate) inbox: Arc<Inbox>,
    /// In debug mode, the longest turn that is not reported.
    slow: Option<Duration>,
    /// Where `block_on` was last called.
    main: Cell<&'static Location<'static>>,
    turns: Cell<u64>,
}

impl Scheduler {
    pub(crate) fn new(wakeup: Arc<Wakeup>, slow: Option<Duration>) -> io::Result<Self> {
        let inbox = Arc::new(Inbox::new(wakeup));
        let id = directory::add(inbox.clone())?;
        let (slots, main) = (RefCell::default(), Cell::new(Location::caller()));
        Ok(Self { id, slots, cleanups: Rc::new(()), inbox, slow, main, turns: Cell::new(0) })
    }

    #[inline]
    pub(crate) fn current() -> Option<Rc<Self>> {
        CURRENT.with(Current::get)
    }

    pub(crate) fn enter(self: &Rc<Self>) -> Entered<Self> {
        current::enter(&CURRENT, self)
    }

    /// Queues a turn for the future given to `block_on`.
    pub(crate) fn start_main(&self, location: &'static Location<'static>) {
        self.main.set(location);
        let mut slots = self.slots.borrow_mut();
        let index = slots.claim();
        slots.enqueue(index);
    }

    #[inline]
    fn ring(&self, bell: Bell) {
        self.slots.borrow_mut().ring(bell);
    }

    /// Gives at most `limit` jobs a turn each.
    #[inline]
    pub(crate) fn run(&self, limit: usize, main: PollMain<'_>) {
        match self.slow {
            None => self.take_turns(limit, main),
            Some(slow) => (0..limit).for_each(|_| self.take_timed_turn(slow, main)),
        }
    }

    // ANCHOR: run
    fn take_turns(&self, limit: usize, main: PollMain<'_>) {
        let running = Running::enter();
        for _ in 0..limit {
            let Some((index, job)) = self.slots.borrow_mut().dequeue() else { break };
            let Some(job) = job else {
                self.take_main_turn(&running, index, main);
                continue;
            };
            if self.take_turn(&running, index, |cx| job.poll(cx)).is_ready() {
                self.slots.borrow_mut().retire(index, &*job);
            }
        }
    }

    #[inline(always)]
    fn take_turn(
        &self,
        running: &Running,
        index: u32,
        poll: impl FnOnce(&mut Context<'_>) -> Poll<()>,
    ) -> Poll<()> {
        self.turns.set(self.turns.get() + 1);
        budget::refill();
        let step = running.poll(Address::new(self.id, index), poll);
        match step {
            Poll::Pending if running.woke_itself() => self.slots.borrow_mut().enqueue(index),
            Poll::Pending => self.slots.borrow_mut().put_asleep(index),
            Poll::Ready(()) => {}
        }
        step
    }
    // ANCHOR_END: run

    #[inline(never)]
    fn take_main_turn(&self, running: &Running, index: u32, main: PollMain<'_>) {
        if self.take_turn(running, index, main).is_ready() {
            self.slots.borrow_mut().release(index);
        }
    }

    #[cold]
    fn take_timed_turn(&self, slow: Duration, main: PollMain<'_>) {
        if self.queued() == 0 {
            return;
        }
        let (job, began) = (self.slots.borrow().head(), Instant::now());
        self.take_turns(1, main);
        let took = began.elapsed();
        if took > slow {
            let (noun, location) = ("future given to block_on", self.main.get());
            let origin = job.map_or(Origin { noun, name: None, location }, |job| job.origin());
            let complaint = format_args!("held the loop for {took:.1?}");
            exception::report(Exception::new(&origin, complaint).at(origin.location));
        }
    }

    /// Queues what other threads have woken, and starts what they have sent.
    #[inline]
    pub(crate) fn read_inbox(&self) {
        let Some(messages) = self.inbox.collect() else { return };
        for message in messages {
            match message {
                Message::Wake(bell) => self.ring(bell),
                Message::Start(start) => start(self),
            }
        }
    }

    #[inline]
    pub(crate) fn queued(&self) -> usize {
        self.slots.borrow().queued()
    }

    pub(crate) fn turns(&self) -> u64 {
        self.turns.get()
    }

    /// The unfinished jobs of these kinds.
    pub(crate) fn jobs(&self, kinds: &[Kind]) -> Vec<Rc<dyn Job>> {
        let chosen = |job: &&Rc<dyn Job>| job.kind().is_some_and(|kind| kinds.contains(&kind));
        self.slots.borrow().jobs().filter(chosen).cloned().collect()
    }

    #[inline]
    pub(crate) fn shrink_if_sparse(&self) {
        self.slots.borrow_mut().shrink_if_sparse();
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        directory::remove(self.id);
    }
}
