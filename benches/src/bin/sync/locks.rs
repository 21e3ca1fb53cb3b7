//! Tasks that contend for a lock or for permits, and tasks in a group.

use std::sync::Arc;

use harness::{Suite, grouped, time_each_async};
use runtime::TaskGroup;
use runtime::sync::{Lock, Semaphore};
use tokio::task::JoinSet;

use crate::{Cores, beside_tokio, sum_below};

/// Turns in a batch, shared among its tasks. Each task yields once while it has its turn.
const TURNS: usize = 10_000;

pub fn run(suite: &mut Suite) {
    for tasks in [2, 1000] {
        let name = format!("lock held over a yield, {} tasks", grouped(tasks));
        let workload = (&*name, "a turn", Cores::One);
        beside_tokio(
            suite,
            workload,
            async || selio_lock(tasks).await,
            async || tokio_lock(tasks).await,
        );
    }
    for (permits, tasks) in [(2, 4), (100, 1000)] {
        let name = format!("semaphore of {permits}, {} tasks", grouped(tasks));
        beside_tokio(
            suite,
            (&name, "a turn", Cores::One),
            async || selio_semaphore(permits, tasks).await,
            async || tokio_semaphore(permits, tasks).await,
        );
    }
    for tasks in [10, 10_000] {
        let name = format!("task group of {}", grouped(tasks));
        let workload = (&*name, "a task", Cores::One);
        beside_tokio(
            suite,
            workload,
            async || selio_group(tasks).await,
            async || tokio_group(tasks).await,
        );
    }
}

async fn selio_lock(tasks: usize) -> f64 {
    time_each_async(TURNS, async || {
        let (lock, mut group) = (Lock::new(0), TaskGroup::<(), String>::new());
        for lock in std::iter::repeat_n(lock.clone(), tasks) {
            group.spawn(async move {
                for _ in 0..TURNS / tasks {
                    let mut count = lock.lock().await;
                    requeue().await;
                    *count += 1;
                }
                Ok(())
            });
        }
        group.join().await.unwrap();
        assert_eq!(*lock.lock().await, TURNS);
    })
    .await
}

/// The same yield on both runtimes: tokio's `yield_now` polls for I/O, which would swamp the lock.
pub async fn requeue() {
    let mut is_back = false;
    std::future::poll_fn(|cx| {
        if std::mem::replace(&mut is_back, true) {
            return std::task::Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        std::task::Poll::Pending
    })
    .await;
}

async fn tokio_lock(tasks: usize) -> f64 {
    time_each_async(TURNS, async || {
        let (lock, mut set) = (Arc::new(tokio::sync::Mutex::new(0)), JoinSet::new());
        for lock in std::iter::repeat_n(lock.clone(), tasks) {
            set.spawn(async move {
                for _ in 0..TURNS / tasks {
                    let mut count = lock.lock().await;
                    requeue().await;
                    *count += 1;
                }
            });
        }
        set.join_all().await;
        assert_eq!(*lock.lock().await, TURNS);
    })
    .await
}

async fn selio_semaphore(permits: usize, tasks: usize) -> f64 {
    time_each_async(TURNS, async || {
        let (semaphore, mut group) = (Semaphore::new(permits), TaskGroup::<(), String>::new());
        for semaphore in std::iter::repeat_n(semaphore.clone(), tasks) {
            group.spawn(async move {
                for _ in 0..TURNS / tasks {
                    let _permit = semaphore.acquire().await;
                    requeue().await;
                }
                Ok(())
            });
        }
        assert_eq!(group.join().await.unwrap().len(), tasks);
        assert_eq!(semaphore.available_permits(), permits);
    })
    .await
}

async fn tokio_semaphore(permits: usize, tasks: usize) -> f64 {
    time_each_async(TURNS, async || {
        let (semaphore, mut set) = (Arc::new(tokio::sync::Semaphore::new(permits)), JoinSet::new());
        for semaphore in std::iter::repeat_n(semaphore.clone(), tasks) {
            set.spawn(async move {
                for _ in 0..TURNS / tasks {
                    let _permit = semaphore.acquire().await.unwrap();
                    requeue().await;
                }
            });
        }
        assert_eq!(set.join_all().await.len(), tasks);
        assert_eq!(semaphore.available_permits(), permits);
    })
    .await
}

async fn selio_group(tasks: usize) -> f64 {
    time_each_async(tasks, async || {
        let mut group = TaskGroup::<usize, String>::new();
        for n in 0..tasks {
            group.spawn(async move { Ok(n) });
        }
        assert_eq!(group.join().await.unwrap().iter().sum::<usize>(), sum_below(tasks));
    })
    .await
}

async fn tokio_group(tasks: usize) -> f64 {
    time_each_async(tasks, async || {
        let mut set = JoinSet::new();
        for n in 0..tasks {
            set.spawn(async move { n });
        }
        assert_eq!(set.join_all().await.iter().sum::<usize>(), sum_below(tasks));
    })
    .await
}
