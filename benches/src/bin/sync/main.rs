//! Channels, locks, events, task groups, threads, files and the standard streams, small and large.

mod channels;
mod files;
mod locks;
mod threads;
mod waits;

use harness::{Suite, Unit, on_tokio};

fn main() -> std::process::ExitCode {
    harness::roles(&[("selio", files::selio_filter), ("tokio", files::tokio_filter)]);
    let mut suite = Suite::new("Synchronisation, threads and files");
    channels::run(&mut suite);
    locks::run(&mut suite);
    waits::run(&mut suite);
    threads::run(&mut suite);
    files::run(&mut suite);
    suite.finish()
}

/// Which cores a workload may use.
#[derive(PartialEq)]
enum Cores {
    One,
    /// For work that is shared with other threads.
    All,
}

/// Runs each function on its own runtime, to show that tokio is not ahead.
fn beside_tokio(
    suite: &mut Suite,
    (name, each, cores): (&str, &str, Cores),
    selio: impl AsyncFn() -> f64,
    tokio: impl AsyncFn() -> f64,
) {
    let workload = suite
        .workload(name, Unit::time(each))
        .contender("selio", || Ok(runtime::block_on(selio())))
        .contender("tokio", || on_tokio(tokio()))
        .target_best(1.0)
        .rounds(5);
    if cores == Cores::One { workload.pinned() } else { workload }.run();
}

/// The sum of `0..count`.
const fn sum_below(count: usize) -> usize {
    count * (count - 1) / 2
}
