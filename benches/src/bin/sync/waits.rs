//! Tasks that are all let go at once, round after round. tokio's nearest to an event is `Notify`,
//! and to a condition `watch`, which has no lock to take.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use futures::FutureExt;
use harness::{Suite, grouped, time_each_async};
use runtime::sync::{Barrier, Condition, Event, Lock};
use tokio::sync::{Notify, watch};

use crate::locks::requeue;
use crate::{Cores, beside_tokio};

/// Waits in a batch, shared among its tasks.
const WAITS: usize = 10_000;

pub fn run(suite: &mut Suite) {
    for tasks in [2, 1000] {
        let name = |kind| format!("{kind}, {} waiting tasks", grouped(tasks));
        beside_tokio(
            suite,
            (&name("event"), "a wait", Cores::One),
            async || time_each_async(WAITS, async || selio_event(tasks).await).await,
            async || time_each_async(WAITS, async || tokio_event(tasks).await).await,
        );
        beside_tokio(
            suite,
            (&name("condition"), "a wait", Cores::One),
            async || time_each_async(WAITS, async || selio_condition(tasks).await).await,
            async || time_each_async(WAITS, async || tokio_condition(tasks).await).await,
        );
        beside_tokio(
            suite,
            (&name("barrier"), "a wait", Cores::One),
            async || time_each_async(WAITS, async || selio_barrier(tasks).await).await,
            async || time_each_async(WAITS, async || tokio_barrier(tasks).await).await,
        );
    }
}

fn tokio_spawn<T: Send + 'static>(
    task: impl Future<Output = T> + Send + 'static,
) -> impl Future<Output = T> {
    tokio::spawn(task).map(|joined| joined.expect("no task panics"))
}

/// Starts `tasks` tasks at once. The future gives the sum of their results.
fn start<F: Future<Output = usize>>(
    tasks: usize,
    spawn: impl FnMut() -> F,
) -> impl Future<Output = usize> {
    let tasks: Vec<F> = std::iter::repeat_with(spawn).take(tasks).collect();
    async {
        let mut sum = 0;
        for task in tasks {
            sum += task.await;
        }
        sum
    }
}

async fn selio_event(tasks: usize) {
    let (event, now) = (Event::new(), Arc::new(AtomicUsize::new(0)));
    let on_time = start(tasks, || {
        let (event, now) = (event.clone(), now.clone());
        runtime::spawn(async move {
            for round in 1..=WAITS / tasks {
                event.wait().await;
                assert_eq!(now.load(Relaxed), round);
            }
            now.load(Relaxed)
        })
    });
    let (event, now) = (event.clone(), now.clone());
    runtime::spawn(async move {
        for round in 1..=WAITS / tasks {
            now.store(round, Relaxed);
            event.set();
            event.clear();
            requeue().await;
        }
    })
    .await;
    assert_eq!(on_time.await, WAITS);
}

async fn tokio_event(tasks: usize) {
    let (event, now) = (Arc::new(Notify::new()), Arc::new(AtomicUsize::new(0)));
    let on_time = start(tasks, || {
        let (event, now) = (event.clone(), now.clone());
        tokio_spawn(async move {
            for round in 1..=WAITS / tasks {
                event.notified().await;
                assert_eq!(now.load(Relaxed), round);
            }
            now.load(Relaxed)
        })
    });
    let (event, now) = (event.clone(), now.clone());
    tokio_spawn(async move {
        for round in 1..=WAITS / tasks {
            now.store(round, Relaxed);
            event.notify_waiters();
            requeue().await;
        }
    })
    .await;
    assert_eq!(on_time.await, WAITS);
}

async fn selio_condition(tasks: usize) {
    let (changed, lock) = (Condition::new(), Lock::new(0));
    let on_time = start(tasks, || {
        let (changed, lock) = (changed.clone(), lock.clone());
        runtime::spawn(async move {
            let mut now = lock.lock().await;
            for round in 1..=WAITS / tasks {
                now = changed.wait_for(now, |now| *now >= round).await;
                assert_eq!(*now, round);
            }
            *now
        })
    });
    let (changed, lock) = (changed.clone(), lock.clone());
    runtime::spawn(async move {
        for round in 1..=WAITS / tasks {
            *lock.lock().await = round;
            changed.notify_all();
            requeue().await;
        }
    })
    .await;
    assert_eq!(on_time.await, WAITS);
}

async fn tokio_condition(tasks: usize) {
    let (sender, receiver) = watch::channel(0);
    let on_time = start(tasks, || {
        let mut receiver = receiver.clone();
        tokio_spawn(async move {
            for round in 1..=WAITS / tasks {
                assert_eq!(*receiver.wait_for(|now| *now >= round).await.unwrap(), round);
            }
            *receiver.borrow()
        })
    });
    tokio_spawn(async move {
        for round in 1..=WAITS / tasks {
            sender.send_replace(round);
            requeue().await;
        }
    })
    .await;
    assert_eq!(on_time.await, WAITS);
}

async fn selio_barrier(tasks: usize) {
    let barrier = Barrier::new(tasks);
    let leaders = start(tasks, || {
        let barrier = barrier.clone();
        runtime::spawn(async move {
            let mut led = 0;
            for _ in 0..WAITS / tasks {
                led += usize::from(barrier.wait().await);
            }
            led
        })
    });
    assert_eq!(leaders.await, WAITS / tasks);
}

async fn tokio_barrier(tasks: usize) {
    let barrier = Arc::new(tokio::sync::Barrier::new(tasks));
    let leaders = start(tasks, || {
        let barrier = barrier.clone();
        tokio_spawn(async move {
            let mut led = 0;
            for _ in 0..WAITS / tasks {
                led += usize::from(barrier.wait().await.is_leader());
            }
            led
        })
    });
    assert_eq!(leaders.await, WAITS / tasks);
}
