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
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use selectors::Wakeup;

use self::directory::LoopId;
pub(crate) use self::inbox::{Call, Inbox, Message};
pub(crate) use self::job::{Job, JobExt, JobId, Kind, Origin, discard};
use self::slots::Slots;
use crate::budget;
use crate::current::{self, Current, Entered};
use crate::exception::{self, Exception};

thread_local!(static CURRENT: Current<Scheduler> = const { Current::none() });

/// Polls the future given to `block_on`, when its turn comes.
pub(crate) type PollMain<'a> = &'a mut dyn FnMut(&mut Context<'_>) -> Poll<()>;

pub(crate) struct Scheduler {
    id: LoopId,
    slots: RefCell<Slots>,
    pub(crate) inbox: Arc<Inbox>,
    /// In debug mode, the longest turn that is not reported.
    slow: Option<Duration>,
    turns: Cell<u64>,
}

impl Scheduler {
    pub(crate) fn new(wakeup: Arc<Wakeup>, slow: Option<Duration>) -> io::Result<Self> {
        let inbox = Arc::new(Inbox::new(wakeup));
        let id = directory::add(inbox.clone())?;
        Ok(Self { id, slots: RefCell::default(), inbox, slow, turns: Cell::new(0) })
    }

    #[inline]
    pub(crate) fn current() -> Option<Rc<Self>> {
        CURRENT.with(Current::get)
    }

    pub(crate) fn enter(self: &Rc<Self>) -> Entered<Self> {
        current::enter(&CURRENT, self)
    }

    /// Adds a job at the back of the queue.
    pub(crate) fn start(&self, job: Rc<dyn Job>, kind: Kind) -> JobId {
        self.start_with(kind, |place, id| {
            *place = Some(job);
            id
        })
    }

    /// The same for the job that `fill` leaves in a place, where it may find the shell of a
    /// finished job to move into. It must run no user code.
    #[inline]
    pub(crate) fn start_with<R>(
        &self,
        kind: Kind,
        fill: impl FnOnce(&mut Option<Rc<dyn Job>>, JobId) -> R,
    ) -> R {
        let mut slots = self.slots.borrow_mut();
        let (id, output) = slots.insert(kind, fill);
        slots.wake(id.index);
        output
    }

    /// Adds a callback that first runs when the waker is woken.
    pub(crate) fn start_asleep(&self, job: Rc<dyn Job>) -> (JobId, Waker) {
        let (id, ()) =
            self.slots.borrow_mut().insert(Kind::Callback, |place, _| *place = Some(job));
        (id, waker::for_slot(self.id, id.index))
    }

    #[inline]
    fn wake(&self, index: u32) {
        self.slots.borrow_mut().wake(index);
    }

    /// Ends a job at once or, if it is the one running, when its turn is over.
    pub(crate) fn cancel(&self, id: JobId) {
        let job = self.slots.borrow_mut().remove(id);
        job.into_iter().for_each(discard);
    }

    // ANCHOR: run
    /// Gives at most `limit` jobs a turn each.
    pub(crate) fn run(&self, limit: usize, main: PollMain<'_>) {
        for _ in 0..limit {
            let mut slots = self.slots.borrow_mut();
            if slots.queued() == 0 {
                break;
            }
            let Some((index, job, kind)) = slots.begin_turn() else { continue };
            drop(slots);

            let began = self.slow.map(|_| Instant::now());
            self.turns.set(self.turns.get() + 1);
            budget::refill();
            let (step, woken) = waker::with_context(self.id, index, |cx| match kind {
                Kind::Main => main(cx),
                _ => job.run(cx),
            });
            if let Some(began) = began {
                self.report_if_slow(index, began.elapsed());
            }

            let cancelled = self.slots.borrow_mut().end_turn(index, step.is_ready(), woken);
            if let Some(job) = cancelled {
                discard(job);
            }
        }
    }
    // ANCHOR_END: run

    #[cold]
    fn report_if_slow(&self, index: u32, took: Duration) {
        let job = self.slots.borrow().job(index).cloned();
        if let Some(job) = job.filter(|_| self.slow.is_some_and(|slow| took > slow)) {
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
                Message::Wake(index) => self.wake(index),
                Message::Call(call, location) => call_soon(call, location),
            }
        }
    }

    #[inline]
    pub(crate) fn queued(&self) -> usize {
        self.slots.borrow().queued()
    }

    pub(crate) fn is_running(&self, id: JobId) -> bool {
        self.slots.borrow().is_running(id)
    }

    pub(crate) fn live(&self, kind: Kind) -> usize {
        self.slots.borrow().live(kind)
    }

    pub(crate) fn turns(&self) -> u64 {
        self.turns.get()
    }

    /// The jobs of these kinds, oldest first.
    pub(crate) fn jobs(&self, kinds: &[Kind]) -> Vec<(JobId, Origin)> {
        let slots = self.slots.borrow();
        let chosen = slots.jobs().filter(|(_, kind, _)| kinds.contains(kind));
        let mut jobs: Vec<_> = chosen.map(|(id, _, job)| (id, job.origin())).collect();
        jobs.sort_unstable_by_key(|(id, _)| id.serial);
        jobs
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
