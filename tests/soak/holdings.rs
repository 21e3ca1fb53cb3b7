//! What the whole process holds: descriptors, memory and children.

use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::support::{has_children, heap, open_descriptors};

#[global_allocator]
static HEAP: heap::Counting = heap::Counting;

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
        Self { descriptors: open_descriptors(), heap_bytes: heap::bytes_in_process() }
    }

    /// Checks that no child or shared memory is left, and that the process comes back to this and
    /// `extra`. Nothing tells when the last threads have ended, so it looks until they have.
    pub fn expect_at_most(self, extra: Self) {
        assert!(!has_children(), "a child is still running, or was not reaped");
        assert_eq!(shared_mappings(), 0, "memory is still shared with workers");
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

/// Memory shared with workers is not on the heap. Only Linux lists it.
fn shared_mappings() -> usize {
    let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
    maps.matches(" rw-s ").count()
}
