//! Workers that panic, crash, hang, get killed or cannot start.

use std::collections::HashSet;
use std::error::Error;
use std::io::ErrorKind;
use std::time::{Duration, Instant};

use futures::future::poll_immediate;
use runtime::pool::{JobError, Pool, Worker};
use runtime::signal::Signal;
use runtime::time::sleep;

use crate::probe::{Order, SCARCE_MEMORY, Site, dice, exists};
use crate::support::{exceptions, send_signal, until};

/// A worker type with no entry in `main`. `Unlisted<true>` has taken the name of one that has.
struct Unlisted<const NAMESAKE: bool>;

impl<const NAMESAKE: bool> Worker for Unlisted<NAMESAKE> {
    const NAME: &'static str = if NAMESAKE { "probe" } else { "unlisted" };
    type Config = ();
    type Input = ();
    type Output = ();

    fn init((): ()) -> Result<Self, Box<dyn Error>> {
        Ok(Self)
    }

    fn run(&mut self, (): ()) {}
}

// ANCHOR: crash
async fn a_panic_exit_or_signal_costs_only_its_own_job() {
    let site = Site::new().await;
    let pool = site.pool(1).await;
    let mut orders: Vec<_> = (0..3000).map(Order::Square).collect();
    let mut expected: Vec<_> = (0..3000).map(|n| Ok(n * n)).collect();
    for (place, order, error) in [
        (1000, Order::Panic, JobError::Panicked("as ordered".into())),
        (2000, Order::Exit(0), JobError::Exited(0)),
        (2001, Order::Exit(3), JobError::Exited(3)),
        (2999, Order::Raise(libc::SIGKILL), JobError::Killed(Signal::KILL)),
    ] {
        (orders[place], expected[place]) = (order, Err(error));
    }
    assert_eq!(pool.map(orders).await, expected);
}
// ANCHOR_END: crash

async fn state_that_a_panic_may_have_spoiled_is_not_used_again() {
    let site = Site::new().await;
    let pool = site.pool(1).await;
    let answers = pool.map([Order::Count, Order::Count, Order::Panic, Order::Count]).await;
    assert_eq!((&answers[1], &answers[3]), (&Ok(2), &Ok(1)));
}

async fn a_busy_worker_that_is_killed_fails_its_job_with_the_signal_and_is_replaced() {
    let site = Site::new().await;
    let pool = site.pool(2).await;
    let doomed = pool.apply(Order::Hold);
    let victim = site.held().await;
    let others = pool.map([Order::Hold, Order::Hold]);
    let bystander = site.held().await;
    send_signal(victim.pid, libc::SIGTERM);
    let error = doomed.await.unwrap_err();
    assert_eq!(error, JobError::Killed(Signal::TERM));
    assert_eq!(error.to_string(), "the job's worker was killed by SIGTERM");
    let replacement = site.held().await;
    let pids = [Ok(bystander.pid.into()), Ok(replacement.pid.into())];
    drop((bystander, replacement));
    assert_eq!(others.await, pids);
}

async fn an_idle_worker_that_is_killed_costs_no_job() {
    let (site, reports) = (Site::new().await, exceptions());
    let pool = site.pool(1).await;
    for _ in 0..5 {
        let pid = pool.apply(Order::Pid).await.unwrap();
        // The next job is sent before the pool can know of this.
        send_signal(pid as u32, libc::SIGKILL);
    }
    until(|| site.pids("started").len() == 6).await;
    assert_eq!(reports.borrow().len(), 5);
    assert!(reports.borrow()[0].contains("was killed by SIGKILL"), "{reports:?}");
}

async fn a_timeout_costs_only_the_job_that_overran() {
    let limit = Duration::from_secs(1);
    let site = Site::new().await;
    let pool = site.builder(1).task_timeout(limit).start().await.unwrap();
    let began = Instant::now();
    let tiny = || (0..1000).map(Order::Square);
    let mut answers = pool.map(tiny().chain([Order::Hold]).chain(tiny())).await;
    assert!(began.elapsed() >= limit);
    assert_eq!(answers.remove(1000), Err(JobError::TimedOut(limit)));
    assert!(answers.iter().all(Result::is_ok));
    assert!(!exists(site.pids("started")[0]));
}

async fn a_crash_ends_the_programs_that_the_job_started() {
    let site = Site::new().await;
    let pool = site.pool(1).await;
    let job = pool.apply(Order::HoldInChild);
    let grandchild = site.held().await;
    send_signal(site.pids("started")[0], libc::SIGKILL);
    assert_eq!(job.await, Err(JobError::Killed(Signal::KILL)));
    grandchild.died().await;
}

