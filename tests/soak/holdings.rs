//! What the whole process holds: descriptors, heap and children.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use crate::support::open_descriptors;

#[derive(Clone, Copy, Debug)]
pub struct Holdings {
    descriptors: usize,
    heap_bytes: usize,
}

impl Holdings {
    /// What an open loop and its thread may keep for reuse, however long it has run.
    pub const IDLE_LOOP: Self = Self { descriptors: 4, heap_bytes: 4 << 20 };
    /// What may outlast a loop: the spare capacity of the process's own tables.
    pub const NO_LOOP: Self = Self { descriptors: 0, heap_bytes: 4 << 10 };

    pub fn now() -> Self {
        Self { descriptors: open_descriptors(), heap_bytes: HEAP_BYTES.load(Relaxed) }
    }

    /// Checks that no child is left, and that the process comes back to this and `extra`. Nothing
    /// tells when the last threads have ended, so it looks until they have.
    pub fn expect_at_most(self, extra: Self) {
        assert!(!has_children(), "a child is still running, or was not reaped");
        let began = Instant::now();
        loop {
            let now = Self::now();
            if now.descriptors <= self.descriptors + extra.descriptors
                && now.heap_bytes <= self.heap_bytes + extra.heap_bytes
            {
                return;
            }
            assert!(began.elapsed() < Duration::from_secs(30), "a leak: from {self:?} to {now:?}");
            thread::sleep(Duration::from_millis(1));
        }
    }
}

fn has_children() -> bool {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: all zeroes is a valid `siginfo_t`, which the call only fills in.
    let result = unsafe { libc::waitid(libc::P_ALL, 0, &mut mem::zeroed(), options) };
    result == 0 || io::Error::last_os_error().raw_os_error() != Some(libc::ECHILD)
}

static HEAP_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Counts across threads, since here one thread often frees what another allocated.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every request goes to the system's allocator unchanged, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}
