//! The scheduler and the timers, with no I/O: spawning, switching, sleeping and waking, and also
//! callbacks and signals.

mod callbacks;
mod jobs;
mod runtimes;
mod signals;

use std::process::ExitCode;

use harness::{Result, Suite, Unit, figure_from, grouped, role};
use runtimes::{Monoio, Runtime, Selio, Smol, Tokio};

/// Enters `$job::<R>($arguments)` for each runtime `R`. A generic function cannot be passed as a
/// value, so this has to be a macro.
macro_rules! enter {
    ($workload:expr, $($job:ident)::+ ($($argument:expr),*)) => {
        enter!($workload, $($job)::+($($argument),*), without monoio)
            .contender(Monoio::NAME, || $($job)::+::<Monoio>($($argument),*))
    };
    ($workload:expr, $($job:ident)::+ ($($argument:expr),*), without monoio) => {
        $workload
            .contender(Selio::NAME, || $($job)::+::<Selio>($($argument),*))
            .contender(Tokio::NAME, || $($job)::+::<Tokio>($($argument),*))
            .contender(Smol::NAME, || $($job)::+::<Smol>($($argument),*))
            .pinned()
    };
}

fn main() -> ExitCode {
    harness::roles(&[
        (Selio::NAME, burst::<Selio>),
        (Tokio::NAME, burst::<Tokio>),
        (Smol::NAME, burst::<Smol>),
        (Monoio::NAME, burst::<Monoio>),
        (signals::SELIO, signals::selio),
        (signals::TOKIO, signals::tokio),
    ]);
    let mut suite = Suite::new("Tasks and timers");
    tasks(&mut suite);
    timers(&mut suite);
    callbacks::run(&mut suite);
    signals::run(&mut suite);
    threads(&mut suite);
    memory(&mut suite);
    suite.finish()
}

fn tasks(suite: &mut Suite) {
    for tasks in [10, 1000, 1_000_000] {
        let name = format!("spawn and join, {} at a time", grouped(tasks));
        let workload = enter!(suite.workload(name, Unit::time("a task")), jobs::spawn(tasks));
        match tasks {
            1000 => workload.target(4.0, "tokio").target(1.3, "monoio").headline(true).run(),
            _ => workload.target_best(1.0).rounds(3).run(),
        }
    }
    let workload =
        suite.workload("spawn and join, a new process's first 1,000,000", Unit::time("a task"));
    enter!(workload, burst_in_child(1_000_000, "first")).target_best(1.0).rounds(3).run();
    for tasks in [10, 1000, 100_000] {
        let name = format!("switch among {} tasks", grouped(tasks));
        let workload = enter!(suite.workload(name, Unit::time("a switch")), jobs::switch(tasks));
        match tasks {
            1000 => workload.target(2.0, "tokio").target(1.3, "monoio").headline(true).run(),
            _ => workload.target_best(1.0).rounds(3).run(),
        }
    }
}

fn timers(suite: &mut Suite) {
    for (kind, millis, others) in [
        ("timer", 60_000, 10),
        ("timer", 60_000, 10_000),
        ("timer", 60_000, 1_000_000),
        ("timer of under a second", 100, 10_000),
    ] {
        let name = format!("arm and cancel a {kind} beside {} others", grouped(others));
        let workload = suite.workload(name, Unit::time("a timer"));
        let workload = enter!(workload, jobs::arm_and_cancel(millis, others))
            .floor("a clock read", jobs::read_clock);
        match (kind, others) {
            ("timer", 10_000) => {
                workload.target(2.0, "tokio").target(2.0, "monoio").headline(true).run();
            }
            _ => workload.target_best(1.0).rounds(3).run(),
        }
    }
    for tasks in [1000, 100_000] {
        let name = format!("{} tasks whose sleeps end within 20 ms", grouped(tasks));
        let workload = suite.workload(name, Unit::time("of CPU a task"));
        enter!(workload, jobs::fire(tasks)).target_best(1.0).rounds(5).run();
    }
    let workload = suite.workload("sleep for 1 ms", Unit::time("past the deadline"));
    enter!(workload, jobs::lateness(20)).rounds(3).run();
}

/// monoio's wakers must stay on its own thread, unless it is built in a slower form.
fn threads(suite: &mut Suite) {
    let workload = suite.workload("another thread wakes 1,000 tasks", Unit::time("a task"));
    enter!(workload, jobs::woken_by_thread(1000), without monoio).target_best(1.0).run();

    let workload = suite.workload("another thread wakes a sleeping loop", Unit::time("a wake"));
    enter!(workload, jobs::wake_latency(400), without monoio).target_best(1.0).run();
}

fn memory(suite: &mut Suite) {
    let tasks = 100_000;
    for (name, unit, moment) in [
        (format!("{} sleeping tasks", grouped(tasks)), Unit::bytes("a task"), "during"),
        (format!("after a burst of {} tasks", grouped(tasks)), Unit::bytes("kept"), "after"),
    ] {
        enter!(suite.workload(name, unit), burst_in_child(tasks, moment))
            .target_best(1.0)
            .rounds(1)
            .run();
    }
}

fn burst_in_child<R: Runtime>(tasks: usize, moment: &str) -> Result<f64> {
    figure_from(role(R::NAME)?.arg(tasks.to_string()).arg(moment))
}

fn burst<R: Runtime>(arguments: &[String]) -> Result<()> {
    let [tasks, moment] = arguments else { return Err("expected TASKS first|during|after".into()) };
    let tasks = tasks.parse()?;
    let figure = match moment.as_str() {
        "first" => jobs::first_spawn::<R>(tasks)?,
        "during" => jobs::burst::<R>(tasks)?.during / tasks as f64,
        _ => jobs::burst::<R>(tasks)?.after,
    };
    println!("{figure}");
    Ok(())
}
