//! Work handed to other threads, and work and messages that come from one.

use std::thread;

use futures::channel::oneshot;
use harness::{Suite, grouped, time_each_async};
use runtime::EventLoop;
use tokio::runtime::Handle;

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
    for calls in [1, 1000] {
        remote_callbacks(suite, calls);
        remote_tasks(suite, calls);
    }
}

fn remote_callbacks(suite: &mut Suite, calls: usize) {
    let name = format!("call_soon from a thread, {} at a time", grouped(calls));
    let selio = async || {
        let remote = EventLoop::current().remote();
        calls_from_thread(calls, move |n| {
            let (reply, answer) = oneshot::channel();
            remote.call_soon(move || reply.send(n).unwrap()).unwrap();
            answer
        })
        .await
    };
    let tokio = async || {
        let handle = Handle::current();
        calls_from_thread(calls, move |n| {
            let (reply, answer) = oneshot::channel();
            handle.spawn(async move { reply.send(n).unwrap() });
            answer
        })
        .await
    };
    beside_tokio(suite, (&name, "a call", Cores::All), selio, tokio);
}

fn remote_tasks(suite: &mut Suite, calls: usize) {
    let name = format!("spawn from a thread, {} at a time", grouped(calls));
    let selio = async || {
        let remote = EventLoop::current().remote();
        calls_from_thread(calls, move |n| remote.spawn(move || async move { n })).await
    };
    let tokio = async || {
        let handle = Handle::current();
        calls_from_thread(calls, move |n| handle.spawn(async move { n })).await
    };
    beside_tokio(suite, (&name, "a task", Cores::All), selio, tokio);
}

/// Keeps the loop running while another thread makes the calls and waits for their answers.
async fn calls_from_thread<F: Future<Output = Result<usize, E>>, E: std::fmt::Debug>(
    calls: usize,
    call: impl Fn(usize) -> F + Send + 'static,
) -> f64 {
    let (reply, figure) = oneshot::channel();
    thread::spawn(move || {
        reply.send(futures::executor::block_on(blocking_calls(calls, call, Result::unwrap)))
    });
    figure.await.expect("the thread does not panic")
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
