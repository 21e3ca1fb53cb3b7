//! Every part of the runtime at once, under seeded chaos, on each back end and its portable twin.
//! Each byte and job is checked, and the process must end with what it began with.
//!
//! ```text
//! SELIO_SOAK_SECONDS=1800 SELIO_SOAK_SEED=7 cargo test --test soak
//! ```
//!
//! The seed is printed before each loop starts, so it stands above any failure, hang or crash. It
//! fixes the dice, but not how the system interleaves the work: a rare failure may take several runs.

mod cancellations;
mod children;
mod clients;
mod dice;
mod holdings;
mod servers;
mod signals;
mod spell;
#[path = "../support/mod.rs"]
mod support;
mod threads;
mod timers;
mod workers;

use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, thread};

use libtest_mimic::{Arguments, Failed, Trial};
use runtime::{Builder, EventLoop};

use dice::Dice;
use holdings::Holdings;
use support::{Watchdog, every_builder, exceptions_of};

fn main() -> ExitCode {
    runtime::pool::worker_entry::<workers::Reverser>();

    let trial = Trial::test("chaos_loses_nothing_and_leaks_nothing", soak);
    libtest_mimic::run(&Arguments::from_args(), vec![trial]).exit_code()
}

fn soak() -> Result<(), Failed> {
    let seed = setting("SELIO_SOAK_SEED", 1)?;
    let length = Duration::from_secs(setting("SELIO_SOAK_SECONDS", 4)?);
    let mut dice = Dice::new(seed);
    let builders: Vec<_> = every_builder().chain(every_builder().map(Builder::portable)).collect();
    let share = length / builders.len() as u32;

    // Some things are made once in a process and kept, such as the pipe for signals.
    on_own_thread(seed, Builder::default(), |event_loop| spell::cast_all(event_loop, dice.fork()))?;
    let at_first = Holdings::now();

    for builder in builders {
        let (mut dice, end) = (dice.fork(), Instant::now() + share);
        on_own_thread(seed, builder, |event_loop| {
            spell::cast_all(event_loop, dice.fork());
            while let Some(left) = end.checked_duration_since(Instant::now()) {
                spell::cast_some(event_loop, dice.fork(), left);
                at_first.expect_at_most(Holdings::IDLE_LOOP);
            }
        })?;
        at_first.expect_at_most(Holdings::NO_LOOP);
    }
    spell::print_tally();
    println!("began with {at_first:?}, ended with {:?}", Holdings::now());
    Ok(())
}

/// Lets `work` drive a new loop on a new thread, which takes its spare buffers along when it ends.
fn on_own_thread(
    seed: u64,
    builder: Builder,
    work: impl FnOnce(&EventLoop) + Send,
) -> Result<(), Failed> {
    let name = format!("SELIO_SOAK_SEED={seed}");
    thread::scope(|scope| {
        let thread = thread::Builder::new().name(name.clone()).spawn_scoped(scope, || {
            let event_loop = builder.build().unwrap();
            println!("{name} on {}, portable: {}", event_loop.backend(), event_loop.is_portable());
            work(&event_loop);
            let (_watchdog, reports) = (Watchdog::start(), exceptions_of(&event_loop));
            drop(event_loop);
            assert!(reports.borrow().is_empty(), "closing the loop reported {reports:#?}");
        })?;
        thread.join().map_err(|_| format!("failed with {name}").into())
    })
}

fn setting(name: &str, default: u64) -> Result<u64, String> {
    let Some(text) = env::var_os(name) else { return Ok(default) };
    let number = text.to_str().and_then(|text| text.parse().ok());
    number.ok_or_else(|| format!("{name} must be a whole number, not {text:?}"))
}
