//! How long `select` waits. No test bounds a wait from above, except by the deadline that catches a
//! hang.

use std::io::Write;
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use selectors::{EVENT_READ, EVENT_WRITE, Selector};

use crate::support::*;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[track_caller]
fn assert_sleeps<F>(selector: &mut Selector<F>, timeout: Duration) {
    let start = Instant::now();
    assert_eq!(select(selector, Some(timeout)), []);
    assert!(start.elapsed() >= timeout, "woke after {:?} of {timeout:?}", start.elapsed());
}

#[test]
fn a_zero_timeout_returns_with_or_without_keys() {
    on_every_backend(|backend| {
        let (socket, _peer) = pair();
        let mut selector = open(backend);
        assert_eq!(ready_now(&mut selector), []);
        let fd = selector.register(socket, EVENT_READ, ()).unwrap();
        assert_eq!(ready_now(&mut selector), []);
        selector.modify(fd, EVENT_WRITE).unwrap();
        assert_eq!(ready_now(&mut selector), [(fd, EVENT_WRITE)]);
    });
}

#[test]
fn a_timeout_never_ends_early() {
    on_every_backend(|backend| {
        let (socket, _peer) = pair();
        let mut selector = open(backend);
        selector.register(socket, EVENT_READ, ()).unwrap();
        for nanos in [1, 999, 100_000, 999_999, 1_000_001, 1_500_000, 30_000_000, 1_000_000_001] {
            assert_sleeps(&mut selector, Duration::from_nanos(nanos));
        }
    });
}

/// A real-time thread has none either, so there a wait that aims early does end early.
#[cfg(target_os = "linux")]
#[test]
fn with_no_timer_slack_a_timeout_neither_ends_early_nor_spins() {
    on_every_backend(|backend| {
        sys::set_timer_slack(1);
        let mut selector = open::<TcpStream, _>(backend);
        for micros in 1..=200 {
            assert_sleeps(&mut selector, Duration::from_micros(micros));
        }
        assert_short_waits_sleep(&mut selector);
    });
}

#[test]
fn an_empty_selector_sleeps() {
    on_every_backend(|backend| {
        assert_sleeps(&mut open::<TcpStream, _>(backend), Duration::from_millis(30))
    });
}

#[test]
fn a_huge_timeout_waits_for_an_event() {
    on_every_backend(|backend| {
        let wraps_to_zero = [Duration::from_millis(1 << 32), Duration::from_secs(1 << 32)];
        for timeout in [25 * DAY, 4000 * DAY, Duration::MAX]
            .into_iter()
            .chain(wraps_to_zero)
            .map(Some)
            .chain([None])
        {
            let (socket, mut peer) = pair();
            let mut selector = open(backend);
            let fd = selector.register(socket, EVENT_READ, ()).unwrap();
            thread::scope(|scope| {
                scope.spawn(|| {
                    // The test holds in either order; the pause makes the harder one likely.
                    thread::sleep(Duration::from_millis(5));
                    peer.write_all(b"x").unwrap();
                });
                assert_eq!(select(&mut selector, timeout), [(fd, EVENT_READ)], "{timeout:?}");
            });
        }
    });
}
