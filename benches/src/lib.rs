//! The benchmark harness. A topic binary lists [`Workload`]s; each one's contenders run in turn over
//! several rounds, and their medians are held against targets that are ratios within that one run.

mod callgrind;
mod load;
mod options;
mod program;
pub mod results;
mod server;
mod suite;
mod sys;
mod timing;
mod unit;

pub use callgrind::{instructions, instructions_per_message};
pub use load::{Clients, Load, Traffic};
pub use options::{is_quick, sample_time};
pub use program::{Role, cargo_build, example, figure_from, python, role, roles, tool};
pub use server::{Server, listen};
pub use suite::{Suite, Workload};
pub use sys::{Core, Pinned, cpu_time, pin, resident_bytes};
pub use timing::{nanos_each, percentile, time_each, time_each_async};
pub use unit::{Unit, grouped};

/// What contenders return. Any error but [`Skipped`] fails the run.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The error of a contender that cannot run on this machine, with the reason.
#[derive(Debug)]
pub struct Skipped(pub String);

impl std::fmt::Display for Skipped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Skipped {}

/// Test data, whose period divides no buffer's size.
pub fn pattern(len: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..251).repeat(len / 251 + 1);
    bytes.truncate(len);
    bytes
}

/// Runs `future` on tokio's current-thread runtime.
pub fn on_tokio<F: Future>(future: F) -> Result<F::Output> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(future))
}

/// Runs `future` on monoio over io_uring, or is [`Skipped`] where the kernel refuses that.
pub fn on_monoio<F: Future>(future: F) -> Result<F::Output> {
    let built = monoio::RuntimeBuilder::<monoio::IoUringDriver>::new().enable_timer().build();
    Ok(built.map_err(|error| Skipped(format!("no io_uring: {error}")))?.block_on(future))
}
