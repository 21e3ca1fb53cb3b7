//! `TaskGroup`.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::rc::Rc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use runtime::time::{now, sleep, timeout};
use runtime::{TaskGroup, yield_now};

use crate::support::{exceptions, in_virtual_time, on_every_backend};

type Outcome = Result<u64, &'static str>;

async fn after(seconds: u64, outcome: Outcome) -> Outcome {
    sleep(Duration::from_secs(seconds)).await;
    outcome
}

/// Never ends, and holds a share of `alive` until it is cancelled.
fn endless(alive: &Rc<()>) -> impl Future<Output = Outcome> + use<> {
    let alive = alive.clone();
    pending().inspect(move |_| drop(alive))
}

fn group_of(members: [(u64, Outcome); 3]) -> TaskGroup<u64, &'static str> {
    let mut group = TaskGroup::new();
    members.into_iter().for_each(|(seconds, outcome)| group.spawn(after(seconds, outcome)));
    group
}

#[test]
fn results_come_as_they_finish_and_join_gives_them_in_spawn_order() {
    in_virtual_time(async || {
        let members = [(3, Ok(3)), (1, Ok(1)), (2, Ok(2))];
        assert_eq!(group_of(members).collect::<Vec<_>>().await, [Ok(1), Ok(2), Ok(3)]);
        assert_eq!(group_of(members).join().await, Ok(vec![3, 1, 2]));
        assert_eq!(TaskGroup::<u8, String>::new().join().await, Ok(vec![]));
    });
}

#[test]
fn the_first_error_cancels_the_rest_while_nobody_awaits_the_group() {
    in_virtual_time(async || {
        let alive = Rc::new(());
        let mut group = group_of([(1, Ok(1)), (2, Err("first")), (2, Err("second"))]);
        group.spawn(endless(&alive));
        sleep(Duration::from_secs(3)).await;
        assert_eq!(Rc::strong_count(&alive), 1);

        group.spawn(endless(&alive));
        assert_eq!((Rc::strong_count(&alive), group.len()), (1, 2));
        assert_eq!(group.next().await, Some(Ok(1)));
        assert_eq!(group.next().await, Some(Err("first")));
        assert_eq!(group.next().await, None);

        group.spawn(after(1, Ok(4)));
        assert_eq!(group.join().await, Ok(vec![4]));
    });
}

#[test]
fn a_panic_cancels_the_rest_and_resumes_in_the_awaiter() {
    on_every_backend(async || {
        let (mut group, alive) = (TaskGroup::new(), Rc::new(()));
        group.spawn(endless(&alive));
        group.spawn(async { panic!("a member") });
        let payload = AssertUnwindSafe(group.next()).catch_unwind().await.unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&"a member"));
        assert!(Rc::strong_count(&alive) == 1 && group.is_empty());
    });
}

#[test]
fn a_failure_that_nobody_takes_is_reported() {
    in_virtual_time(async || {
        let reports = exceptions();
        let failing = group_of([(1, Ok(1)), (2, Err("untaken error")), (3, Ok(3))]);
        let mut panicking = TaskGroup::<(), String>::new();
        panicking.spawn(async { panic!("untaken panic") });
        sleep(Duration::from_secs(5)).await;
        drop((failing, panicking));
        yield_now().await;
        let reports = reports.take();
        assert_eq!(reports.len(), 2, "{reports:?}");
        assert!(reports[0].contains("untaken error") && reports[1].contains("untaken panic"));
        assert!(reports[1].contains(file!()), "{reports:?}");
    });
}

#[test]
fn nothing_outlives_the_group() {
    in_virtual_time(async || {
        let (mut outer, mut inner, alive) = (TaskGroup::new(), TaskGroup::new(), Rc::new(()));
        inner.spawn(endless(&alive));
        outer.spawn(inner.join());
        assert!(timeout(Duration::from_secs(1), outer.join()).await.is_err());
        assert_eq!(Rc::strong_count(&alive), 1);
    });
}

