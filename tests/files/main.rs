//! Files, pipes and the standard streams.

#[path = "../support/mod.rs"]
mod support;

mod fs;
#[cfg(target_os = "linux")]
mod no_threads;
mod order;
mod stdio;

#[global_allocator]
static HEAP: support::heap::Counting = support::heap::Counting;