async fn start_gives_the_initializers_failure_and_spawns_no_more() {
    for (plan, reason) in [
        ("fail", "its initializer failed: no database"),
        ("panic", "its initializer panicked: no database"),
        ("exit", "it exited with status 7 before it was ready"),
    ] {
        let site = Site::new().await;
        site.plan_init(plan);
        let error = site.builder(3).start().await.unwrap_err();
        assert_eq!(error.to_string(), format!("cannot start pool worker `probe`: {reason}"));
        let started = site.pids("started");
        assert!(started.len() <= 3 && !started.into_iter().any(exists));
    }
}

async fn an_initializer_that_hangs_times_out() {
    let site = Site::new().await;
    site.plan_init("hold");
    let start = site.builder(1).start_timeout(Duration::from_millis(50)).start();
    assert_eq!(start.await.unwrap_err().kind(), ErrorKind::TimedOut);
    assert!(!site.pids("started").into_iter().any(exists));
}

async fn bad_settings_and_a_missing_entry_fail_before_any_spawn() {
    let site = Site::new().await;
    for (error, cause) in [
        (site.builder(0).start().await.err(), "`processes` must be from 1 to 4096, not 0"),
        (site.builder(usize::MAX).start().await.err(), "`processes` must be from 1"),
        (site.builder(1).max_tasks_per_child(0).start().await.err(), "`max_tasks_per_child`"),
        (site.builder(1).task_timeout(Duration::ZERO).start().await.err(), "`task_timeout`"),
        (site.builder(1).max_message_size(usize::MAX).start().await.err(), "above 1 GiB"),
        (Pool::<Unlisted<false>>::builder(()).start().await.err(), "`pool::worker_entry`"),
        (Pool::<Unlisted<true>>::builder(()).start().await.err(), "the same NAME"),
    ] {
        let error = error.expect(cause);
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_eq!(site.pids("started"), []);
}

async fn a_replacement_that_fails_to_start_is_tried_again() {
    let (site, reports) = (Site::new().await, exceptions());
    let pool = site.pool(1).await;
    site.plan_init("fail once");
    let answers = pool.map([Order::Exit(1), Order::Square(4)]).await;
    assert_eq!(answers, [Err(JobError::Exited(1)), Ok(16)]);
    assert!(reports.borrow()[0].contains("not yet"), "{reports:?}");
}

async fn join_does_not_wait_for_a_replacement_that_no_job_needs() {
    let site = Site::new().await;
    let pool = site.pool(1).await;
    site.plan_init("hold");
    assert_eq!(pool.apply(Order::Exit(1)).await, Err(JobError::Exited(1)));
    let starting = site.held().await;
    pool.join().await;
    assert!(!exists(starting.pid));
}

async fn later_initializer_failures_back_off_and_then_fail_the_pool() {
    let (site, _reports) = (Site::new().await, exceptions());
    let pool = site.pool(1).await;
    site.plan_init("fail");
    let began = Instant::now();
    let answers = pool.map([Order::Exit(1), Order::Pid]).await;
    assert!(began.elapsed() > Duration::from_secs(3));
    assert_eq!(site.pids("started").len(), 1 + 8);
    let error = answers[1].clone().unwrap_err();
    assert!(matches!(&error, JobError::Broken(why) if why.contains("no database")), "{error}");
    assert_eq!(pool.apply(Order::Pid).await, Err(error));
    pool.join().await;
}

async fn a_job_sent_to_a_frozen_worker_runs_on_the_next() {
    let (site, _reports) = (Site::new().await, exceptions());
    let pool = site.builder(1).task_timeout(Duration::from_secs(1)).start().await.unwrap();
    let frozen = site.pids("started")[0];
    send_signal(frozen, libc::SIGSTOP);
    let state = || std::fs::read_to_string(format!("/proc/{frozen}/stat")).unwrap();
    until(|| state().contains(") T ")).await;
    assert_eq!(pool.apply(Order::Pid).await, Ok(site.pids("started")[1].into()));
}

async fn an_input_that_no_worker_survives_receiving_fails_only_its_job() {
    let (site, _reports) = (Site::new().await, exceptions());
    site.plan_init("limit memory");
    let pool = site.pool(1).await;
    let answers = pool.map([Order::Carry("x".repeat(2 * SCARCE_MEMORY)), Order::Square(2)]).await;
    assert!(matches!(answers[..], [Err(JobError::Killed(_)), Ok(4)]), "{answers:?}");
    assert_eq!(site.pids("started").len(), 4);
}

async fn an_input_that_no_worker_survives_receiving_spares_the_jobs_batched_ahead_of_it() {
    let (site, _reports) = (Site::new().await, exceptions());
    site.plan_init("limit memory");
    let pool = site.pool(1).await;
    let fatal = Order::Carry("x".repeat(2 * SCARCE_MEMORY));
    let mut answers = pool.map((0..2000).map(Order::Square).chain([fatal])).await;
    assert!(matches!(answers.pop(), Some(Err(JobError::Killed(_)))));
    assert_eq!(answers.iter().filter(|answer| answer.is_err()).count(), 0);
}

async fn random_kills_during_a_large_map_lose_no_item_and_repeat_none() {
    const ITEMS: u64 = 100_000;
    let (site, _reports) = (Site::new().await, exceptions());
    let pool = site.pool(3).await;
    let mut map = pool.map((0..ITEMS).map(Order::Record));
    let (mut roll, mut killed) = (dice(1), HashSet::new());
    let answers = loop {
        if let Some(answers) = poll_immediate(&mut map).await {
            break answers;
        }
        let mut alive = site.pids("working");
        alive.retain(|pid| !killed.contains(pid));
        if !alive.is_empty() && killed.len() < 50 {
            let victim = alive[roll(alive.len() as u64) as usize];
            send_signal(victim, libc::SIGKILL);
            killed.insert(victim);
        }
        sleep(Duration::from_micros(roll(6000))).await;
    };

    let mut runs = vec![0; ITEMS as usize];
    site.numbers("ran").into_iter().for_each(|n| runs[n as usize] += 1);
    assert_eq!(answers.len(), runs.len());
    for (n, (answer, runs)) in (0..).zip(answers.iter().zip(runs)) {
        match answer {
            Ok(square) => assert_eq!((*square, runs), (n * n, 1), "item {n}"),
            Err(error) => assert!(*error == JobError::Killed(Signal::KILL) && runs <= 1),
        }
    }
    let failed = answers.iter().filter(|answer| answer.is_err()).count();
    assert!(failed <= killed.len() && !killed.is_empty(), "{failed} of {}", killed.len());
}

async fn any_mix_of_calls_crashes_and_limits_gives_each_job_its_own_answer() {
    for seed in 0..12 {
        let (site, mut roll) = (Site::new().await, dice(seed));
        let builder = site.builder(1 + roll(3) as usize);
        let pool = builder.max_tasks_per_child(20 + roll(400) as usize).start().await.unwrap();
        let (mut calls, mut recorded) = (Vec::new(), 0);
        for _ in 0..20 {
            let longest = [2, 10, 200][roll(3) as usize];
            let (orders, expected): (Vec<_>, Vec<_>) = (0..roll(longest))
                .map(|_| match roll(150) {
                    0 => (Order::Exit(9), Err(JobError::Exited(9))),
                    1 => (Order::Panic, Err(JobError::Panicked("as ordered".into()))),
                    _ => {
                        recorded += 1;
                        (Order::Record(recorded), Ok(recorded * recorded))
                    }
                })
                .unzip();
            calls.push((pool.map(orders), expected));
            sleep(Duration::from_micros(roll(2) * 300)).await;
        }
        pool.join().await;
        for (answers, expected) in calls {
            assert_eq!(answers.await, expected, "seed {seed}");
        }
        let mut ran = site.numbers("ran");
        ran.sort_unstable();
        assert_eq!(ran, (1..=recorded).collect::<Vec<_>>(), "seed {seed}");
    }
}

trials! {
    on_every_path: [
        a_panic_exit_or_signal_costs_only_its_own_job,
        state_that_a_panic_may_have_spoiled_is_not_used_again,
        a_busy_worker_that_is_killed_fails_its_job_with_the_signal_and_is_replaced,
        an_idle_worker_that_is_killed_costs_no_job,
        a_timeout_costs_only_the_job_that_overran,
        a_crash_ends_the_programs_that_the_job_started,
        start_gives_the_initializers_failure_and_spawns_no_more,
        an_initializer_that_hangs_times_out,
        bad_settings_and_a_missing_entry_fail_before_any_spawn,
        a_replacement_that_fails_to_start_is_tried_again,
        join_does_not_wait_for_a_replacement_that_no_job_needs,
    ]
    once: [
        later_initializer_failures_back_off_and_then_fail_the_pool,
        a_job_sent_to_a_frozen_worker_runs_on_the_next,
        an_input_that_no_worker_survives_receiving_fails_only_its_job,
        an_input_that_no_worker_survives_receiving_spares_the_jobs_batched_ahead_of_it,
        random_kills_during_a_large_map_lose_no_item_and_repeat_none,
        any_mix_of_calls_crashes_and_limits_gives_each_job_its_own_answer,
    ]
}
