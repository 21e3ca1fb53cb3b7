//! The clock for tests.

use std::future::pending;
use std::io::Write;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::join;
use runtime::io::Async;
use runtime::time::{self, now, sleep, timeout};
use runtime::{EventLoop, spawn};

use crate::support::*;
use crate::{HOUR, Log, ms, socket_pair};

// ANCHOR: backoff
/// The code under test: it doubles its pause after each failure.
async fn retry(mut attempt: impl FnMut() -> bool) {
    let mut pause = Duration::from_secs(1);
    while !attempt() {
        time::sleep(pause).await;
        pause *= 2;
    }
}

#[test]
fn twelve_failures_take_over_an_hour() -> std::io::Result<()> {
    EventLoop::builder().virtual_time().build()?.block_on(async {
        let (began, mut outcomes) = (time::now(), [false; 12].into_iter());
        retry(|| outcomes.next().unwrap_or(true)).await;
        assert_eq!(time::now() - began, Duration::from_secs(4095));
    });
    Ok(())
}
// ANCHOR_END: backoff

#[test]
fn sleeps_pass_in_order() {
    in_virtual_time(async || {
        let (log, began) = (Log::new(), now());
        for minutes in [60, 1, 30] {
            let log = log.clone();
            let nap = sleep(Duration::from_secs(minutes * 60));
            spawn(async move { (nap.await, log.push((now() - began).as_secs() / 60)).0 }).detach();
        }
        sleep(2 * HOUR).await;
        assert_eq!(log.take(), [1, 30, 60]);
        assert_eq!(EventLoop::current().time(), began + 2 * HOUR);
    });
}

#[test]
fn the_clock_does_not_jump_over_a_ready_descriptor() {
    in_virtual_time(async || {
        let ((near, mut far), began) = (socket_pair(), now());
        EventLoop::current().call_soon(move || far.write_all(b"x").unwrap());
        timeout(HOUR, Async::new(near).unwrap().readable()).await.unwrap().unwrap();
        assert_eq!(now(), began);
    });
}

#[test]
fn the_clock_does_not_jump_over_an_event_behind_hundreds_that_nobody_wants() {
    in_own_process(|| {
        in_virtual_time(async || {
            let (near, far): (Vec<_>, Vec<_>) = (0..400).map(|_| socket_pair()).unzip();
            let near: Vec<_> = near.into_iter().map(Async::new_nonblocking).collect();
            assert!(near.iter().all(|socket| socket.readable().now_or_never().is_none()));
            let send = async { far.iter().for_each(|mut socket| socket.write_all(b"x").unwrap()) };
            let began = now();
            let (heard, ()) = join(timeout(HOUR, near[399].readable()), send).await;
            assert!(heard.is_ok() && now() == began);
        });
    });
}

#[test]
fn a_held_clock_runs_at_real_speed() {
    in_virtual_time(async || {
        sleep(HOUR).await;
        let (began, really) = (now(), Instant::now());
        let holds = [EventLoop::current().hold_clock(), EventLoop::current().hold_clock()];
        assert!(timeout(HOUR, sleep(ms(20))).await.is_ok());
        drop(holds);
        let passed = now() - began;
        assert!(ms(20) <= passed && passed <= really.elapsed());
        sleep(HOUR).await;
        assert_eq!(now() - began, passed + HOUR);
    });
}

#[test]
fn a_timeout_made_outside_counts_on_the_virtual_clock() {
    with(EventLoop::builder().virtual_time(), |event_loop| {
        event_loop.block_on(sleep(5 * HOUR));
        let began = event_loop.time();
        assert!(event_loop.block_on(timeout(HOUR, pending::<()>())).is_err());
        assert_eq!((event_loop.time() - began).as_secs() / 60, 60);
    });
}
