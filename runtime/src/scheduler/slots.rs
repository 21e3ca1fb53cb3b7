//! Where jobs are kept. Each has a numbered slot for as long as it lives, and the slots of those
//! that wait for a turn are linked into a queue. No user code runs here.

use std::any::Any;
use std::rc::Rc;

use super::address::Bell;
use super::job::Job;
use crate::table::{Table, Vacancy};

/// The memory of a finished job is kept for the next only if it is no larger than this.
const LARGEST_SHELL: usize = 512;

// ANCHOR: slot
#[derive(Default)]
struct Slot {
    /// `None` for the future given to `block_on`, which stays with its caller.
    job: Option<Rc<dyn Job>>,
    state: State,
    /// The slot behind this one in the queue.
    next: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Free,
    /// Queued, running or finished, so a wake changes nothing.
    Awake,
    Asleep,
    /// Only an *alarm* wakes it: the waker that its own timer holds, or its cancellation. So no
    /// stale waker can make it jump its place among the timers.
    SoundAsleep,
}
// ANCHOR_END: slot

impl Vacancy for Slot {
    fn is_vacant(&self) -> bool {
        self.state == State::Free
    }
}

#[derive(Default)]
pub(super) struct Slots {
    slots: Table<Slot>,
    /// The queue's length, and its ends if it has any.
    queued: usize,
    head: u32,
    tail: u32,
    /// The slots of finished jobs, which new ones of the same type can move into.
    shells: Vec<u32>,
}

impl Slots {
    /// Gives a slot to what `make` returns, which is told the slot's number.
    pub(super) fn insert<J: Job>(&mut self, make: impl FnOnce(u32) -> J) -> Rc<J> {
        let index = self.claim();
        let job = Rc::new(make(index));
        self.slots[index].job = Some(job.clone());
        job
    }

    /// A slot with no job in it.
    pub(super) fn claim(&mut self) -> u32 {
        let index = self.slots.claim();
        assert!(index < Bell::MOST, "too many tasks and callbacks for one loop");
        self.slots[index].state = State::Awake;
        index
    }

    #[inline(never)]
    pub(super) fn release(&mut self, index: u32) {
        self.slots[index] = Slot::default();
        self.slots.release(index);
    }

    /// A finished `J` that no handle holds. Jobs mostly come in runs of one type, and moving in
    /// costs less than allocating. A shell that does not suit is freed, so shells never outnumber
    /// the jobs that were once alive together.
    #[inline]
    pub(super) fn take_shell<J: Job>(&mut self) -> Option<Rc<J>> {
        let index = self.shells.pop()?;
        let unheld = self.slots[index].job.as_ref().filter(|job| Rc::strong_count(job) == 1);
        let shell = unheld.and_then(|job| (job.clone() as Rc<dyn Any>).downcast().ok());
        if shell.is_none() {
            self.release(index);
        }
        shell
    }

    /// Keeps a finished job as a shell, or frees its slot.
    #[inline]
    pub(super) fn retire(&mut self, index: u32, job: &dyn Job) {
        if size_of_val(job) <= LARGEST_SHELL {
            self.shells.push(index)
        } else {
            self.release(index)
        }
    }

    #[inline]
    pub(super) fn enqueue(&mut self, index: u32) {
        if self.queued == 0 {
            self.head = index;
        } else {
            self.slots[self.tail].next = index;
        }
        (self.tail, self.queued) = (index, self.queued + 1);
    }

    /// The slot at the head of the queue, and its job.
    #[inline]
    pub(super) fn dequeue(&mut self) -> Option<(u32, Option<Rc<dyn Job>>)> {
        let queued = self.queued.checked_sub(1)?;
        let (index, slot) = (self.head, &self.slots[self.head]);
        (self.head, self.queued) = (slot.next, queued);
        Some((index, slot.job.clone()))
    }

    #[inline]
    pub(super) fn put_asleep(&mut self, index: u32) {
        self.slots[index].state = State::Asleep;
    }

    pub(super) fn put_sound_asleep(&mut self, index: u32) {
        self.slots[index].state = State::SoundAsleep;
    }

    // ANCHOR: wake
    #[inline]
    pub(super) fn ring(&mut self, bell: Bell) {
        let Some(slot) = self.slots.get_mut(bell.index()) else { return };
        if slot.state == State::Asleep || slot.state == State::SoundAsleep && bell.is_alarm() {
            slot.state = State::Awake;
            self.enqueue(bell.index());
        }
    }
    // ANCHOR_END: wake

    /// The job that is to have the next turn.
    pub(super) fn head(&self) -> Option<Rc<dyn Job>> {
        self.slots[self.head].job.clone()
    }

    #[inline]
    pub(super) fn queued(&self) -> usize {
        self.queued
    }

    pub(super) fn jobs(&self) -> impl Iterator<Item = &Rc<dyn Job>> {
        self.slots.entries().iter().filter_map(|slot| slot.job.as_ref())
    }

    /// Gives back the memory of a burst. The shells go first, or they would keep their slots.
    #[inline]
    pub(super) fn shrink_if_sparse(&mut self) {
        if !self.slots.is_large() {
            return;
        }
        while let Some(index) = self.shells.pop() {
            self.release(index);
        }
        if self.slots.shrink_if_sparse() {
            self.shells.shrink_to_fit();
        }
    }
}
