//! Process pools and pre-fork servers. Their workers are this program again, so it has a `main` of
//! its own.

/// Defines `trials()`, which lists a module's tests under the function that runs each.
macro_rules! trials {
    ($($runner:ident: [$($test:ident,)*])*) => {
        pub fn trials() -> Vec<libtest_mimic::Trial> {
            vec![$($(
                crate::trial(module_path!(), stringify!($test), || crate::$runner($test)),
            )*)*]
        }
    };
}

mod examples;
mod faults;
mod jobs;
mod parent;
mod prefork;
mod probe;
#[path = "../support/mod.rs"]
mod support;
mod values;

use std::process::ExitCode;
use std::{panic, thread};

use libtest_mimic::{Arguments, Trial};
use runtime::{EventLoop, pool};

use probe::Probe;
use support::on_every_path;
use values::{Mirror, Value};

fn main() -> ExitCode {
    pool::worker_entry::<Probe>();
    pool::worker_entry::<Mirror<Value>>();
    pool::worker_entry::<Mirror<Vec<u8>>>();
    runtime::prefork::worker_entry::<prefork::Stamp>();
    runtime::prefork::worker_entry::<prefork::Greeter>();
    if parent::play_scene() {
        return ExitCode::SUCCESS;
    }

    let modules = [
        jobs::trials,
        faults::trials,
        values::trials,
        parent::trials,
        prefork::trials,
        examples::trials,
    ];
    let trials = modules.iter().flat_map(|trials| trials()).collect();
    // These tests mostly wait, and each holds dozens of descriptors, however many cores there are.
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert(6);
    libtest_mimic::run(&arguments, trials).exit_code()
}

/// Runs `test` on a thread that has its name, as the usual harness does.
fn trial(module: &str, name: &str, test: fn()) -> Trial {
    let name = format!("{}::{name}", module.trim_start_matches("workers::"));
    let thread = thread::Builder::new().name(name.clone());
    Trial::test(name, move || {
        thread.spawn(test)?.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
        Ok(())
    })
}

/// For tests that take seconds, or whose subject runs in another process.
fn once(test: impl AsyncFn()) {
    support::on(EventLoop::builder(), test);
}
