//! Sleeps, timeouts and intervals.

use std::future::pending;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, OnceLock, mpsc};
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
fn a_long_sleep_counts_from_its_call_however_long_the_task_has_run() {
    on(EventLoop::builder(), async || {
        let (mut latest, rounding) = (now() - ms(1), Duration::from_micros(10));
        for micros in (0..300).chain([0; 300]).chain([5000]) {
            let began = Instant::now();
            while began.elapsed() < Duration::from_micros(micros) {}
            let (before, start, after) = (now(), sleep(HOUR).deadline() - HOUR, now());
            assert!(before - rounding <= start && start <= after + Duration::from_micros(100));
            assert!(std::mem::replace(&mut latest, start) <= start);
        }
    });
}

#[test]
fn timers_that_come_thick_and_fast_share_their_wakes() {
    on_every_backend(async || {
        let (event_loop, began) = (EventLoop::current(), now());
        for number in 0..2000 {
            event_loop.call_at(began + number * Duration::from_micros(20), || {});
        }
        sleep_until(began + ms(40)).await;
        assert!(event_loop.counters().selects < 60);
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
#[allow(unsafe_code)]
fn data_that_came_in_time_wins_wherever_a_busy_loop_is_held_up() {
    static FAR: OnceLock<UnixStream> = OnceLock::new();
    static SENT: Mutex<Option<Instant>> = Mutex::new(None);
    /// The loop's thread never holds the lock while a signal is on its way.
    extern "C" fn send_and_stall(_: libc::c_int) {
        FAR.get().unwrap().write_all(b"x").unwrap();
        *SENT.lock().unwrap() = Some(Instant::now());
        std::thread::sleep(ms(2));
    }
    fn tick_on_timers() {
        EventLoop::current().call_later(Duration::ZERO, tick_on_timers);
    }
    fn tick_on_mail() {
        EventLoop::current().remote().call_soon(tick_on_mail).unwrap();
    }
    in_own_process(|| {
        let ((near, far), (ask, asked)) = (socket_pair(), mpsc::channel());
        let mut near = Async::new(near).unwrap();
        FAR.set(far).unwrap();
        // SAFETY: the handler allocates nothing, and this process runs one test.
        let this_thread = unsafe {
            libc::signal(libc::SIGUSR1, send_and_stall as *const () as usize);
            libc::pthread_self() as usize
        };
        std::thread::spawn(move || {
            for () in asked {
                // SAFETY: that thread waits for the byte that each signal sends, so it is alive.
                unsafe { libc::pthread_kill(this_thread as _, libc::SIGUSR1) };
            }
        });

        for stay_busy in [tick_on_timers, tick_on_mail] {
            on(EventLoop::builder(), async || {
                stay_busy();
                for _ in 0..200 {
                    let (deadline, mut byte) = (Instant::now() + ms(2), [0]);
                    let mut read = near.read(&mut byte);
                    assert!(poll!(&mut read).is_pending());
                    ask.send(()).unwrap();
                    if timeout_at(deadline, &mut read).await.is_err() {
                        read.await.unwrap();
                        assert!(SENT.lock().unwrap().unwrap() >= deadline);
                    }
                }
            });
        }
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
