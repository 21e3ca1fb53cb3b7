//! A healthy pool: answers, batching, windows, and the ways to end.

use std::cell::Cell;
use std::collections::HashSet;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use runtime::pool::{JobError, Pool};
use runtime::time::timeout;

use crate::probe::{Order, Probe, Site, exists};
use crate::support::{exceptions, resident_bytes, until};

async fn apply_and_map_answer_in_order() {
    let site = Site::new().await;
    let pool = Pool::<Probe>::builder(site.path().into()).processes(2).start().await.unwrap();
    let one = pool.apply(Order::Square(12));
    let many = pool.map((0..5000).map(Order::Square));
    assert_eq!(many.await, (0..5000).map(|n| Ok(n * n)).collect::<Vec<_>>());
    assert_eq!(one.await, Ok(144));
    assert_eq!(pool.map([]).await, []);
    pool.join().await;
}

async fn there_is_a_worker_for_each_cpu_by_default() {
    let site = Site::new().await;
    let pool = Pool::<Probe>::builder(site.path().into()).start().await.unwrap();
    let cpus = std::thread::available_parallelism().unwrap().get();
    assert_eq!((pool.processes(), site.pids("started").len()), (cpus, cpus));
}

async fn jobs_run_first_come_first_served_though_their_handles_are_dropped() {
    let site = Site::new().await;
    let pool = site.pool(1).await;
    drop(pool.apply(Order::Record(0)));
    drop(pool.map((1..500).map(Order::Record)));
    drop(pool.apply(Order::Record(500)));
    pool.join().await;
    assert_eq!(site.numbers("ran"), (0..=500).collect::<Vec<_>>());
}

async fn a_failure_that_nobody_awaits_is_reported() {
    let (site, reports) = (Site::new().await, exceptions());
    let pool = site.pool(1).await;
    drop(pool.apply(Order::Panic));
    pool.join().await;
    assert_eq!(reports.borrow().len(), 1);
    assert!(reports.borrow()[0].contains("as ordered"), "{reports:?}");
}

async fn slow_jobs_after_tiny_ones_spread_over_every_worker_even_when_closed() {
    let site = Site::new().await;
    let pool = site.pool(3).await;
    let tiny = || (0..5000).map(Order::Square);
    let answers = pool.map(tiny().chain(vec![Order::Hold; 3]).chain(tiny().take(50)));
    pool.close();
    let held = [site.held().await, site.held().await, site.held().await];
    assert_eq!(held.iter().map(|held| held.pid).collect::<HashSet<_>>().len(), 3);
    drop(held);
    assert!(answers.await.iter().all(Result::is_ok));
}

async fn a_slow_job_holds_up_no_other_in_its_batch() {
    let site = Site::new().await;
    let pool = site.pool(2).await;
    pool.map((0..5000).map(Order::Square)).await;
    let before = pool.apply(Order::Square(2));
    let slow = pool.apply(Order::Hold);
    let after = pool.map((0..100).map(Order::Square));
    let held = site.held().await;
    assert_eq!(before.await, Ok(4));
    assert!(after.await.iter().all(Result::is_ok));
    let pid = held.pid;
    drop(held);
    assert_eq!(slow.await, Ok(pid.into()));
}

async fn the_task_limit_counts_items_and_the_queue_empties() {
    let site = Site::new().await;
    let pool = site.builder(1).max_tasks_per_child(7).start().await.unwrap();
    let counts = pool.map(vec![Order::Count; 30]).await;
    assert_eq!(counts, (0..30).map(|n| Ok(n % 7 + 1)).collect::<Vec<_>>());
    pool.join().await;
    assert_eq!(site.pids("started").len(), 5);
    assert_eq!(site.pids("dropped"), site.pids("started"));
}

async fn every_worker_can_retire_after_each_job() {
    let site = Site::new().await;
    let pool = site.builder(3).max_tasks_per_child(1).start().await.unwrap();
    let pids = pool.map(vec![Order::Pid; 12]).await;
    assert_eq!(pids.into_iter().map(Result::unwrap).collect::<HashSet<_>>().len(), 12);
}

async fn imap_keeps_order_and_reads_only_a_window_ahead() {
    let site = Site::new().await;
    let pool = site.pool(2).await;
    let read = Cell::new(0);
    let mut answers = pool.imap((0..).inspect(|n| read.set(n + 1)).map(Order::Square));
    for n in 0..5000 {
        assert_eq!(answers.next().await, Some(Ok(n * n)));
        assert!(read.get() - n <= 2 * 1024, "read {} for answer {n}", read.get());
    }
}

