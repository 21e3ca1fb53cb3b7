//! Wakers. One holds a slot's number and never the job in it, so it may go to any thread and
//! outlive anything. If the slot has a new job by then, that job is woken for nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};

use super::{CURRENT, Inbox, Message};
use crate::current::Current;

// ANCHOR: waker
pub(crate) struct SlotWaker {
    inbox: Arc<Inbox>,
    index: u32,
    /// Whether it is in the inbox already, so that a flood of wakes takes no memory.
    posted: AtomicBool,
}

impl Wake for SlotWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    #[inline]
    fn wake_by_ref(self: &Arc<Self>) {
        match CURRENT.with(Current::get) {
            Some(here) if Arc::ptr_eq(&here.inbox, &self.inbox) => here.wake(self.index),
            _ => self.post(),
        }
    }
}
// ANCHOR_END: waker

impl SlotWaker {
    #[cold]
    pub(super) fn make(inbox: &Arc<Inbox>, index: u32) -> Waker {
        Arc::new(Self { inbox: inbox.clone(), index, posted: AtomicBool::new(false) }).into()
    }

    #[inline(never)]
    fn post(self: &Arc<Self>) {
        if !self.posted.swap(true, Ordering::AcqRel) {
            // A closed loop has nothing left to wake.
            let _ = self.inbox.post(Message::Wake(self.clone()));
        }
    }

    /// Takes the waker out of the inbox, and gives the slot to wake.
    pub(super) fn receive(&self) -> u32 {
        // A swap, not a store: it acquires what each thread that found `posted` set had written.
        self.posted.swap(false, Ordering::AcqRel);
        self.index
    }
}
