//! 2,000 children, 200 at a time, with random cancellations and timeouts, on every back end and with
//! both ways of seeing an exit. Each run has a process to itself, so that it can account for every
//! child and descriptor.

mod support;

use std::cell::Cell;
use std::io;
use std::time::Duration;

use futures::{StreamExt, stream};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use runtime::process::{Command, Reason, Stdio};
use runtime::time::timeout;

use support::{every_builder, has_children, in_own_process, on, open_descriptors, until};

const CHILDREN: u32 = 2000;
const AT_A_TIME: usize = 200;
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Default)]
struct Tally {
    finished: Cell<u32>,
    cancelled: Cell<u32>,
    timed_out: Cell<u32>,
}

fn count(counter: &Cell<u32>) {
    counter.update(|count| count + 1);
}

/// Runs one child, with a fate that `dice` picks. Everything that it starts inherits `lifeline`.
async fn run_one(id: u32, dice: u32, lifeline: &io::PipeWriter, tally: &Tally) {
    let delay = Duration::from_micros(u64::from(dice >> 8) % 200_000);
    let script = match dice % 8 {
        0 => "sleep 100 & wait",
        1 => "trap '' TERM; sleep 100 & wait",
        2 => "exec sleep 100",
        _ => r#"echo "$1"; exit $(($1 % 256))"#,
    };
    let mut command = Command::shell(script);
    command.arg(id.to_string()).stderr(lifeline.try_clone().unwrap()).grace(delay / 4);
    let (ends_by_itself, has_grandchild) = (dice % 8 > 2, dice % 8 < 2);

    let result = match (dice >> 3) % 4 {
        0 => Ok(command.timeout(delay).output().await),
        1 => timeout(delay, command.timeout(HOUR).output()).await,
        2 if !has_grandchild => timeout(delay, command.output()).await,
        _ if ends_by_itself => Ok(command.output().await),
        // The cancellation may come before the timeout, during its grace, or not at all.
        _ => timeout(delay, command.timeout(delay * 7 / 8).output()).await,
    };
    match result {
        Ok(Ok(output)) => {
            assert_eq!(output.status.code(), Some(id as i32 % 256), "{script}");
            assert_eq!(output.stdout, format!("{id}\n").as_bytes());
            count(&tally.finished);
        }
        Ok(Err(error)) => {
            assert_eq!(error.reason(), Reason::TimedOut, "{error}");
            assert!(format!("{id}\n").as_bytes().starts_with(&error.output().unwrap().stdout));
            count(&tally.timed_out);
        }
        Err(_elapsed) => count(&tally.cancelled),
    }
}

async fn storm(seed: u8) {
    let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let (reader, lifeline) = io::pipe().unwrap();
    let tally = Tally::default();
    let mut foreigners = Vec::new();
    stream::iter(0..CHILDREN)
        .for_each_concurrent(AT_A_TIME, |id| {
            if id % 100 == 0 {
                let mut command = std::process::Command::new("sh");
                foreigners
                    .push(command.args(["-c", "exit 42"]).stdin(Stdio::null()).spawn().unwrap());
            }
            run_one(id, rng.next_u32(), &lifeline, &tally)
        })
        .await;
    let counts = [&tally.finished, &tally.cancelled, &tally.timed_out].map(Cell::get);
    assert!(counts.iter().all(|&count| count >= 50), "too little variety: {counts:?}");

    // The pipe ends when the last child and grandchild is dead.
    drop(lifeline);
    let mut sink = futures::io::sink();
    let drained = futures::io::copy(runtime::io::Async::new(reader).unwrap(), &mut sink);
    timeout(Duration::from_secs(60), drained).await.expect("a descendant survived").unwrap();

    for mut child in foreigners {
        assert_eq!(child.wait().expect("a child of std was reaped").code(), Some(42));
    }
    until(|| !has_children()).await;
}

fn stress(portable: bool) {
    in_own_process(|| {
        // The signal machinery keeps its pipe for later loops.
        runtime::block_on(async {
            runtime::signal::Signals::new([runtime::signal::Signal::CHLD]).map(drop)
        })
        .unwrap();
        let descriptors = open_descriptors();
        for (seed, builder) in (0..).zip(every_builder()) {
            let builder = if portable { builder.portable() } else { builder };
            on(builder, async || storm(seed).await);
            assert_eq!(open_descriptors(), descriptors);
        }
    });
}

#[test]
fn nothing_is_left_or_mixed_up_with_the_native_watch() {
    stress(false);
}

#[test]
fn nothing_is_left_or_mixed_up_with_sigchld() {
    stress(true);
}
