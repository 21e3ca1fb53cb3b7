//! Where jobs are between turns. Each is in one place: the queue, or asleep in a numbered slot.
//! A job gets its slot when it first waits, and keeps it to the end. The job at the head of the
//! queue stays there during its turn. No user code runs here.

use std::collections::VecDeque;
use std::mem;
use std::rc::Rc;

use super::job::{Job, Turn};
use super::waker::LAST_BELL;
use crate::table::{Table, Vacancy};

/// The memory of a finished job is kept for the next only if it is no larger than this.
const LARGEST_SHELL: usize = 512;

/// A loop that goes to sleep keeps no more of those than this.
const MOST_IDLE_SHELLS: usize = 1024;

/// What a waker rings: a slot's index, and a low bit that makes it an alarm.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Bell(pub(super) u32);

impl Bell {
    const NONE: Self = Self(u32::MAX);

    fn index(self) -> u32 {
        self.0 >> 1
    }

    fn is_alarm(self) -> bool {
        self.0 & 1 == 1
    }
}

// ANCHOR: slot
#[derive(Default)]
enum Slot {
    #[default]
    Free,
    /// Its job is queued or running.
    Awake,
    Asleep(Rc<dyn Job>),
    /// Only an alarm wakes it, so that no stale waker can make it jump its place among the timers.
    SoundAsleep(Rc<dyn Job>),
}
// ANCHOR_END: slot

impl Vacancy for Slot {
    fn is_vacant(&self) -> bool {
        matches!(self, Self::Free)
    }
}

pub(super) struct Slots {
    slots: Table<Slot>,
    queue: VecDeque<Rc<dyn Job>>,
    /// The slot that each new job borrows for its first turn, and keeps if it has to wait.
    loan: Bell,
    /// Finished jobs, which new ones of the same type can move into.
    shells: Vec<Rc<dyn Job>>,
}

impl Slots {
    pub(super) fn new() -> Self {
        let (slots, queue) = (Table::default(), VecDeque::new());
        Self { slots, queue, loan: Bell::NONE, shells: Vec::new() }
    }

    #[inline(never)]
    fn claim(&mut self) -> Bell {
        let index = self.slots.claim();
        let most = LAST_BELL.min(Bell::NONE.0 as usize) / 2;
        assert!((index as usize) < most, "too many tasks and callbacks for one loop");
        self.slots[index] = Slot::Awake;
        Bell(index << 1)
    }

    fn release(&mut self, bell: Bell) {
        self.slots[bell.index()] = Slot::Free;
        self.slots.release(bell.index());
    }

    /// Every new job takes one, whether it can use it or not, so shells never outnumber the jobs
    /// that were once alive together.
    #[inline]
    pub(super) fn take_shell(&mut self) -> Option<Rc<dyn Job>> {
        self.shells.pop()
    }

    #[inline]
    pub(super) fn push(&mut self, job: Rc<dyn Job>) {
        self.queue.push_back(job);
    }

    /// Returns the alarm that wakes the job.
    pub(super) fn insert_asleep(&mut self, job: Rc<dyn Job>) -> Bell {
        let bell = self.claim();
        self.slots[bell.index()] = Slot::SoundAsleep(job);
        Bell(bell.0 | 1)
    }

    // ANCHOR: wake
    #[inline]
    pub(super) fn ring(&mut self, bell: Bell) {
        let Some(slot) = self.slots.get_mut(bell.index()) else { return };
        match mem::replace(slot, Slot::Awake) {
            Slot::Asleep(job) => self.queue.push_back(job),
            Slot::SoundAsleep(job) if bell.is_alarm() => self.queue.push_back(job),
            unchanged => *slot = unchanged,
        }
    }
    // ANCHOR_END: wake

    /// The job whose turn it is.
    #[inline]
    pub(super) fn head(&self) -> Option<&Rc<dyn Job>> {
        self.queue.front()
    }

    #[inline]
    pub(super) fn loan(&mut self) -> Bell {
        if self.loan == Bell::NONE {
            self.loan = self.claim();
        }
        self.loan
    }

    /// Moves the job at the head of the queue to where it belongs after its turn.
    #[inline]
    pub(super) fn end_turn(&mut self, turn: Turn, bell: Bell) {
        let Some(job) = self.queue.pop_front() else { return };
        let was_lent = bell == self.loan;
        if turn == Turn::Done {
            if !was_lent {
                self.release(bell);
            }
            if size_of_val(&*job) <= LARGEST_SHELL {
                self.shells.push(job);
            }
            return;
        }
        if was_lent {
            self.loan = Bell::NONE;
        }
        match turn {
            Turn::WokeItself => self.queue.push_back(job),
            _ => self.slots[bell.index()] = Slot::Asleep(job),
        }
    }

    #[inline]
    pub(super) fn queued(&self) -> usize {
        self.queue.len()
    }

    pub(super) fn jobs(&self) -> impl Iterator<Item = &Rc<dyn Job>> {
        let asleep = self.slots.entries().iter().filter_map(|slot| match slot {
            Slot::Asleep(job) | Slot::SoundAsleep(job) => Some(job),
            Slot::Free | Slot::Awake => None,
        });
        asleep.chain(&self.queue)
    }

    /// Gives back the memory of a burst.
    #[inline]
    pub(super) fn shrink_if_sparse(&mut self) {
        if self.shells.len() > MOST_IDLE_SHELLS {
            self.shells.truncate(MOST_IDLE_SHELLS);
            self.shells.shrink_to_fit();
            self.queue.shrink_to(MOST_IDLE_SHELLS);
        }
        if self.slots.shrink_if_sparse() {
            self.queue.shrink_to_fit();
            // A slot that is on loan from the top of the table would keep it from shrinking.
            let loan = self.loan();
            self.release(loan);
            self.loan = Bell::NONE;
        }
    }
}