#[test]
fn a_member_may_drop_its_own_group() {
    on_every_backend(async || {
        let (slot, alive) = (Rc::new(RefCell::new(None)), Rc::new(()));
        let (mut group, own) = (TaskGroup::new(), slot.clone());
        group.spawn(endless(&alive));
        group.spawn(async move {
            drop(own.take());
            Ok(1)
        });
        slot.replace(Some(group));
        while Rc::strong_count(&slot) > 1 {
            yield_now().await;
        }
        assert_eq!(Rc::strong_count(&alive), 1);
    });
}

#[test]
fn a_cancelled_next_loses_no_result() {
    in_virtual_time(async || {
        let mut group = group_of([(2, Ok(1)), (4, Ok(2)), (6, Ok(3))]);
        let mut results = Vec::new();
        while !group.is_empty() {
            results.extend(timeout(Duration::from_secs(1), group.next()).await.ok().flatten());
        }
        assert_eq!(results, [Ok(1), Ok(2), Ok(3)]);
    });
}

#[test]
fn a_limit_bounds_how_many_run_and_keeps_their_order() {
    in_virtual_time(async || {
        let (start, started) = (now(), Rc::new(Cell::new(0)));
        let fetch = |page| {
            let started = started.clone();
            async move {
                assert_eq!(started.replace(page + 1), page);
                after(1, Ok(page)).await
            }
        };
        // ANCHOR: limit
        let mut group = TaskGroup::with_limit(8);
        for page in 0..80 {
            group.spawn(fetch(page));
        }
        let pages = group.join().await;
        // ANCHOR_END: limit
        assert_eq!(pages, Ok((0..80).collect()));
        assert_eq!((now() - start).as_secs(), 10);
    });
}

#[test]
fn tasks_that_wait_behind_a_failure_never_start() {
    on_every_backend(async || {
        let (mut group, started) = (TaskGroup::with_limit(1), Rc::new(Cell::new(false)));
        group.spawn(yield_now().map(|()| Err("first")));
        let flag = started.clone();
        group.spawn(async move { Ok(flag.replace(true)) });
        assert_eq!(group.join().await, Err("first"));
        assert!(!started.get());
    });
}

#[test]
fn a_large_future_does_not_overflow_the_stack() {
    on_every_backend(async || {
        let mut group = TaskGroup::with_limit(1);
        group.spawn(async {
            let large = [1u8; 200_000];
            yield_now().await;
            Outcome::Ok(large.iter().copied().map(u64::from).sum())
        });
        assert_eq!(group.join().await, Ok(vec![200_000]));
    });
}

#[test]
fn a_group_whose_loop_has_ended_panics_and_does_not_hang() {
    let mut group = TaskGroup::new();
    runtime::block_on(async { group.spawn(endless(&Rc::new(()))) });
    let message = crate::panic_message(|| runtime::block_on(group.join()));
    assert!(message.contains("cancelled when its loop ended"), "{message}");
}

#[test]
fn an_error_is_found_behind_many_finished_tasks() {
    on_every_backend(async || {
        let mut group = TaskGroup::new();
        for n in 0..20_000 {
            group.spawn(async move { if n == 15_000 { Err("late") } else { Ok(n) } });
        }
        let results = group.collect::<Vec<_>>().await;
        assert_eq!((results.len(), results.last()), (15_001, Some(&Err("late"))));
    });
}

#[test]
fn a_failure_is_still_held_when_the_budget_runs_out_just_before_it() {
    in_virtual_time(async || {
        let (reports, mut refused) = (exceptions(), 0);
        for spent in 0..300 {
            let mut group = TaskGroup::<(), _>::new();
            group.spawn(async { Err("broken") });
            sleep(Duration::from_secs(1)).await;
            for _ in 0..spent {
                std::future::poll_fn(runtime::poll_budget).await;
            }
            refused += usize::from(group.next().now_or_never().is_none());
        }
        assert!(refused > 0);
        assert_eq!(reports.take().len(), refused);
    });
}
