//! `Lock`, `Semaphore`, `Event`, `Condition` and `Barrier`.

use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use futures::FutureExt;
use futures::future::join_all;
use runtime::sync::{Barrier, Condition, Event, Lock, Semaphore};
use runtime::{spawn, yield_now};
use tokio_test::task::spawn as probe;
use tokio_test::{assert_pending, assert_ready, assert_ready_eq};

use crate::support::{heap, on_every_backend};

#[test]
fn tasks_hold_a_lock_one_at_a_time_and_in_turn() {
    on_every_backend(async || {
        let log = Lock::new(Vec::new());
        let tasks = (0..3).map(|id| {
            let log = log.clone();
            spawn(async move {
                for _ in 0..2 {
                    let mut log = log.lock().await;
                    log.push(id);
                    yield_now().await;
                    log.push(id);
                }
            })
        });
        join_all(tasks).await;
        assert_eq!(*log.lock().await, [0, 0, 1, 1, 2, 2, 0, 0, 1, 1, 2, 2]);
    });
}

#[test]
fn a_lock_handed_to_a_cancelled_waiter_goes_to_the_next() {
    let lock = Lock::new(7);
    let guard = lock.try_lock().unwrap();
    let (mut first, mut second) = (probe(lock.lock()), probe(lock.lock()));
    assert_pending!(first.poll());
    assert_pending!(second.poll());
    drop(guard);
    assert!(lock.is_locked() && lock.try_lock().is_none() && !second.is_woken());
    drop(first);
    assert!(second.is_woken());
    assert_eq!(*assert_ready!(second.poll()), 7);
    assert!(!lock.is_locked());
}

#[test]
fn a_panic_releases_the_lock() {
    let lock = Lock::new(());
    crate::panic_message(|| {
        let _guard = lock.try_lock();
        panic!("while locked")
    });
    assert!(lock.try_lock().is_some());
}

#[test]
fn permits_can_be_added_and_used_up() {
    let semaphore = Semaphore::new(0);
    let mut waiter = probe(semaphore.acquire());
    assert_pending!(waiter.poll());
    semaphore.add_permits(3);
    assert_eq!(semaphore.available_permits(), 2);
    assert_ready!(waiter.poll()).forget();
    drop(semaphore.try_acquire().unwrap());
    assert_eq!(semaphore.available_permits(), 2);
}

#[test]
fn an_event_wakes_all_its_waiters_even_if_it_is_cleared_at_once() {
    let event = Event::new();
    let mut waiters = [probe(event.wait()), probe(event.wait())];
    waiters.iter_mut().for_each(|waiter| assert_pending!(waiter.poll()));
    event.set();
    assert!(event.is_set());
    assert_ready!(probe(event.wait()).poll());
    event.clear();
    assert_pending!(probe(event.wait()).poll());
    for waiter in &mut waiters {
        assert!(waiter.is_woken());
        assert_ready!(waiter.poll());
    }
}

#[test]
fn a_waiter_that_moves_to_another_task_wakes_that_task() {
    let event = Event::new();
    let moved = [event.wait(), event.wait()].map(|mut wait| {
        assert_pending!(probe(&mut wait).poll());
        let mut moved = probe(wait);
        assert_pending!(moved.poll());
        moved
    });
    event.set();
    assert!(moved.iter().all(|moved| moved.is_woken()));
}

#[test]
fn a_waker_may_use_the_primitive_that_wakes_it() {
    thread_local!(static EVENT: Event = Event::new());
    struct Reenter;
    impl Wake for Reenter {
        fn wake(self: Arc<Self>) {
            EVENT.with(Event::set);
        }
    }
    impl Drop for Reenter {
        fn drop(&mut self) {
            EVENT.with(Event::set);
        }
    }
    let mut waits = [EVENT.with(Event::wait), EVENT.with(Event::wait), EVENT.with(Event::wait)];
    for wait in &mut waits {
        let waker = Waker::from(Arc::new(Reenter));
        assert_pending!(wait.poll_unpin(&mut Context::from_waker(&waker)));
    }
    let [first, rest @ ..] = waits;
    drop(first);
    EVENT.with(Event::clear);
    assert!(rest.into_iter().all(|wait| wait.now_or_never().is_some()));
}

