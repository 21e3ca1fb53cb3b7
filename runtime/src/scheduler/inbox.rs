//! The one door into a loop from other threads. Posting makes a system call only if the loop is
//! asleep, and the loop never falls asleep on a message.

use std::mem;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use selectors::Wakeup;

use super::Scheduler;
use super::address::Bell;

pub(crate) enum Message {
    Wake(Bell),
    /// Starts a job, and runs no user code.
    Start(Box<dyn FnOnce(&Scheduler) + Send>),
}

const AWAKE: u8 = 0;
const ASLEEP: u8 = 1;
const HAS_MAIL: u8 = 2;

pub(crate) struct Inbox {
    state: AtomicU8,
    /// `None` once the loop is closed, so that a stray waker keeps no descriptor open.
    open: Mutex<Option<Open>>,
}

struct Open {
    messages: Vec<Message>,
    /// The bells that a message rings already, so that a flood of wakes takes no memory.
    woken: Vec<bool>,
    wakeup: Arc<Wakeup>,
}

impl Open {
    fn push(&mut self, message: Message) {
        if let Message::Wake(Bell(index)) = message {
            self.woken.resize(self.woken.len().max(index as usize + 1), false);
            if mem::replace(&mut self.woken[index as usize], true) {
                return;
            }
        }
        self.messages.push(message);
    }

    fn take(&mut self) -> Vec<Message> {
        for message in &self.messages {
            if let Message::Wake(Bell(index)) = message {
                self.woken[*index as usize] = false;
            }
        }
        // With room for the next, so that a poster need not allocate before it can wake the loop.
        mem::replace(&mut self.messages, Vec::with_capacity(4))
    }
}

impl Inbox {
    pub(super) fn new(wakeup: Arc<Wakeup>) -> Self {
        let open = Mutex::new(Some(Open { messages: Vec::new(), woken: Vec::new(), wakeup }));
        Self { state: AtomicU8::new(AWAKE), open }
    }

    fn lock(&self) -> MutexGuard<'_, Option<Open>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    // ANCHOR: post
    /// Hands the message back if the loop is closed.
    pub(crate) fn post(&self, message: Message) -> Result<(), Message> {
        let mut guard = self.lock();
        let Some(open) = guard.as_mut() else { return Err(message) };
        open.push(message);
        if self.state.swap(HAS_MAIL, Ordering::AcqRel) == ASLEEP {
            let wakeup = open.wakeup.clone();
            drop(guard); // The loop will want the lock as soon as it wakes.
            wakeup.wake();
        }
        Ok(())
    }

    /// Says that the loop is about to sleep, unless there is mail, in which case it must not.
    pub(crate) fn may_sleep(&self) -> bool {
        self.state.compare_exchange(AWAKE, ASLEEP, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }
    // ANCHOR_END: post

    pub(crate) fn has_mail(&self) -> bool {
        self.state.load(Ordering::Acquire) == HAS_MAIL
    }

    /// Says that the loop is awake, and takes what has come.
    #[inline]
    pub(super) fn collect(&self) -> Option<Vec<Message>> {
        let quiet = self.state.load(Ordering::Acquire) == AWAKE
            || self.state.swap(AWAKE, Ordering::AcqRel) != HAS_MAIL;
        if quiet { None } else { self.lock().as_mut().map(Open::take) }
    }

    pub(crate) fn close(&self) {
        // Dropped after the lock is released: a call's destructor may post.
        let _unread = self.lock().take();
    }
}
