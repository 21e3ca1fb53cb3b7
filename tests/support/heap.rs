//! An allocator that counts what is taken from it, for a test program to make its global one.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

static PROCESS_BYTES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static BYTES: Cell<isize> = const { Cell::new(0) };
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

/// What all threads together hold.
pub fn bytes_in_process() -> usize {
    PROCESS_BYTES.load(Relaxed)
}

/// What this thread has allocated, less what it has freed.
pub fn bytes_in_use() -> isize {
    BYTES.get()
}

/// How often this thread has allocated.
pub fn allocations() -> usize {
    ALLOCATIONS.get()
}

pub struct Counting;

// SAFETY: every request goes to the system's allocator unchanged, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PROCESS_BYTES.fetch_add(layout.size(), Relaxed);
        BYTES.set(BYTES.get().wrapping_add_unsigned(layout.size()));
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        PROCESS_BYTES.fetch_sub(layout.size(), Relaxed);
        BYTES.set(BYTES.get().wrapping_sub_unsigned(layout.size()));
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}
