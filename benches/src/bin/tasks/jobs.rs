//! The jobs, each written once for every runtime. Each checks its result and gives one sample.

use std::future::poll_fn;
use std::hint::black_box;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::channel::{mpsc, oneshot};
use futures::{StreamExt, poll};
use harness::{Core, Result, cpu_time, nanos_each, resident_bytes, time_each, time_each_async};

use crate::runtimes::Runtime;

/// Small jobs repeat until a batch has this many operations, so that the clock costs nothing.
const BATCH: usize = 1000;

/// Spawns `tasks` that return at once, then awaits them in order.
pub fn spawn<R: Runtime>(tasks: usize) -> Result<f64> {
    let repeats = BATCH.div_ceil(tasks);
    let mut handles = Vec::with_capacity(tasks);
    R::block_on(time_each_async(repeats * tasks, async || {
        for _ in 0..repeats {
            handles.extend((0..tasks).map(|index| R::spawn(async move { index })));
            for (index, handle) in handles.drain(..).enumerate() {
                assert_eq!(handle.await, index);
            }
        }
    }))
}

/// The same once, with no warm-up. In a new process, that is mostly the cost of new memory.
pub fn first_spawn<R: Runtime>(tasks: usize) -> Result<f64> {
    R::block_on(async {
        let start = Instant::now();
        let handles: Vec<_> = (0..tasks).map(|index| R::spawn(async move { index })).collect();
        for (index, handle) in handles.into_iter().enumerate() {
            assert_eq!(handle.await, index);
        }
        nanos_each(start.elapsed(), tasks)
    })
}

/// Has each of `tasks` wake itself and wait, so often that spawning it counts for little.
pub fn switch<R: Runtime>(tasks: usize) -> Result<f64> {
    let turns = (500_000 / tasks).max(20);
    R::block_on(time_each_async(tasks * turns, async || {
        let handles: Vec<_> = (0..tasks).map(|_| R::spawn(wake_self(turns))).collect();
        for handle in handles {
            assert_eq!(handle.await, turns);
        }
    }))
}

