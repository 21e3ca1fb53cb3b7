//! Work handed to other threads, and messages that come from one.

use std::thread;

use harness::{Suite, grouped, time_each_async};

use crate::{Cores, beside_tokio, sum_below};

const MESSAGES: usize = 5000;

pub fn run(suite: &mut Suite) {
    for calls in [1, 1000] {
        let name = format!("spawn_blocking, {} at a time", grouped(calls));
        beside_tokio(
            suite,
            (&name, "a call", Cores::All),
            async || blocking_calls(calls, |n| runtime::spawn_blocking(move || n), |n| n).await,
            async || {
                let spawn = |n| tokio::task::spawn_blocking(move || n);
                blocking_calls(calls, spawn, Result::unwrap).await
            },
        );
    }
    for capacity in [1, 1024] {
        let name = format!("feed from a thread, channel of {}", grouped(capacity));
        let workload = (&*name, "a message", Cores::All);
        beside_tokio(
            suite,
            workload,
            async || selio_feed(capacity).await,
            async || tokio_feed(capacity).await,
        );
    }
}

async fn blocking_calls<F: Future>(
    calls: usize,
    spawn: impl Fn(usize) -> F,
    value: impl Fn(F::Output) -> usize,
) -> f64 {
    time_each_async(calls, async || {
        let tasks: Vec<_> = (0..calls).map(&spawn).collect();
        for (n, task) in tasks.into_iter().enumerate() {
            assert_eq!(value(task.await), n);
        }
    })
    .await
}

async fn selio_feed(capacity: usize) -> f64 {
    time_each_async(MESSAGES, async || {
        let (sender, mut receiver) = runtime::sync::thread_channel(capacity);
        thread::spawn(move || (0..MESSAGES).try_for_each(|n| sender.send(n)));
        let mut sum = 0;
        while let Some(n) = receiver.recv().await {
            sum += n;
        }
        assert_eq!(sum, sum_below(MESSAGES));
    })
    .await
}

async fn tokio_feed(capacity: usize) -> f64 {
    time_each_async(MESSAGES, async || {
        let (sender, mut receiver) = tokio::sync::mpsc::channel(capacity);
        thread::spawn(move || (0..MESSAGES).try_for_each(|n| sender.blocking_send(n)));
        let mut sum = 0;
        while let Some(n) = receiver.recv().await {
            sum += n;
        }
        assert_eq!(sum, sum_below(MESSAGES));
    })
    .await
}
