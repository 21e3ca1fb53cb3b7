//! Signals, with real deliveries. Each test changes what the whole process does with a signal, so
//! each runs in a process of its own.

mod callbacks;
mod ctrl_c;
mod dispositions;
mod groups;
mod stream;
#[path = "../support/mod.rs"]
mod support;
mod sys;

#[global_allocator]
static HEAP: support::heap::Counting = support::heap::Counting;

/// Runs `test` on every back end, in a process that no other test shares.
fn isolated(test: impl AsyncFn()) {
    support::in_own_process(|| support::on_every_backend(async || test().await));
}
