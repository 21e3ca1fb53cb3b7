//! `broadcast`.

use std::rc::Rc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use runtime::sync::{Lagged, Subscriber, broadcast};
use runtime::time::{now, sleep, timeout};
use runtime::{Task, spawn};

use crate::support::{in_virtual_time, on_every_backend, ticks};

const SECOND: Duration = Duration::from_secs(1);

/// Reads to the end, taking `pace` over each message.
fn read(mut subscriber: Subscriber<u32>, pace: Duration) -> Task<Vec<Result<u32, Lagged>>> {
    spawn(async move {
        let mut received = Vec::new();
        while let Some(message) = subscriber.recv().await {
            received.push(message);
            if !pace.is_zero() {
                sleep(pace).await;
            }
        }
        received
    })
}

fn all(count: u32) -> Vec<Result<u32, Lagged>> {
    (0..count).map(Ok).collect()
}

#[test]
fn healthy_subscribers_get_everything_of_a_burst() {
    in_virtual_time(async || {
        for capacity in [1, 2, 7, 64] {
            let news = broadcast(capacity);
            let quick = read(news.subscribe(), Duration::ZERO);
            let slower = read(news.subscribe(), Duration::from_millis(5));
            for n in 0..500 {
                assert_eq!(news.send(n).await, 2);
            }
            drop(news);
            assert_eq!((quick.await, slower.await), (all(500), all(500)));
        }
    });
}

#[test]
fn a_stalled_subscriber_costs_one_pause_and_is_told_what_it_missed() {
    in_virtual_time(async || {
        let start = now();
        // ANCHOR: stalled
        let news = broadcast(4);
        let (healthy, mut stalled) = (news.subscribe(), news.subscribe());
        let healthy = spawn(healthy.collect::<Vec<_>>());
        for n in 0..100 {
            news.send(n).await;
        }
        assert_eq!(stalled.recv().await, Some(Err(Lagged(96))));
        assert_eq!(stalled.recv().await, Some(Ok(96)));
        // ANCHOR_END: stalled
        drop(news);
        assert_eq!(healthy.await, all(100));
        assert_eq!((now() - start).as_secs(), 1);
    });
}

#[test]
fn a_subscriber_that_has_left_is_not_waited_for() {
    in_virtual_time(async || {
        let (news, start) = (broadcast(4), now());
        let _stalled = news.subscribe();
        for n in 0..100 {
            drop(news.subscribe());
            news.send(n).await;
        }
        assert_eq!((now() - start).as_secs(), 1);
        // Nor is one that leaves with messages unread.
        let leaving = news.subscribe();
        news.send(100).await;
        drop(leaving);
        for n in 0..100 {
            news.send(n).await;
        }
        assert_eq!((now() - start).as_secs(), 1);
    });
}

#[test]
fn a_stop_of_the_whole_loop_is_not_held_against_a_subscriber() {
    on_every_backend(async || {
        let news = broadcast(2).with_patience(SECOND / 2);
        let subscriber = news.subscribe();
        let received = spawn(async move {
            std::thread::sleep(SECOND * 6 / 10);
            // It needs the loop to turn before it can go on, as one that writes to a socket does.
            ticks(3).await;
            subscriber.collect::<Vec<_>>().await
        });
        for n in 0..10 {
            news.send(n).await;
        }
        drop(news);
        assert_eq!(received.await, all(10));
    });
}

#[test]
fn a_trickling_subscriber_does_not_set_the_pace() {
    in_virtual_time(async || {
        let (news, start) = (broadcast(16), now());
        let trickling = read(news.subscribe(), SECOND / 2);
        for n in 0..1000 {
            news.send(n).await;
            sleep(Duration::from_millis(10)).await;
        }
        assert_eq!((now() - start).as_secs(), 11);
        drop(news);
        let counts = trickling.await.into_iter().map(|item| item.map_or_else(|Lagged(n)| n, |_| 1));
        assert_eq!(counts.sum::<u64>(), 1000);
    });
}

#[test]
fn a_subscriber_that_has_caught_up_is_waited_for_again() {
    in_virtual_time(async || {
        let news = broadcast(2);
        let subscriber = news.subscribe();
        for _ in 0..10 {
            news.send(99).await;
        }
        let reader = read(subscriber, Duration::from_millis(1));
        sleep(SECOND).await;
        for n in 0..50 {
            news.send(n).await;
        }
        drop(news);
        assert_eq!(reader.await, [vec![Err(Lagged(8)), Ok(99), Ok(99)], all(50)].concat());
    });
}

#[test]
fn reading_the_latest_message_counts_as_catching_up() {
    in_virtual_time(async || {
        let news = broadcast(2);
        let mut subscriber = news.subscribe();
        for n in 0..3 {
            news.send(n).await;
        }
        let backlog: Vec<_> = subscriber.by_ref().take(3).collect().await;
        assert_eq!(backlog, [Err(Lagged(1)), Ok(1), Ok(2)]);

        let received = read(subscriber, Duration::ZERO);
        for n in 0..10 {
            news.send(n).await;
        }
        drop(news);
        assert_eq!(received.await, all(10));
    });
}

#[test]
fn senders_wait_only_when_the_buffer_is_full() {
    in_virtual_time(async || {
        let (news, start) = (broadcast(8), now());
        let mut subscriber = news.subscribe();
        for batch in [5, 8, 3, 8, 8] {
            for n in 0..batch {
                news.send(n).await;
            }
            for n in 0..batch {
                assert_eq!(subscriber.recv().await, Some(Ok(n)));
            }
        }
        assert_eq!(now(), start);
    });
}

#[test]
fn cancelled_sends_do_not_renew_the_patience() {
    in_virtual_time(async || {
        let (news, start) = (broadcast(1), now());
        let _stalled = news.subscribe();
        news.send(0).await;
        while timeout(SECOND / 8, news.send(1)).await.is_err() {}
        assert_eq!((now() - start).as_secs(), 1);
    });
}

#[test]
fn endless_patience_lasts_until_the_straggler_leaves() {
    in_virtual_time(async || {
        let (news, start) = (broadcast(1).with_patience(Duration::MAX), now());
        let stalled = news.subscribe();
        let _leaving = spawn(sleep(SECOND * 3600).map(|()| drop(stalled)));
        assert_eq!((news.send(0).await, news.send(1).await), (1, 0));
        assert_eq!((now() - start).as_secs(), 3600);
    });
}

#[test]
fn a_subscriber_gets_only_later_messages_and_the_end_comes_with_the_last_sender() {
    in_virtual_time(async || {
        let news = broadcast(4);
        let early = read(news.subscribe(), Duration::ZERO);
        news.send(0).await;
        let (late, clone) = (read(news.subscribe(), Duration::ZERO), news.clone());
        drop(news);
        sleep(SECOND).await;
        clone.send(1).await;
        drop(clone);
        assert_eq!((early.await, late.await), (all(2), vec![Ok(1)]));
    });
}

#[test]
fn a_message_is_kept_only_while_someone_has_yet_to_read_it() {
    in_virtual_time(async || {
        let (news, message) = (broadcast(4), Rc::new(()));
        assert_eq!(news.send(message.clone()).await, 0);
        let (mut reading, leaving) = (news.subscribe(), news.subscribe());
        news.send(message.clone()).await;
        news.send(message.clone()).await;
        reading.recv().await;
        assert_eq!(Rc::strong_count(&message), 3);
        drop(leaving);
        assert_eq!((Rc::strong_count(&message), news.subscribers()), (2, 1));
        reading.recv().await;
        assert_eq!(Rc::strong_count(&message), 1);
    });
}
