//! The table of jobs and the queue of those that are ready. A slot is in the queue at most once,
//! and is not given to another job while it is queued or running. No user code runs here.

use std::collections::VecDeque;
use std::rc::Rc;
use std::task::Waker;

use super::job::{Job, JobId, Kind};

/// A table that never held more jobs than this is not worth shrinking.
const SMALL: usize = 4096;

struct Slot {
    job: Option<Rc<dyn Job>>,
    /// Made when first needed, lent out while the job runs, and kept for the slot's next job.
    waker: Option<Waker>,
    serial: u64,
    kind: Kind,
    queued: bool,
    running: bool,
}

impl Slot {
    fn is_free(&self) -> bool {
        self.job.is_none() && !self.queued && !self.running
    }
}

/// A job taken from the queue, with what it needs to run.
pub(super) struct Turn {
    pub(super) index: u32,
    pub(super) job: Rc<dyn Job>,
    pub(super) waker: Option<Waker>,
    pub(super) kind: Kind,
}

#[derive(Default)]
pub(super) struct Slots {
    slots: Vec<Slot>,
    free: Vec<u32>,
    queue: VecDeque<u32>,
    serial: u64,
    /// How many jobs there are of each [`Kind`].
    live: [usize; 4],
    /// `serial` when the table was last shrunk.
    shrunk_at: u64,
}

impl Slots {
    #[inline]
    pub(super) fn insert(&mut self, job: Rc<dyn Job>, kind: Kind) -> JobId {
        let index = self.free.pop().unwrap_or_else(|| self.grow());
        self.serial += 1;
        self.live[kind as usize] += 1;
        let slot = &mut self.slots[index as usize];
        (slot.job, slot.kind, slot.serial) = (Some(job), kind, self.serial);
        JobId { index, serial: self.serial }
    }

    #[cold]
    fn grow(&mut self) -> u32 {
        let index = u32::try_from(self.slots.len()).expect("a loop holds at most 2^32 tasks");
        let kind = Kind::Task;
        let slot = Slot { job: None, waker: None, serial: 0, kind, queued: false, running: false };
        self.slots.push(slot);
        index
    }

    // ANCHOR: wake
    #[inline]
    pub(super) fn wake(&mut self, index: u32) {
        if let Some(slot) = self.slots.get_mut(index as usize)
            && slot.job.is_some()
            && !slot.queued
        {
            slot.queued = true;
            self.queue.push_back(index);
        }
    }
    // ANCHOR_END: wake

    /// Takes the head of the queue. `None` if there is none, or its job has gone since.
    #[inline]
    pub(super) fn begin_turn(&mut self) -> Option<Turn> {
        let index = self.queue.pop_front()?;
        let slot = &mut self.slots[index as usize];
        slot.queued = false;
        let Some(job) = slot.job.clone() else {
            self.free.push(index);
            return None;
        };
        slot.running = true;
        Some(Turn { index, job, waker: slot.waker.take(), kind: slot.kind })
    }

    /// Returns whether the job was cancelled during its turn.
    #[inline]
    pub(super) fn end_turn(&mut self, index: u32, waker: Waker, finished: bool) -> bool {
        let slot = &mut self.slots[index as usize];
        slot.running = false;
        slot.waker = Some(waker);
        let cancelled = slot.job.is_none();
        if finished || cancelled {
            self.vacate(index);
        }
        cancelled
    }

    /// Takes a job out, and gives it to the caller to cancel, unless it is running.
    pub(super) fn remove(&mut self, id: JobId) -> Option<Rc<dyn Job>> {
        let running = self.slot_of(id)?.running;
        self.vacate(id.index).filter(|_| !running)
    }

    fn slot_of(&self, id: JobId) -> Option<&Slot> {
        let slot = self.slots.get(id.index as usize)?;
        (slot.serial == id.serial && slot.job.is_some()).then_some(slot)
    }

    pub(super) fn is_running(&self, id: JobId) -> bool {
        self.slot_of(id).is_some_and(|slot| slot.running)
    }

    #[inline]
    fn vacate(&mut self, index: u32) -> Option<Rc<dyn Job>> {
        let slot = &mut self.slots[index as usize];
        let job = slot.job.take();
        self.live[slot.kind as usize] -= usize::from(job.is_some());
        if slot.is_free() {
            self.free.push(index);
        }
        job
    }

    pub(super) fn waker(&mut self, index: u32) -> &mut Option<Waker> {
        &mut self.slots[index as usize].waker
    }

    #[inline]
    pub(super) fn queued(&self) -> usize {
        self.queue.len()
    }

    pub(super) fn live(&self, kind: Kind) -> usize {
        self.live[kind as usize]
    }

    pub(super) fn jobs(&self) -> impl Iterator<Item = (JobId, Kind, &Rc<dyn Job>)> {
        self.slots.iter().zip(0..).filter_map(|(slot, index)| {
            Some((JobId { index, serial: slot.serial }, slot.kind, slot.job.as_ref()?))
        })
    }

    /// Gives back the memory of a burst, at a cost that the jobs since the last time paid for.
    #[inline]
    pub(super) fn shrink_if_sparse(&mut self) {
        let size = self.slots.len();
        let paid_for = self.serial - self.shrunk_at > size as u64 / 2;
        if size > SMALL && self.free.len() > size / 4 * 3 && paid_for {
            self.shrink();
        }
    }

    #[cold]
    fn shrink(&mut self) {
        self.shrunk_at = self.serial;
        while self.slots.pop_if(|slot| slot.is_free()).is_some() {}
        self.free.retain(|&index| (index as usize) < self.slots.len());
        // Low slots are handed out first, so that the high ones can go next time.
        self.free.sort_unstable_by(|a, b| b.cmp(a));
        self.free.iter().for_each(|&index| self.slots[index as usize].waker = None);
        self.slots.shrink_to_fit();
        self.free.shrink_to_fit();
        self.queue.shrink_to_fit();
    }
}
