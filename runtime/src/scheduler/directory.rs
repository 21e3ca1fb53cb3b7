//! The inboxes of all open loops, by number. It is how a waker that is away from its loop finds it.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, PoisonError, RwLock};

use super::address::{Bell, LoopId};
use super::inbox::{Inbox, Message};

struct Directory {
    inboxes: BTreeMap<LoopId, Arc<Inbox>>,
    newest: LoopId,
}

static DIRECTORY: RwLock<Directory> =
    RwLock::new(Directory { inboxes: BTreeMap::new(), newest: LoopId::LAST });

pub(super) fn add(inbox: Arc<Inbox>) -> io::Result<LoopId> {
    let mut directory = DIRECTORY.write().unwrap_or_else(PoisonError::into_inner);
    let unused = directory.newest.successors().find(|id| !directory.inboxes.contains_key(id));
    let id = unused.ok_or_else(|| io::Error::other("too many event loops are open"))?;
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
