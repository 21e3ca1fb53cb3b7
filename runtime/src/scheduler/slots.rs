//! The table of jobs and the queue of those that are ready. A slot is in the queue at most once,
//! and is not given to another job while it is queued or running. No user code runs here.

use std::collections::VecDeque;
use std::mem;
use std::rc::Rc;

use super::job::{Job, JobId, Kind};
use super::waker::LAST_SLOT;
use crate::table::{Table, Vacancy};

/// The memory of a finished job is kept for the next only if it is no larger than this.
const LARGEST_SPARE: usize = 512;

// ANCHOR: slot
#[derive(Default)]
struct Slot {
    /// In a free slot, this is the last job's empty shell, which the next may move into.
    job: Option<Rc<dyn Job>>,
    serial: u64,
    kind: Kind,
    state: State,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    Asleep,
    Queued,
    Running,
    /// Cancelled while queued or running. It is freed when its turn comes or ends.
    Cancelled,
    #[default]
    Free,
}
// ANCHOR_END: slot

impl Vacancy for Slot {
    fn is_vacant(&self) -> bool {
        self.state == State::Free
    }
}

impl Slot {
    fn is_live(&self) -> bool {
        !matches!(self.state, State::Cancelled | State::Free)
    }
}

#[derive(Default)]
pub(super) struct Slots {
    slots: Table<Slot>,
    queue: VecDeque<u32>,
    serial: u64,
    /// How many jobs there are of each [`Kind`].
    live: [usize; 4],
}

impl Slots {
    /// Adds the job that `fill` leaves in a slot, asleep. The slot may hold a shell already.
    #[inline]
    pub(super) fn insert<R>(
        &mut self,
        kind: Kind,
        fill: impl FnOnce(&mut Option<Rc<dyn Job>>, JobId) -> R,
    ) -> (JobId, R) {
        let index = self.slots.claim();
        assert!(index as usize <= LAST_SLOT, "too many tasks and callbacks for one loop");
        let (slot, id) = (&mut self.slots[index], JobId { index, serial: self.serial + 1 });
        let output = fill(&mut slot.job, id);
        (slot.serial, slot.kind, slot.state) = (id.serial, kind, State::Asleep);
        self.serial = id.serial;
        self.live[kind as usize] += 1;
        (id, output)
    }

    // ANCHOR: wake
    #[inline]
    pub(super) fn wake(&mut self, index: u32) {
        if let Some(slot) = self.slots.get_mut(index)
            && slot.state == State::Asleep
        {
            slot.state = State::Queued;
            self.queue.push_back(index);
        }
    }
    // ANCHOR_END: wake

    /// Takes the head of the queue. `None` if there is none, or its job has gone since.
    #[inline]
    pub(super) fn begin_turn(&mut self) -> Option<(u32, Rc<dyn Job>, Kind)> {
        let index = self.queue.pop_front()?;
        let slot = &mut self.slots[index];
        if slot.state == State::Cancelled {
            self.vacate(index);
            return None;
        }
        slot.state = State::Running;
        let kind = slot.kind;
        Some((index, slot.job.clone()?, kind))
    }

    /// A job that woke itself joins the queue now. One that was cancelled during its turn is given
    /// to the caller to cancel.
    #[inline]
    pub(super) fn end_turn(
        &mut self,
        index: u32,
        finished: bool,
        woken: bool,
    ) -> Option<Rc<dyn Job>> {
        let slot = &mut self.slots[index];
        if slot.state == State::Cancelled {
            return self.vacate(index);
        } else if finished {
            slot.job.take_if(|job| size_of_val::<dyn Job>(&**job) > LARGEST_SPARE);
            slot.state = State::Free;
            self.live[slot.kind as usize] -= 1;
            self.slots.release(index);
        } else if woken {
            slot.state = State::Queued;
            self.queue.push_back(index);
        } else {
            slot.state = State::Asleep;
        }
        None
    }

    /// Takes a job out, and gives it to the caller to cancel, unless it is running.
    pub(super) fn remove(&mut self, id: JobId) -> Option<Rc<dyn Job>> {
        self.live[self.slot_of(id)?.kind as usize] -= 1;
        let slot = &mut self.slots[id.index];
        match mem::replace(&mut slot.state, State::Cancelled) {
            State::Running => None,
            State::Queued => slot.job.take(),
            _ => self.vacate(id.index),
        }
    }

    /// Frees the slot of a cancelled job.
    fn vacate(&mut self, index: u32) -> Option<Rc<dyn Job>> {
        let job = mem::take(&mut self.slots[index]).job;
        self.slots.release(index);
        job
    }

    pub(super) fn job(&self, index: u32) -> Option<&Rc<dyn Job>> {
        self.slots[index].job.as_ref()
    }

    fn slot_of(&self, id: JobId) -> Option<&Slot> {
        self.slots
            .entries()
            .get(id.index as usize)
            .filter(|slot| slot.serial == id.serial && slot.is_live())
    }

    pub(super) fn is_running(&self, id: JobId) -> bool {
        self.slot_of(id).is_some_and(|slot| slot.state == State::Running)
    }

    #[inline]
    pub(super) fn queued(&self) -> usize {
        self.queue.len()
    }

    pub(super) fn live(&self, kind: Kind) -> usize {
        self.live[kind as usize]
    }

    pub(super) fn jobs(&self) -> impl Iterator<Item = (JobId, Kind, &Rc<dyn Job>)> {
        let live = self.slots.entries().iter().zip(0..).filter(|(slot, _)| slot.is_live());
        live.filter_map(|(slot, index)| {
            Some((JobId { index, serial: slot.serial }, slot.kind, slot.job.as_ref()?))
        })
    }

    #[inline]
    pub(super) fn shrink_if_sparse(&mut self) {
        if self.slots.shrink_if_sparse() {
            self.queue.shrink_to_fit();
        }
    }
}
