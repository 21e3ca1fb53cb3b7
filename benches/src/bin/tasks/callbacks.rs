//! `call_soon` and `call_later`. tokio has neither, and its nearest way is a detached task.

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures::channel::oneshot;
use harness::{Result, Suite, Unit};
use harness::{cpu_time, figure_from, grouped, nanos_each, on_tokio, python, sample_time};
use runtime::EventLoop;

const DELAY: Duration = Duration::from_millis(1);

thread_local! {
    /// How many callbacks of this batch are still to run, and the sum of the others' numbers.
    static TALLY: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
    static DONE: Cell<Option<oneshot::Sender<usize>>> = const { Cell::new(None) };
}

pub fn run(suite: &mut Suite) {
    for (call, delay, count) in [
        ("call_soon", Duration::ZERO, 10),
        ("call_soon", Duration::ZERO, 100_000),
        ("call_later by 1 ms", DELAY, 100),
        ("call_later by 1 ms", DELAY, 100_000),
    ] {
        let in_python = |event_loop| {
            let seconds = [delay, sample_time()].map(|time| time.as_secs_f64().to_string());
            figure_from(
                python("callbacks.py")?.arg(event_loop).arg(count.to_string()).args(seconds),
            )
        };
        let name = format!("{call}, {} at a time", grouped(count));
        suite
            .workload(name, Unit::time("of CPU a callback"))
            .contender("selio", || runtime::block_on(selio(count, delay)))
            .contender("tokio", || on_tokio(tokio(count, delay))?)
            .contender("uvloop", || in_python("uvloop"))
            .contender("asyncio", || in_python("asyncio"))
            .target_best(1.0)
            .rounds(3)
            .pinned()
            .run();
    }
}

async fn selio(count: usize, delay: Duration) -> Result<f64> {
    let event_loop = EventLoop::current();
    if delay.is_zero() {
        return cpu_each(count, |n| drop(event_loop.call_soon(move || callback(n)))).await;
    }
    cpu_each(count, |n| drop(event_loop.call_later(delay, move || callback(n)))).await
}

async fn tokio(count: usize, delay: Duration) -> Result<f64> {
    if delay.is_zero() {
        return cpu_each(count, |n| drop(tokio::spawn(async move { callback(n) }))).await;
    }
    cpu_each(count, |n| {
        tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            callback(n);
        });
    })
    .await
}

fn callback(number: usize) {
    let (left, sum) = TALLY.get();
    TALLY.set((left - 1, sum + number));
    if left == 1 {
        DONE.take().expect("a batch is running").send(sum + number).expect("it is awaited");
    }
}

/// The nanoseconds of CPU for each callback, in batches of `count`.
async fn cpu_each(count: usize, schedule: impl Fn(usize)) -> Result<f64> {
    let (start, before, mut calls) = (Instant::now(), cpu_time(std::process::id())?, 0);
    while calls == 0 || start.elapsed() < sample_time() {
        let (done, sum) = oneshot::channel();
        TALLY.set((count, 0));
        DONE.set(Some(done));
        (0..count).for_each(&schedule);
        assert_eq!(sum.await?, count * (count - 1) / 2);
        calls += count;
    }
    Ok(nanos_each(cpu_time(std::process::id())? - before, calls))
}
