//! The process pool beside multiprocessing and procspawn, with two workers each.
//!
//! Where a workload's name says so, selio's time includes starting and joining its pool. The peers'
//! pools are always running before their clocks start.

use std::cell::LazyCell;
use std::error::Error;
use std::hint::black_box;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Instant;

use futures::TryStreamExt;
use futures::future::try_join_all;
use harness::{Result, Suite, Unit, figure_from, nanos_each, python};
use runtime::block_on;
use runtime::pool::{self, Pool, Worker};

const WORKERS: usize = 2;
const LARGE: usize = 10 << 20;

/// Defines a worker with no state.
macro_rules! worker {
    ($name:ident, $value:ty, $run:expr) => {
        struct $name;

        impl Worker for $name {
            const NAME: &'static str = stringify!($name);
            type Config = ();
            type Input = $value;
            type Output = $value;

            fn init((): ()) -> std::result::Result<Self, Box<dyn Error>> {
                Ok(Self)
            }

            fn run(&mut self, input: $value) -> $value {
                $run(input)
            }
        }
    };
}

worker!(Square, u64, square);
worker!(Mirror, Vec<u8>, std::convert::identity);
worker!(Crunch, u64, crunch);

fn square(number: u64) -> u64 {
    number * number
}

/// A chain of `steps` multiplications that cannot be shortened.
fn crunch(steps: u64) -> u64 {
    (0..black_box(steps)).fold(steps, |state, _| (state ^ state >> 29).wrapping_mul(0x9e37_79b9))
}

fn main() -> ExitCode {
    pool::worker_entry::<Square>();
    pool::worker_entry::<Mirror>();
    pool::worker_entry::<Crunch>();
    procspawn::init();
    let mut suite = Suite::new("Process pool");

    suite
        .workload("pool: 2,000 single calls, with start and join", Unit::time("a call"))
        .contender("selio", || {
            whole_life(2000, async |pool, n| Ok(try_join_all((0..n).map(|n| pool.apply(n))).await?))
        })
        .contender("multiprocessing", || multiprocessing("calls", 2000))
        .contender("procspawn", || {
            on_procspawn(2000, |pool, n| {
                let calls: Vec<_> = (0..n).map(|n| pool.spawn(n, square)).collect();
                calls.into_iter().map(|call| Ok(call.join()?)).collect()
            })
        })
        .target_best(4.0)
        .headline(true)
        .rounds(5)
        .run();

    suite
        .workload("pool: map of 1,000,000 integers, with start and join", Unit::time("an item"))
        .contender("selio", || {
            whole_life(1_000_000, async |pool, n| {
                Ok(pool.map(0..n).await.into_iter().collect::<std::result::Result<_, _>>()?)
            })
        })
        .contender("multiprocessing", || multiprocessing("map", 1_000_000))
        .target(2.0, "multiprocessing")
        .headline(true)
        .rounds(5)
        .run();

    suite
        .workload("pool: imap of 200,000 integers, with start and join", Unit::time("an item"))
        .contender("selio", || {
            whole_life(200_000, async |pool, n| Ok(pool.imap(0..n).try_collect().await?))
        })
        .contender("multiprocessing, chunks of 1,000", || multiprocessing("imap", 200_000))
        .rounds(5)
        .run();

    suite
        .workload("pool: one call at a time", Unit::time("a call"))
        .contender("selio", || one_at_a_time(1000))
        .contender("multiprocessing", || multiprocessing("one-at-a-time", 1000))
        .contender("procspawn", || {
            on_procspawn(1000, |pool, n| {
                (0..n).map(|n| Ok(pool.spawn(n, square).join()?)).collect()
            })
        })
        .target_best(1.0)
        .rounds(5)
        .run();

    suite
        .workload("pool: 10 MiB there and back", Unit::time("a call"))
        .contender("selio", || large(4))
        .contender("multiprocessing", || multiprocessing("large", 4))
        .contender("procspawn", || large_on_procspawn(4))
        .target_best(1.0)
        .rounds(5)
        .run();

    let uneven = (0..20).map(|n| [9, 1, 4, 2, 3][n % 5] * 3_000_000).collect();
    for (name, jobs) in [("4,000 short jobs", vec![50_000; 4000]), ("20 uneven jobs", uneven)] {
        let expected = LazyCell::new(|| jobs.iter().copied().map(crunch).collect::<Vec<_>>());
        suite
            .workload(format!("pool: CPU-bound map, {name}"), Unit::time("a job"))
            .contender("selio", || crunch_on_pool(&jobs, &expected))
            .floor("two threads", || crunch_on_threads(&jobs, &expected))
            .floor("half of one thread's time", || crunch_ideal(&jobs, &expected))
            .target(0.9, "half of one thread's time")
            .rounds(3)
            .run();
    }

    suite.finish()
}