#[test]
fn cancelled_waiters_leave_nothing_behind() {
    let event = Event::new();
    let mut first = probe(event.wait());
    assert_pending!(first.poll());
    let before = heap::bytes_in_use();
    for _ in 0..20_000 {
        assert!(event.wait().now_or_never().is_none());
    }
    assert!(heap::bytes_in_use() < before + (16 << 10));
}

#[test]
fn waiters_keep_their_order_and_their_wakers_when_most_of_them_leave() {
    let semaphore = Semaphore::new(0);
    let mut waits: Vec<_> = (0..100).map(|n| (n, Box::pin(semaphore.acquire()))).collect();
    waits.iter_mut().for_each(|(_, wait)| assert_pending!(probe(wait).poll()));
    waits.retain(|(n, _)| n % 7 == 3);
    let mut moved: Vec<_> = waits.into_iter().map(|(_, wait)| probe(wait)).collect();
    moved.iter_mut().for_each(|wait| assert_pending!(wait.poll()));
    for served in 1..=moved.len() {
        semaphore.add_permits(1);
        assert!(moved.iter().enumerate().all(|(n, wait)| wait.is_woken() == (n < served)));
    }
}

#[test]
fn a_condition_waits_until_its_predicate_holds() {
    on_every_backend(async || {
        // ANCHOR: condition
        let (stock, restocked) = (Lock::new(0), Condition::new());
        let buyer = async {
            let mut stock = restocked.wait_for(stock.lock().await, |stock| *stock >= 3).await;
            *stock -= 3;
        };
        let supplier = async {
            for _ in 0..5 {
                *stock.lock().await += 1;
                restocked.notify_all();
                yield_now().await;
            }
        };
        futures::join!(buyer, supplier);
        // ANCHOR_END: condition
        assert_eq!(*stock.lock().await, 2);
    });
}

#[test]
fn a_notification_handed_to_a_cancelled_waiter_goes_to_the_next() {
    for cancel_while_locking in [false, true] {
        let (lock, condition) = (Lock::new(()), Condition::new());
        let mut first = probe(condition.wait(lock.try_lock().unwrap()));
        assert_pending!(first.poll());
        let mut second = probe(condition.wait(lock.try_lock().unwrap()));
        assert_pending!(second.poll());

        let guard = lock.try_lock().unwrap();
        condition.notify_one();
        if cancel_while_locking {
            assert_pending!(first.poll());
        }
        assert!(!second.is_woken());
        drop(first);
        assert!(second.is_woken());
        drop(guard);
        drop(assert_ready!(second.poll()));
    }
}

#[test]
fn a_barrier_opens_round_after_round_with_one_leader() {
    on_every_backend(async || {
        let (barrier, log) = (Barrier::new(3), Lock::new(Vec::new()));
        let party = async || {
            let mut led = 0;
            for round in 0..200 {
                log.lock().await.push(round);
                led += usize::from(barrier.wait().await);
            }
            led
        };
        assert_eq!(join_all([party(), party(), party()]).await.iter().sum::<usize>(), 200);
        assert!(log.lock().await.is_sorted());
    });
}

#[test]
fn a_cancelled_party_does_not_count_at_a_barrier() {
    let barrier = Barrier::new(2);
    assert_pending!(probe(barrier.wait()).poll());
    assert_eq!((barrier.waiting(), barrier.parties()), (0, 2));
    let mut first = probe(barrier.wait());
    assert_pending!(first.poll());
    assert_ready_eq!(probe(barrier.wait()).poll(), true);
    assert_ready_eq!(first.poll(), false);
}
