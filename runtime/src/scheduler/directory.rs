//! The inboxes of all open loops, by number. It is how a waker that is away from its loop finds it.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, PoisonError, RwLock};

use super::slots::Bell;
use super::{Inbox, Message};

/// Names a loop. It is odd, so that no waker looks like the address of anything, and it is not
/// given out again until all the others have been.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LoopId(u32);

impl LoopId {
    pub(super) const BITS: u32 = if usize::BITS >= 64 { 32 } else { 11 };

    #[inline]
    pub(super) const fn low_bits_of(number: usize) -> Self {
        Self((number & ((1 << Self::BITS) - 1)) as u32)
    }

    #[inline]
    pub(super) fn get(self) -> usize {
        self.0 as usize
    }
}

struct Directory {
    inboxes: BTreeMap<LoopId, Arc<Inbox>>,
    newest: LoopId,
}

static DIRECTORY: RwLock<Directory> =
    RwLock::new(Directory { inboxes: BTreeMap::new(), newest: LoopId::low_bits_of(usize::MAX) });

pub(super) fn add(inbox: Arc<Inbox>) -> io::Result<LoopId> {
    let mut directory = DIRECTORY.write().unwrap_or_else(PoisonError::into_inner);
    let id = (1..=1 << (LoopId::BITS - 1))
        .map(|step| LoopId::low_bits_of(directory.newest.get() + 2 * step))
        .find(|id| !directory.inboxes.contains_key(id))
        .ok_or_else(|| io::Error::other("too many event loops are open"))?;
    directory.inboxes.insert(id, inbox);
    directory.newest = id;
    Ok(id)
}

pub(super) fn remove(id: LoopId) {
    // Dropped after the lock is released: the destructor of an unread call may wake something.
    let _inbox = DIRECTORY.write().unwrap_or_else(PoisonError::into_inner).inboxes.remove(&id);
}

/// Wakes a slot of any loop. One that has closed has nothing left to wake.
#[inline(never)]
pub(super) fn wake(id: LoopId, bell: Bell) {
    let directory = DIRECTORY.read().unwrap_or_else(PoisonError::into_inner);
    if let Some(inbox) = directory.inboxes.get(&id) {
        let _ = inbox.post(Message::Wake(bell));
    }
}