fn check(right: bool) -> Result<()> {
    if right { Ok(()) } else { Err("wrong results".into()) }
}

/// Stops the clock, and checks that these are the first `count` squares.
fn per_square(began: Instant, squares: &[u64], count: u64) -> Result<f64> {
    let each = nanos_each(began.elapsed(), count as _);
    check(squares.iter().copied().eq((0..count).map(square)))?;
    Ok(each)
}

async fn start<W: Worker<Config = ()>>() -> Result<Pool<W>> {
    Ok(Pool::builder(()).processes(WORKERS).start().await?)
}

fn whole_life(
    count: u64,
    work: impl AsyncFn(&Pool<Square>, u64) -> Result<Vec<u64>>,
) -> Result<f64> {
    block_on(async {
        let began = Instant::now();
        let pool = start().await?;
        let squares = work(&pool, count).await?;
        pool.join().await;
        per_square(began, &squares, count)
    })
}

fn one_at_a_time(count: u64) -> Result<f64> {
    block_on(async {
        let pool = start::<Square>().await?;
        let (began, mut squares) = (Instant::now(), Vec::new());
        for number in 0..count {
            squares.push(pool.apply(number).await?);
        }
        per_square(began, &squares, count)
    })
}

fn large_input() -> Vec<u8> {
    (0..LARGE).map(|index| index as u8).collect()
}

fn large(count: u64) -> Result<f64> {
    block_on(async {
        let (pool, input) = (start::<Mirror>().await?, large_input());
        let began = Instant::now();
        for _ in 0..count {
            check(pool.apply(input.clone()).await? == input)?;
        }
        Ok(nanos_each(began.elapsed(), count as _))
    })
}

fn multiprocessing(workload: &str, count: u64) -> Result<f64> {
    figure_from(python("pool.py")?.arg(workload).arg(count.to_string()).arg(WORKERS.to_string()))
}

fn with_procspawn(work: impl FnOnce(&procspawn::Pool) -> Result<f64>) -> Result<f64> {
    let pool = procspawn::Pool::new(WORKERS)?;
    let figure = work(&pool);
    pool.shutdown();
    figure
}

fn on_procspawn(
    count: u64,
    work: impl Fn(&procspawn::Pool, u64) -> Result<Vec<u64>>,
) -> Result<f64> {
    with_procspawn(|pool| {
        let began = Instant::now();
        per_square(began, &work(pool, count)?, count)
    })
}

fn large_on_procspawn(count: u64) -> Result<f64> {
    with_procspawn(|pool| {
        let (input, began) = (large_input(), Instant::now());
        for _ in 0..count {
            check(pool.spawn(input.clone(), std::convert::identity).join()? == input)?;
        }
        Ok(nanos_each(began.elapsed(), count as _))
    })
}

fn time_crunch(expected: &[u64], work: impl FnOnce() -> Result<Vec<u64>>) -> Result<f64> {
    let began = Instant::now();
    check(work()? == expected)?;
    Ok(nanos_each(began.elapsed(), expected.len() as _))
}

fn crunch_on_pool(jobs: &[u64], expected: &[u64]) -> Result<f64> {
    time_crunch(expected, || {
        block_on(async {
            let pool = start::<Crunch>().await?;
            let answers = pool.map(jobs.iter().copied()).await;
            pool.join().await;
            answers.into_iter().map(|answer| Ok(answer?)).collect()
        })
    })
}

/// What this machine's cores can really do together: each thread takes the next job.
fn crunch_on_threads(jobs: &[u64], expected: &[u64]) -> Result<f64> {
    time_crunch(expected, || {
        let next = AtomicUsize::new(0);
        let work = || {
            let places = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            places.map_while(|place| Some((place, crunch(*jobs.get(place)?)))).collect::<Vec<_>>()
        };
        let mut answers = thread::scope(|scope| {
            [(); WORKERS].map(|()| scope.spawn(work)).map(|thread| thread.join().unwrap()).concat()
        });
        answers.sort_unstable();
        Ok(answers.into_iter().map(|(_, answer)| answer).collect())
    })
}

fn crunch_ideal(jobs: &[u64], expected: &[u64]) -> Result<f64> {
    Ok(time_crunch(expected, || Ok(jobs.iter().copied().map(crunch).collect()))? / WORKERS as f64)
}