/// Gives up the thread `times` times. Unlike a runtime's own `yield_now`, it is the same everywhere.
fn wake_self(times: usize) -> impl Future<Output = usize> {
    let mut done = 0;
    poll_fn(move |cx| {
        if done == times {
            return Poll::Ready(done);
        }
        done += 1;
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

/// The `index`th of a series of numbers that are scattered evenly below `limit`, in no order.
fn scattered(index: usize, limit: u32) -> u64 {
    (u64::from((index as u32).wrapping_mul(0x9E37_79B9)) * u64::from(limit)) >> 32
}

/// Does what a timeout that does not expire does: reads the clock, arms a timer and drops it.
/// Its delay is `millis` to twice that, and `others` of one to two minutes stay armed.
pub fn arm_and_cancel<R: Runtime>(millis: u32, others: usize) -> Result<f64> {
    let sleep = |millis, index| {
        R::sleep(Duration::from_millis(u64::from(millis) + scattered(index, millis)))
    };
    R::block_on(async {
        let mut armed: Vec<_> = (0..others).map(|index| Box::pin(sleep(60_000, index))).collect();
        for timer in &mut armed {
            assert!(poll!(timer).is_pending());
        }
        time_each_async(BATCH, async || {
            for index in 0..BATCH {
                assert!(poll!(pin!(sleep(millis, index))).is_pending());
            }
            // A turn of the loop, for a runtime that puts off its tidying.
            wake_self(1).await;
        })
        .await
    })
}

/// What a timer costs at the least, if it reads the clock.
pub fn read_clock() -> Result<f64> {
    Ok(time_each(BATCH, || (0..BATCH).for_each(|_| _ = black_box(Instant::now()))))
}

/// Spawns `tasks` that sleep until times scattered over 20 ms, and gives the CPU that each took.
pub fn fire<R: Runtime>(tasks: usize) -> Result<f64> {
    // Long enough for every timer to be armed before the first is due.
    let lead = Duration::from_micros(1000 + tasks as u64);
    R::block_on(async {
        let before = cpu_time(std::process::id())?;
        let first = Instant::now() + lead;
        let deadline = |index| first + Duration::from_nanos(scattered(index, 20_000_000));
        let handles: Vec<_> = (0..tasks).map(|index| R::spawn_sleeper(deadline(index))).collect();
        for (index, handle) in handles.into_iter().enumerate() {
            assert!(handle.await >= deadline(index), "a timer fired early");
        }
        Ok(nanos_each(cpu_time(std::process::id())? - before, tasks))
    })?
}

/// The median time by which `sleeps` of a millisecond, one after another, overrun.
pub fn lateness<R: Runtime>(sleeps: usize) -> Result<f64> {
    R::block_on(async {
        let mut overruns = Vec::new();
        for _ in 0..sleeps {
            let deadline = Instant::now() + Duration::from_millis(1);
            let woke = R::spawn_sleeper(deadline).await;
            let overrun = woke.checked_duration_since(deadline).ok_or("a timer fired early")?;
            overruns.push(overrun.as_nanos() as f64);
        }
        Ok(harness::percentile(&overruns, 50.0))
    })?
}

/// Has another thread wake `tasks` waiting tasks, each by a message of its own.
pub fn woken_by_thread<R: Runtime>(tasks: usize) -> Result<f64> {
    let (to_thread, batches) = std::sync::mpsc::channel::<Vec<oneshot::Sender<usize>>>();
    let thread = std::thread::spawn(move || {
        let _pinned = harness::pin(Core::Load);
        for (index, sender) in batches.iter().flat_map(|batch| batch.into_iter().enumerate()) {
            sender.send(index).expect("its task waits");
        }
    });
    let sample = R::block_on(time_each_async(tasks, async move || {
        let start = |_| {
            let (sender, receiver) = oneshot::channel();
            (sender, R::spawn(async { receiver.await.expect("the thread sends") }))
        };
        let (senders, handles): (Vec<_>, Vec<_>) = (0..tasks).map(start).unzip();
        all_have_started::<R>().await;
        to_thread.send(senders).expect("the thread waits");
        for (index, handle) in handles.into_iter().enumerate() {
            assert_eq!(handle.await, index);
        }
    }));
    thread.join().map_err(|_| "the waking thread panicked")?;
    sample
}

/// The median time from another thread's message to a sleeping loop until its task has run.
pub fn wake_latency<R: Runtime>(messages: usize) -> Result<f64> {
    let (sender, mut receiver) = mpsc::unbounded();
    let received = AtomicUsize::new(0);
    let send_each = || {
        let (_pinned, sender) = (harness::pin(Core::Load), sender);
        let time_one = |number| {
            // Lets the loop go back to sleep.
            std::thread::sleep(Duration::from_micros(50));
            let start = Instant::now();
            sender.unbounded_send(number).expect("the task waits");
            while received.load(Ordering::Acquire) != number {
                std::thread::yield_now();
            }
            start.elapsed().as_nanos() as f64
        };
        (1..=messages).map(time_one).collect::<Vec<_>>()
    };
    std::thread::scope(|scope| {
        let thread = scope.spawn(send_each);
        R::block_on(async {
            while let Some(number) = receiver.next().await {
                received.store(number, Ordering::Release);
            }
        })?;
        let times = thread.join().map_err(|_| "the waking thread panicked")?;
        Ok(harness::percentile(&times, 50.0))
    })
}

/// The growth of resident memory while `tasks` wait, and after they have ended.
pub struct Burst {
    pub during: f64,
    pub after: f64,
}

/// Has `tasks` sleep at once. Run it in a fresh process, which has no freed memory to reuse.
pub fn burst<R: Runtime>(tasks: usize) -> Result<Burst> {
    let resident = || resident_bytes(std::process::id()).map(|bytes| bytes as f64);
    R::block_on(async {
        let before = resident()?;
        let deadline = Instant::now() + Duration::from_micros(100_000 + 4 * tasks as u64);
        let handles: Vec<_> = (0..tasks).map(|_| R::spawn_sleeper(deadline)).collect();
        all_have_started::<R>().await;
        let during = resident()? - before;
        if Instant::now() >= deadline {
            return Err("the tasks woke before their memory was measured".into());
        }
        for handle in handles {
            assert!(handle.await >= deadline, "a timer fired early");
        }
        R::sleep(Duration::from_millis(20)).await;
        Ok(Burst { during, after: resident()? - before })
    })?
}

/// Waits until the tasks spawned so far have been polled: every runtime here starts them in order.
async fn all_have_started<R: Runtime>() {
    R::spawn(async { 0 }).await;
}
