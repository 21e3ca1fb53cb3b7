//! The record of a batch, in memory that the parent shares with one worker: how many jobs the
//! worker has started, and its replies so far.
//!
//! The worker marks a job as started before it touches it, and writes each reply before it starts
//! the next. Neither takes a system call, and both outlive the worker. So the parent can always
//! tell the jobs that are done from the one that is running and from those that never began.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use crate::sys::worker::{SharedMemory, memory_file};

pub(super) struct Ledger {
    memory: SharedMemory,
    /// How far this side has written, or read, the replies.
    position: usize,
}

/// The two counts share a word, so that starting a job and taking it back cannot both succeed.
#[inline]
fn pack(started: u32, allowed: u32) -> u64 {
    u64::from(allowed) << 32 | u64::from(started)
}

#[inline]
fn unpack(word: u64) -> (u32, u32) {
    (word as u32, (word >> 32) as u32)
}

impl Ledger {
    /// Makes the memory for the ledgers of `seats` workers.
    pub(super) fn file(seats: usize, portable: bool) -> io::Result<OwnedFd> {
        memory_file((seats as u64).saturating_mul(SharedMemory::SIZE as u64), portable)
    }

    pub(super) fn map(file: BorrowedFd<'_>, seat: usize) -> io::Result<Self> {
        Ok(Self { memory: SharedMemory::map(file, seat)?, position: 0 })
    }

    #[inline]
    fn counts(&self) -> &AtomicU64 {
        &self.memory.words()[0]
    }

    #[inline]
    fn written(&self) -> &AtomicU64 {
        &self.memory.words()[1]
    }

    /// Parent: begins a batch of `jobs`, while the worker is idle.
    pub(super) fn open(&mut self, jobs: usize) {
        self.rewind();
        self.written().store(0, Release);
        self.counts().store(pack(0, jobs as u32), Release);
    }

    /// Goes back to the first reply, for a new batch.
    pub(super) fn rewind(&mut self) {
        self.position = 0;
    }

    // ANCHOR: claim
    /// Worker: marks the next job as started, unless the parent has taken it back.
    #[inline]
    pub(super) fn start_job(&self) -> bool {
        let start = |word| {
            let (started, allowed) = unpack(word);
            (started < allowed).then(|| pack(started + 1, allowed))
        };
        self.counts().fetch_update(AcqRel, Acquire, start).is_ok()
    }

    /// Parent: takes back the jobs that have not started, and says how many the worker keeps. It
    /// always keeps the first, or a worker that is slow to wake would never get anything done.
    pub(super) fn take_back(&self) -> usize {
        let keep = |word| unpack(word).0.max(1);
        let cut = |word| Some(pack(unpack(word).0, keep(word)));
        let (Ok(word) | Err(word)) = self.counts().fetch_update(AcqRel, Acquire, cut);
        keep(word) as usize
    }
    // ANCHOR_END: claim

    /// Parent: how many jobs of this batch the worker has started.
    pub(super) fn started(&self) -> usize {
        unpack(self.counts().load(Acquire)).0 as usize
    }

    /// Worker: adds a reply, if there is room.
    #[inline]
    pub(super) fn write(&mut self, reply: &[u8]) -> bool {
        let fits = reply.len() <= SharedMemory::CAPACITY - self.position;
        if fits {
            self.memory.write(self.position, reply);
            self.position += reply.len();
            self.written().store(self.position as u64, Release);
        }
        fits
    }

    /// Parent: fills `replies` with those written since the last call.
    pub(super) fn read(&mut self, replies: &mut Vec<u8>) {
        // A job with a wild pointer may have written anything here.
        let end =
            (self.written().load(Acquire) as usize).clamp(self.position, SharedMemory::CAPACITY);
        replies.resize(end - self.position, 0);
        self.memory.read(self.position, replies);
        self.position = end;
    }
}
