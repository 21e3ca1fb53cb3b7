//! Sleeps, timeouts and intervals.

use std::future::pending;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use futures::channel::oneshot;
use futures::future::join_all;
use futures::{AsyncReadExt, FutureExt, StreamExt, poll};
use proptest::prelude::*;
use runtime::io::Async;
use runtime::time::{Elapsed, interval, now, sleep, sleep_until, timeout, timeout_at};
use runtime::{EventLoop, block_on, spawn, yield_now};

use crate::support::*;
use crate::{HOUR, Log, hold, ms, on_drop, socket_pair};

#[test]
fn a_sleep_is_never_early() {
    on_every_backend(async || {
        for micros in [0, 1, 300, 999, 1001, 5500] {
            let (duration, began) = (Duration::from_micros(micros), Instant::now());
            sleep(duration).await;
            assert!(began.elapsed() >= duration);
            sleep_until(began + 2 * duration).await;
            assert!(began.elapsed() >= 2 * duration);
        }
    });
}

#[test]
fn huge_durations_are_for_ever() {
    on_every_backend(async || {
        for duration in [HOUR * 24 * 26, HOUR * 24 * 365 * 1000, Duration::MAX] {
            let (sender, receiver) = oneshot::channel();
            std::thread::spawn(|| {
                std::thread::sleep(ms(2));
                sender.send(())
            });
            assert_eq!(timeout(duration, receiver).await, Ok(Ok(())));
            assert!(sleep(duration).deadline() > Instant::now() + HOUR * 24 * 25);
        }
    });
}

#[test]
fn a_value_that_arrives_as_its_timeout_expires_wins() {
    in_virtual_time(async || {
        let ((sender, receiver), deadline) = (oneshot::channel(), now() + HOUR);
        EventLoop::current().call_at(deadline, || sender.send(7).unwrap());
        assert_eq!(timeout_at(deadline, receiver).await, Ok(Ok(7)));
        assert_eq!(timeout(Duration::ZERO, async { 8 }).await, Ok(8));
    });
}

#[test]
fn data_that_came_in_time_wins_however_many_sockets_are_ready() {
    async fn read_twice(socket: UnixStream) -> bool {
        let mut socket = Async::new(socket).unwrap();
        assert_eq!(socket.read(&mut [0; 2]).await.unwrap(), 1);
        timeout(ms(1), socket.read(&mut [0; 2])).await.is_ok()
    }
    in_own_process(|| {
        in_virtual_time(async || {
            let (near, mut far): (Vec<_>, Vec<_>) = (0..400).map(|_| socket_pair()).unzip();
            let mut send = || far.iter_mut().for_each(|socket| socket.write_all(b"x").unwrap());
            let tasks: Vec<_> = near.into_iter().map(|socket| spawn(read_twice(socket))).collect();
            yield_now().await;
            send();
            while EventLoop::current().counters().timers < tasks.len() {
                yield_now().await;
            }

            // The data comes, and then the loop is held up past every deadline.
            send();
            let real_time = EventLoop::current().hold_clock();
            std::thread::sleep(ms(2));
            drop(real_time);
            assert!(join_all(tasks).await.into_iter().all(|in_time| in_time));
        });
    });
}

#[test]
fn a_timeout_cancels_what_it_wraps() {
    in_virtual_time(async || {
        let log = Log::new();
        let result = timeout(HOUR, spawn(hold(on_drop(log.pusher("dropped"))))).await;
        assert_eq!((result, log.take()), (Err(Elapsed), vec!["dropped"]));
        assert_eq!(io::Error::from(Elapsed).kind(), io::ErrorKind::TimedOut);
    });
}

#[test]
fn an_interval_keeps_its_schedule_and_skips_what_it_missed() {
    in_virtual_time(async || {
        let (began, mut ticks) = (now(), interval(ms(10)));
        let mut next = async || (ticks.next().await.unwrap() - began, now() - began);
        assert_eq!(next().await, (ms(0), ms(0)));
        sleep(ms(3)).await;
        assert_eq!(next().await, (ms(10), ms(10)));
        sleep(ms(35)).await;
        assert_eq!(next().await, (ms(20), ms(45)));
        assert_eq!(next().await, (ms(50), ms(50)));
        sleep(ms(4)).await;
        ticks.reset();
        assert!(ticks.tick().now_or_never().is_none());
        assert_eq!(ticks.tick().await - began, ms(64));
    });
}

#[test]
fn a_sleep_can_be_reset_and_handed_to_another_task() {
    in_virtual_time(async || {
        let (began, mut nap) = (now(), sleep(HOUR));
        assert!(poll!(&mut nap).is_pending());
        nap.reset(began + ms(5));
        assert!(poll!(&mut nap).is_pending());
        spawn(nap).await;
        assert_eq!((now() - began, EventLoop::current().counters().timers), (ms(5), 0));
    });
}

#[test]
fn a_sleep_can_go_to_another_thread_and_loop() {
    on_every_backend(async || {
        let (mut dropped, mut awaited) = (sleep(HOUR), sleep(ms(5)));
        assert!(poll!(&mut dropped).is_pending() && poll!(&mut awaited).is_pending());
        let elsewhere = std::thread::spawn(|| {
            drop(dropped);
            block_on(awaited);
        });
        elsewhere.join().unwrap();
        assert_eq!(EventLoop::current().counters().timers, 0);
    });
}

#[test]
fn a_timeout_made_before_its_loop_works() {
    assert_eq!(block_on(timeout(ms(1), pending::<()>())), Err(Elapsed));
}

/// Delays of every magnitude, with many ties.
fn delays() -> impl Strategy<Value = Duration> {
    (0..4u64, 0..50u32).prop_map(|(digits, shift)| Duration::from_nanos(digits << shift))
}

proptest! {
    #![proptest_config(seeded(300))]

    /// Each step arms a timer, cancels one, or lets time pass.
    #[test]
    fn timers_fire_on_time_and_in_order(
        steps in prop::collection::vec((0..6u8, delays(), any::<prop::sample::Index>()), 0..120),
    ) {
        on(EventLoop::builder().virtual_time(), async || {
            let (log, mut armed) = (Log::new(), Vec::new());
            let mut expected = Vec::new();
            for (number, (step, delay, pick)) in steps.into_iter().enumerate() {
                if step == 0 {
                    sleep(delay).await;
                    expected.extend(armed.extract_if(.., |((at, _), _)| *at <= now()).map(|t| t.0));
                } else if step == 1 && !armed.is_empty() {
                    runtime::Handle::cancel(&armed.remove(pick.index(armed.len())).1);
                } else {
                    let log = log.clone();
                    let fire = move || log.push((now(), number));
                    armed.push(((now() + delay, number), EventLoop::current().call_later(delay, fire)));
                }
                assert_eq!(EventLoop::current().counters().timers, armed.len());
            }
            sleep(HOUR * 24 * 365).await;
            expected.extend(armed.into_iter().map(|timer| timer.0));
            expected.sort();
            assert_eq!(log.take(), expected);
        });
    }
}
