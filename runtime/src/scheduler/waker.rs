//! Wakers. One is only a number that names a loop and a slot in it, so it costs nothing to make,
//! clone or drop, may go to any thread, and may outlive anything. If the slot has a new job by
//! then, that job is woken for nothing.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr;
use std::task::{Context, RawWaker, RawWakerVTable, Waker};

use super::address::Address;
use super::{Scheduler, directory};

thread_local! {
    /// The job whose turn it is, until it wakes itself.
    static RUNNING: Cell<Address> = const { Cell::new(Address::NOWHERE) };
}

// ANCHOR: waker
static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, wake, wake, drop);

fn clone(number: *const ()) -> RawWaker {
    RawWaker::new(number, &VTABLE)
}

fn wake(number: *const ()) {
    let address = Address(number.addr());
    if RUNNING.get() == address { RUNNING.set(Address::NOWHERE) } else { address.wake() }
}

impl Address {
    #[inline(never)]
    pub(super) fn wake(self) {
        let (home, bell) = (self.home(), self.bell());
        match Scheduler::current() {
            Some(here) if here.id == home => here.ring(bell),
            _ => directory::wake(home, bell),
        }
    }

    #[inline]
    pub(super) fn waker(self) -> Waker {
        // SAFETY: the table's functions are safe ones that any thread may call with any number.
        // None of them treats it as a pointer.
        unsafe { Waker::new(ptr::without_provenance(self.0), &VTABLE) }
    }
}
// ANCHOR_END: waker

/// The right to give turns, during which no other user code may run. It puts `RUNNING` back when
/// it is dropped, because a task may close another loop, and so hold that loop's last turns.
pub(super) struct Running {
    outer: Address,
}

impl Running {
    #[inline]
    pub(super) fn enter() -> Self {
        Self { outer: RUNNING.get() }
    }

    /// Polls with a context that wakes `address`.
    #[inline]
    pub(super) fn poll<T>(&self, address: Address, poll: impl FnOnce(&mut Context<'_>) -> T) -> T {
        let waker = ManuallyDrop::new(address.waker()); // Dropping it would do nothing, slowly.
        RUNNING.set(address);
        poll(&mut Context::from_waker(&waker))
    }

    /// Whether the job that was last polled woke itself meanwhile.
    #[inline]
    pub(super) fn woke_itself(&self) -> bool {
        RUNNING.get() == Address::NOWHERE
    }
}

impl Drop for Running {
    #[inline]
    fn drop(&mut self) {
        RUNNING.set(self.outer);
    }
}
