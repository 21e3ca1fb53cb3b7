//! Runs tasks and callbacks in the order in which they were woken. [`Scheduler::run`] is the one
//! place where they run, and it holds no borrow while they do.

mod directory;
mod inbox;
mod job;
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

pub(crate) use self::directory::LoopId;
pub(crate) use self::inbox::{Call, Inbox, Message};
pub(crate) use self::job::{Job, JobExt, Kind, Origin, StandIn, Turn};
use self::slots::{Bell, Slots};
pub(crate) use self::waker::Address;
use crate::budget;
use crate::current::{self, Current, Entered};
use crate::exception::{self, Exception};

thread_local!(static CURRENT: Current<Scheduler> = const { Current::none() });

/// Polls the future given to `block_on`, when its turn comes.
pub(crate) type PollMain<'a> = &'a mut dyn FnMut(&mut Context<'_>) -> Poll<()>;

pub(crate) struct Scheduler {
    pub(crate) id: LoopId,
    slots: RefCell<Slots>,
    /// Each cleanup task holds a share.
    pub(crate) cleanups: Rc<()>,
    pub(crate) inbox: Arc<Inbox>,
    /// In debug mode, the longest turn that is not reported.
    slow: Option<Duration>,
    turns: Cell<u64>,
}

impl Scheduler {
    pub(crate) fn new(wakeup: Arc<Wakeup>, slow: Option<Duration>) -> io::Result<Self> {
        let inbox = Arc::new(Inbox::new(wakeup));
        let id = directory::add(inbox.clone())?;
        let slots = RefCell::new(Slots::new());
        Ok(Self { id, slots, cleanups: Rc::new(()), inbox, slow, turns: Cell::new(0) })
    }

    #[inline]
    pub(crate) fn current() -> Option<Rc<Self>> {
        CURRENT.with(Current::get)
    }

    pub(crate) fn enter(self: &Rc<Self>) -> Entered<Self> {
        current::enter(&CURRENT, self)
    }

    /// Adds a job at the back of the queue. `make` is offered a finished job to move into, and
    /// must run no user code.
    #[inline]
    pub(crate) fn start<J: Job>(&self, make: impl FnOnce(Option<Rc<dyn Job>>) -> Rc<J>) -> Rc<J> {
        let mut slots = self.slots.borrow_mut();
        let job = make(slots.take_shell());
        slots.push(job.clone());
        job
    }

    /// Adds a job that first runs when the address that this returns is woken, and no sooner.
    pub(crate) fn start_asleep(&self, job: Rc<dyn Job>) -> Address {
        let mut slots = self.slots.borrow_mut();
        slots.take_shell();
        Address::new(self.id, slots.insert_asleep(job))
    }

    #[inline]
    fn ring(&self, bell: Bell) {
        self.slots.borrow_mut().ring(bell);
    }

    // ANCHOR: run
    /// Gives at most `limit` jobs a turn each.
    pub(crate) fn run(&self, limit: usize, main: PollMain<'_>) {
        for _ in 0..limit {
            let mut slots = self.slots.borrow_mut();
            let Some(job) = slots.head().cloned() else { break };
            let loan = Address::new(self.id, slots.loan());
            drop(slots);

            let began = self.slow.map(|_| Instant::now());
            self.turns.set(self.turns.get() + 1);
            budget::refill();
            let (mut turn, address) = job.run(loan);
            if turn == Turn::ForMain {
                turn = address.take_turn(&mut *main);
            }
            self.slots.borrow_mut().end_turn(turn, address.bell());

            // Only now can the exception handler wake the job that it is told about.
            if let Some(began) = began {
                self.report_if_slow(&*job, began.elapsed());
            }
        }
    }
    // ANCHOR_END: run

    #[cold]
    fn report_if_slow(&self, job: &dyn Job, took: Duration) {
        if self.slow.is_some_and(|slow| took > slow) {
            let origin = job.origin();
            let complaint = format_args!("held the loop for {took:.1?}");
            exception::report(Exception::new(&origin, complaint).at(origin.location));
        }
    }

    /// Queues what other threads have woken, and passes on what they want called.
    #[inline]
    pub(crate) fn read_inbox(&self, mut call_soon: impl FnMut(Call, &'static Location<'static>)) {
        let Some(messages) = self.inbox.collect() else { return };
        for message in messages {
            match message {
                Message::Wake(bell) => self.ring(bell),
                Message::Call(call, location) => call_soon(call, location),
            }
        }
    }

    #[inline]
    pub(crate) fn queued(&self) -> usize {
        self.slots.borrow().queued()
    }

    /// During a turn, the job that is taking it.
    pub(crate) fn running(&self) -> Option<Rc<dyn Job>> {
        self.slots.borrow().head().cloned()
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
