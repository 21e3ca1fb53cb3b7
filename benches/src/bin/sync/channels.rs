//! Messages between the tasks of one thread.

use harness::{Suite, Unit, grouped, on_tokio, time_each_async};

use crate::{Cores, beside_tokio, sum_below};

const BATCH: usize = 10_000;

pub fn run(suite: &mut Suite) {
    suite
        .workload("channel round trip between two tasks", Unit::time("a round trip"))
        .contender("selio", || Ok(runtime::block_on(selio_round_trips())))
        .contender("tokio", || on_tokio(tokio_round_trips())?.map_err(Into::into))
        .contender("smol", || Ok(smol_round_trips()))
        .target_best(2.0)
        .headline(true)
        .pinned()
        .run();

    for senders in [1, 1000] {
        let name = format!("channel of 64, senders: {}", grouped(senders));
        let workload = (&*name, "a message", Cores::One);
        beside_tokio(
            suite,
            workload,
            async || selio_fan_in(senders).await,
            async || tokio_fan_in(senders).await,
        );
    }
    for subscribers in [1, 1000] {
        let name = format!("broadcast, subscribers: {}", grouped(subscribers));
        beside_tokio(
            suite,
            (&name, "a delivery", Cores::One),
            async || selio_broadcast(subscribers).await,
            async || tokio_broadcast(subscribers).await,
        );
    }
}

async fn selio_round_trips() -> f64 {
    let ((ping, pinged), (pong, ponged)) = (runtime::sync::channel(1), runtime::sync::channel(1));
    let _echo = runtime::spawn(async move {
        while let Some(n) = pinged.recv().await {
            pong.send(n + 1).await.unwrap();
        }
    });
    runtime::spawn(time_each_async(BATCH, async move || {
        for n in 0..BATCH {
            ping.send(n).await.unwrap();
            assert_eq!(ponged.recv().await, Some(n + 1));
        }
    }))
    .await
}

async fn tokio_round_trips() -> Result<f64, tokio::task::JoinError> {
    use tokio::sync::mpsc::channel;
    let ((ping, mut pinged), (pong, mut ponged)) = (channel(1), channel(1));
    tokio::spawn(async move {
        while let Some(n) = pinged.recv().await {
            pong.send(n + 1).await.unwrap();
        }
    });
    tokio::spawn(time_each_async(BATCH, async move || {
        for n in 0..BATCH {
            ping.send(n).await.unwrap();
            assert_eq!(ponged.recv().await, Some(n + 1));
        }
    }))
    .await
}

fn smol_round_trips() -> f64 {
    let executor = smol::LocalExecutor::new();
    let ((ping, pinged), (pong, ponged)) = (smol::channel::bounded(1), smol::channel::bounded(1));
    let _echo = executor.spawn(async move {
        while let Ok(n) = pinged.recv().await {
            pong.send(n + 1).await.unwrap();
        }
    });
    smol::block_on(executor.run(executor.spawn(time_each_async(BATCH, async move || {
        for n in 0..BATCH {
            ping.send(n).await.unwrap();
            assert_eq!(ponged.recv().await, Ok(n + 1));
        }
    }))))
}

async fn selio_fan_in(senders: usize) -> f64 {
    runtime::spawn(time_each_async(BATCH, async move || {
        let (sender, receiver) = runtime::sync::channel(64);
        for (first, sender) in std::iter::repeat_n(sender, senders).enumerate() {
            let task = runtime::spawn(async move {
                for n in (first..BATCH).step_by(senders) {
                    sender.send(n).await.unwrap();
                }
            });
            task.detach();
        }
        let mut sum = 0;
        while let Some(n) = receiver.recv().await {
            sum += n;
        }
        assert_eq!(sum, sum_below(BATCH));
    }))
    .await
}

async fn tokio_fan_in(senders: usize) -> f64 {
    let task = tokio::spawn(time_each_async(BATCH, async move || {
        let (sender, mut receiver) = tokio::sync::mpsc::channel(64);
        for (first, sender) in std::iter::repeat_n(sender, senders).enumerate() {
            tokio::spawn(async move {
                for n in (first..BATCH).step_by(senders) {
                    sender.send(n).await.unwrap();
                }
            });
        }
        let mut sum = 0;
        while let Some(n) = receiver.recv().await {
            sum += n;
        }
        assert_eq!(sum, sum_below(BATCH));
    }));
    task.await.unwrap()
}

/// Messages in one broadcast. The buffer holds them all, because tokio's sender cannot wait.
const BURST: usize = 256;

async fn selio_broadcast(subscribers: usize) -> f64 {
    time_each_async(BURST * subscribers, async || {
        let news = runtime::sync::broadcast(BURST);
        let read = |mut subscriber: runtime::sync::Subscriber<usize>| async move {
            let mut sum = 0;
            while let Some(Ok(n)) = subscriber.recv().await {
                sum += n;
            }
            sum
        };
        let tasks: Vec<_> =
            (0..subscribers).map(|_| runtime::spawn(read(news.subscribe()))).collect();
        for n in 0..BURST {
            news.send(n).await;
        }
        drop(news);
        for task in tasks {
            assert_eq!(task.await, sum_below(BURST));
        }
    })
    .await
}

async fn tokio_broadcast(subscribers: usize) -> f64 {
    time_each_async(BURST * subscribers, async || {
        let news = tokio::sync::broadcast::Sender::new(BURST);
        let read = |mut subscriber: tokio::sync::broadcast::Receiver<usize>| async move {
            let mut sum = 0;
            while let Ok(n) = subscriber.recv().await {
                sum += n;
            }
            sum
        };
        let tasks: Vec<_> =
            (0..subscribers).map(|_| tokio::spawn(read(news.subscribe()))).collect();
        for n in 0..BURST {
            news.send(n).unwrap();
        }
        drop(news);
        for task in tasks {
            assert_eq!(task.await.unwrap(), sum_below(BURST));
        }
    })
    .await
}
