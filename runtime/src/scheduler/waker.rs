//! Wakers. One is only a number that names a loop and a slot in it, so it costs nothing to make,
//! clone or drop, may go to any thread, and may outlive anything. If the slot has a new job by
//! then, that job is woken for nothing.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr;
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use super::Scheduler;
use super::directory::{self, LoopId};
use super::job::Turn;
use super::slots::Bell;

/// The bell has the bits of a pointer that the loop leaves.
pub(super) const LAST_BELL: usize = usize::MAX >> LoopId::BITS;

/// Where a job can be woken: a waker's number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Address(usize);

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
    pub(crate) fn wake(self) {
        let (home, bell) = (LoopId::low_bits_of(self.0), self.bell());
        match Scheduler::current() {
            Some(here) if here.id == home => here.ring(bell),
            _ if self == Self::NOWHERE => {}
            _ => directory::wake(home, bell),
        }
    }

    #[inline]
    pub(crate) fn waker(self) -> Waker {
        // SAFETY: the table's functions are safe ones that any thread may call with any number.
        // None of them treats it as a pointer.
        unsafe { Waker::new(ptr::without_provenance(self.0), &VTABLE) }
    }
}
// ANCHOR_END: waker

impl Address {
    /// That of a job which has never waited.
    pub(crate) const NOWHERE: Self = Self(0);

    #[inline]
    pub(super) fn new(home: LoopId, bell: Bell) -> Self {
        Self((bell.0 as usize) << LoopId::BITS | home.get())
    }

    #[inline]
    pub(super) fn bell(self) -> Bell {
        Bell((self.0 >> LoopId::BITS) as u32)
    }

    /// A job's own address, which becomes `loan` if it had none.
    #[inline]
    pub(crate) fn settle(own: &Cell<Self>, loan: Self) -> Self {
        own.update(|own| if own == Self::NOWHERE { loan } else { own });
        own.get()
    }

    /// Polls with a context that wakes this address.
    #[inline]
    pub(crate) fn take_turn(self, poll: impl FnOnce(&mut Context<'_>) -> Poll<()>) -> Turn {
        let waker = ManuallyDrop::new(self.waker()); // Dropping it would do nothing, slowly.
        // A turn may close another loop, and so hold that loop's last turns.
        let outer = RUNNING.replace(self);
        let step = poll(&mut Context::from_waker(&waker));
        match (step, RUNNING.replace(outer)) {
            (Poll::Ready(()), _) => Turn::Done,
            (Poll::Pending, Self::NOWHERE) => Turn::WokeItself,
            (Poll::Pending, _) => Turn::Waits,
        }
    }
}