async fn imap_answers_every_input_even_after_a_crash_or_a_close() {
    let site = Site::new().await;
    let pool = site.pool(1).await;
    assert_eq!(pool.imap([]).next().await, None);
    let answers = pool.imap([Order::Exit(1)].into_iter().chain((1..100).map(Order::Square)));
    pool.close();
    let expected = (0..100).map(|n| match n {
        0 => Err(JobError::Exited(1)),
        1..16 => Ok(n * n),
        _ => Err(JobError::Closed),
    });
    assert_eq!(answers.collect::<Vec<_>>().await, expected.collect::<Vec<_>>());
}

async fn imap_unordered_passes_a_slow_job() {
    let site = Site::new().await;
    let pool = site.pool(2).await;
    let orders = [Order::Hold].into_iter().chain((0..2000).map(Order::Square));
    let mut answers = pool.imap_unordered(orders);
    let held = site.held().await;
    let mut squares: Vec<_> = answers.by_ref().take(2000).map(Result::unwrap).collect().await;
    squares.sort_unstable();
    assert_eq!(squares, (0..2000).map(|n| n * n).collect::<Vec<_>>());
    let pid = held.pid;
    drop(held);
    assert_eq!(answers.collect::<Vec<_>>().await, [Ok(pid.into())]);
}

async fn join_finishes_the_queue_refuses_more_and_leaves_no_process() {
    let site = Site::new().await;
    let pool = site.pool(2).await;
    let (slow, queued) = (pool.apply(Order::Hold), pool.map((0..100).map(Order::Square)));
    let held = site.held().await;
    assert!(timeout(Duration::from_millis(20), pool.join()).await.is_err());
    assert_eq!(pool.apply(Order::Pid).await, Err(JobError::Closed));
    drop(held);
    pool.join().await;
    assert!(slow.await.is_ok() && queued.await.iter().all(Result::is_ok));
    assert_eq!(site.pids("dropped").len(), 2);
    assert!(!site.pids("started").into_iter().any(exists));
}

async fn terminate_answers_every_job_and_leaves_no_process() {
    let site = Site::new().await;
    let pool = site.pool(1).await;
    let answers = pool.map([Order::Square(3), Order::Hold, Order::Pid]);
    let held = site.held().await;
    pool.terminate().await;
    assert!(!exists(held.pid));
    let ended = || Err(JobError::Terminated);
    assert_eq!(answers.now_or_never().unwrap(), [Ok(9), ended(), ended()]);
    assert_eq!(pool.apply(Order::Pid).await, ended());
}

async fn dropping_the_pool_ends_its_workers_and_answers_its_jobs() {
    let site = Site::new().await;
    let pool = site.pool(2).await;
    let job = pool.apply(Order::HoldInChild);
    let grandchild = site.held().await;
    drop(pool);
    assert_eq!(job.await, Err(JobError::Terminated));
    grandchild.died().await;
    until(|| !site.pids("started").into_iter().any(exists)).await;
}

async fn a_job_may_read_stdin_or_run_a_loop() {
    let site = Site::new().await;
    let pool = site.pool(1).await;
    let orders = [Order::ReadStdin, Order::BlockOn(5), Order::Square(2)];
    assert_eq!(pool.map(orders).await, [Ok(0), Ok(5), Ok(4)]);
}

async fn a_job_may_run_a_pool_of_its_own() {
    let site = Site::new().await;
    assert_eq!(site.pool(1).await.apply(Order::Delegate(6)).await, Ok(36));
    assert_eq!(site.pids("started").len(), 2);
}

async fn an_idle_worker_gives_back_the_resident_memory_of_a_huge_message() {
    if cfg!(target_os = "linux") {
        let site = Site::new().await;
        let pool = site.pool(1).await;
        let before = resident_bytes(pool.apply(Order::Pid).await.unwrap() as u32);
        let worker = pool.apply(Order::Carry("x".repeat(48 << 20))).await.unwrap() as u32;
        until(|| resident_bytes(worker) < before + (16 << 20)).await;
    }
}

trials! {
    once: [
        an_idle_worker_gives_back_the_resident_memory_of_a_huge_message,
    ]
    on_every_path: [
        apply_and_map_answer_in_order,
        there_is_a_worker_for_each_cpu_by_default,
        jobs_run_first_come_first_served_though_their_handles_are_dropped,
        a_failure_that_nobody_awaits_is_reported,
        slow_jobs_after_tiny_ones_spread_over_every_worker_even_when_closed,
        a_slow_job_holds_up_no_other_in_its_batch,
        the_task_limit_counts_items_and_the_queue_empties,
        every_worker_can_retire_after_each_job,
        imap_keeps_order_and_reads_only_a_window_ahead,
        imap_answers_every_input_even_after_a_crash_or_a_close,
        imap_unordered_passes_a_slow_job,
        join_finishes_the_queue_refuses_more_and_leaves_no_process,
        terminate_answers_every_job_and_leaves_no_process,
        dropping_the_pool_ends_its_workers_and_answers_its_jobs,
        a_job_may_read_stdin_or_run_a_loop,
        a_job_may_run_a_pool_of_its_own,
    ]
}
