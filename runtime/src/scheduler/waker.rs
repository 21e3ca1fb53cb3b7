//! Wakers. One is only a number that names a loop and a slot in it, so it costs nothing to make,
//! clone or drop, may go to any thread, and may outlive anything. If the slot has a new job by
//! then, that job is woken for nothing.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr;
use std::task::{Context, RawWaker, RawWakerVTable, Waker};

use super::Scheduler;
use super::directory::{self, LoopId};

/// The slot has the bits of a pointer that the loop leaves.
pub(super) const LAST_SLOT: usize = usize::MAX >> LoopId::BITS;

thread_local! {
    /// The number of the job whose turn it is, until it wakes itself. Zero is nobody's number.
    static RUNNING: Cell<usize> = const { Cell::new(0) };
}

// ANCHOR: waker
static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, wake, wake, drop);

#[inline]
pub(super) fn for_slot(home: LoopId, index: u32) -> Waker {
    let number = (index as usize) << LoopId::BITS | home.get();
    // SAFETY: the table's functions are safe ones that any thread may call with any number. None
    // of them treats it as an address.
    unsafe { Waker::new(ptr::without_provenance(number), &VTABLE) }
}

fn clone(number: *const ()) -> RawWaker {
    RawWaker::new(number, &VTABLE)
}

fn wake(number: *const ()) {
    if RUNNING.get() == number.addr() { RUNNING.set(0) } else { wake_another(number.addr()) }
}

#[inline(never)]
fn wake_another(number: usize) {
    let (home, index) = (LoopId::low_bits_of(number), (number >> LoopId::BITS) as u32);
    match Scheduler::current() {
        Some(here) if here.id == home => here.wake(index),
        _ => directory::wake(home, index),
    }
}
// ANCHOR_END: waker

/// Gives `turn` the context of a slot. Returns its output, and whether it woke that slot.
#[inline]
pub(super) fn with_context<R>(
    home: LoopId,
    index: u32,
    turn: impl FnOnce(&mut Context<'_>) -> R,
) -> (R, bool) {
    let waker = ManuallyDrop::new(for_slot(home, index)); // Dropping it would do nothing, slowly.
    // A turn may close another loop, and so hold that loop's last turns.
    let outer = RUNNING.replace(waker.data().addr());
    let output = turn(&mut Context::from_waker(&waker));
    (output, RUNNING.replace(outer) == 0)
}
