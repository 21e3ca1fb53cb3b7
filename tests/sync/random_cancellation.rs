//! Seeded runs that start, poll and cancel waiters at random points. Only a waiter that was woken
//! is polled again, so a lost wake-up shows as a lost message or permit.

use std::task::Poll;
use std::time::Duration;

use futures::future::{LocalBoxFuture, join_all};
use futures::{FutureExt, StreamExt};
use proptest::collection::vec;
use proptest::prelude::*;
use runtime::sync::{Lagged, Semaphore, broadcast, channel};
use runtime::time::{sleep, timeout};
use runtime::{EventLoop, spawn};
use tokio_test::task::{Spawn, spawn as probe};

use crate::support::seeded;

/// Futures that wait, oldest first.
struct Waiters<'a, T> {
    waiting: Vec<Spawn<LocalBoxFuture<'a, T>>>,
    done: Vec<T>,
}

impl<'a, T> Waiters<'a, T> {
    fn new() -> Self {
        Self { waiting: Vec::new(), done: Vec::new() }
    }

    fn start(&mut self, future: impl Future<Output = T> + 'a) {
        self.waiting.push(probe(future.boxed_local()));
        self.poll(self.waiting.len() - 1);
    }

    fn poll(&mut self, index: usize) {
        if let Poll::Ready(output) = self.waiting[index].poll() {
            drop(self.waiting.remove(index));
            self.done.push(output);
        }
    }

    /// Polls the first woken waiter from `start` on. Returns whether there was one.
    fn run_one(&mut self, start: usize) -> bool {
        let len = self.waiting.len();
        let woken = (0..len).map(|i| (start + i) % len).find(|&i| self.waiting[i].is_woken());
        woken.map(|index| self.poll(index)).is_some()
    }

    fn cancel(&mut self, pick: usize) {
        if !self.waiting.is_empty() {
            drop(self.waiting.remove(pick % self.waiting.len()));
        }
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_channel_loses_no_message_and_no_room(
        capacity in 1..4usize,
        steps in vec((0..8u8, 0..16usize), 0..120),
    ) {
        let (sender, receiver) = channel(capacity);
        let (mut sends, mut receives) = (Waiters::new(), Waiters::new());
        for (n, (step, pick)) in steps.into_iter().enumerate() {
            match step {
                0 | 1 => sends.start(sender.send(n).map(move |sent| sent.ok().map(|()| n))),
                2 => receives.start(receiver.recv()),
                3 => receives.start(receiver.clone().into_future().map(|(message, _)| message)),
                4 => sends.cancel(pick),
                5 => receives.cancel(pick),
                6 => _ = sends.run_one(pick),
                _ => _ = receives.run_one(pick),
            }
            prop_assert!(receiver.len() <= capacity);
        }
        while sends.run_one(0) || receives.run_one(0) {}
        prop_assert!(sends.waiting.is_empty() || receiver.len() == capacity);
        prop_assert!(receives.waiting.is_empty() || receiver.is_empty());
        prop_assert_eq!(sender.is_full(), receiver.len() == capacity);

        sender.close();
        while sends.run_one(0) || receives.run_one(0) {}
        prop_assert!(sends.waiting.is_empty() && receives.waiting.is_empty());
        let left = std::iter::from_fn(|| receiver.try_recv().ok());
        let received: Vec<_> = receives.done.into_iter().flatten().chain(left).collect();
        prop_assert_eq!(received, sends.done.into_iter().flatten().collect::<Vec<_>>());
    }

    #[test]
    fn a_semaphore_loses_no_permit_and_lets_nobody_overtake(
        permits in 1..4usize,
        steps in vec((0..5u8, 0..16usize), 0..120),
    ) {
        let semaphore = Semaphore::new(permits);
        let mut waiters = Waiters::new();
        for (step, pick) in steps {
            match step {
                0 | 1 => waiters.start(semaphore.acquire()),
                2 => waiters.cancel(pick),
                3 => drop(waiters.done.pop()),
                _ => _ = waiters.run_one(pick),
            }
            let woken = waiters.waiting.iter().take_while(|waiter| waiter.is_woken()).count();
            prop_assert!(waiters.waiting[woken..].iter().all(|waiter| !waiter.is_woken()));
            prop_assert_eq!(waiters.done.len() + woken + semaphore.available_permits(), permits);
            prop_assert!(woken == waiters.waiting.len() || semaphore.available_permits() == 0);
        }
        drop(waiters);
        prop_assert_eq!(semaphore.available_permits(), permits);
    }

    #[test]
    fn a_broadcast_accounts_for_every_message(
        capacity in 1..9usize,
        sender_timeout in 1..2000u64,
        paces in vec((0..1500u64, 0..80u64), 1..6),
    ) {
        const COUNT: u64 = 60;
        let ms = Duration::from_millis;
        EventLoop::builder().virtual_time().build().unwrap().block_on(async {
            let news = broadcast(capacity);
            // The first subscriber is quick enough for any capacity here, and never leaves.
            let readers = [(200, COUNT)].into_iter().chain(paces).map(|(pace, leaves_at)| {
                let mut subscriber = news.subscribe();
                spawn(async move {
                    let (mut next, mut missed) = (0, 0);
                    while next < leaves_at.min(COUNT) {
                        match timeout(ms(pace + 1), subscriber.recv()).await {
                            Err(_) => continue,
                            Ok(Some(Ok(n))) => assert_eq!(n, std::mem::replace(&mut next, n + 1)),
                            Ok(Some(Err(Lagged(n)))) => (next, missed) = (next + n, missed + n),
                            Ok(None) => panic!("the end came after {next} messages"),
                        }
                        sleep(ms(pace)).await;
                    }
                    missed
                })
            });
            let readers = join_all(readers);
            for n in 0..COUNT {
                while timeout(ms(sender_timeout), news.send(n)).await.is_err() {}
            }
            drop(news);
            assert_eq!(readers.await[0], 0);
        });
    }
}
