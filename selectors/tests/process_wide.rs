//! The part of the conformance suite that changes the whole process: signal handlers, the limit on
//! descriptors, the allocator. It has a binary of its own, and its tests take turns.

#![cfg(unix)]

mod support;

use std::net::TcpStream;
use std::os::fd::{OwnedFd, RawFd};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use selectors::{Backend, EVENT_READ, EVENT_WRITE, Error, Ready, Selector, Wakeup};
use support::*;

#[global_allocator]
static ALLOCATOR: sys::CountingAllocator = sys::CountingAllocator;

#[allow(clippy::unnecessary_cast, reason = "its type differs among platforms")]
const FD_SETSIZE: usize = libc::FD_SETSIZE as usize;

fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[test]
fn an_interrupted_wait_goes_on_to_the_same_deadline() {
    static SIGNALS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: i32) {
        SIGNALS.fetch_add(1, SeqCst);
    }
    let _turn = take_turn();
    on_every_backend(|backend| {
        let (socket, _peer) = pair();
        let mut selector = open(backend);
        selector.register(socket, EVENT_READ, ()).unwrap();
        // The signals never stop, so a wait that began afresh after each would hang.
        sys::under_signals(count, || {
            let (timeout, before) = (Duration::from_millis(200), SIGNALS.load(SeqCst));
            while SIGNALS.load(SeqCst) < before + 10 {
                let start = Instant::now();
                assert_eq!(select(&mut selector, Some(timeout)), []);
                assert!(start.elapsed() >= timeout);
            }
        });
    });
}

/// The slow handler stands for a stop and a continue, which also end a wait with `EINTR`.
#[test]
fn an_event_that_came_in_time_is_listed_though_a_signal_outlasts_the_timeout() {
    const TIMEOUT: Duration = Duration::from_millis(40);
    static WAKEUP: LazyLock<Wakeup> = LazyLock::new(|| Wakeup::new().unwrap());
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    /// Microseconds from the epoch to the wake, or zero if the handler is yet to make it.
    static WOKEN_AT: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn wake_and_dawdle(_: i32) {
        if WOKEN_AT.load(SeqCst) == 0 {
            WAKEUP.wake();
            WOKEN_AT.store(EPOCH.elapsed().as_micros() as usize + 1, SeqCst);
            std::thread::sleep(TIMEOUT);
        }
    }
    let _turn = take_turn();
    LazyLock::force(&EPOCH);
    on_every_backend(|backend| {
        let mut selector = open(backend);
        let fd = selector.register(&*WAKEUP, EVENT_READ, ()).unwrap();
        sys::under_signals(wake_and_dawdle, || {
            // On a loaded machine the signal may come too late to prove anything.
            loop {
                WAKEUP.drain();
                WOKEN_AT.store(0, SeqCst);
                let in_time = 1..(EPOCH.elapsed() + TIMEOUT / 2).as_micros() as usize;
                let ready = select(&mut selector, Some(TIMEOUT));
                if in_time.contains(&WOKEN_AT.load(SeqCst)) {
                    break assert_eq!(ready, [(fd, EVENT_READ)]);
                }
            }
        });
    });
}

#[test]
fn a_signal_ends_a_wait_only_through_a_wakeup() {
    static WAKEUP: LazyLock<Wakeup> = LazyLock::new(|| Wakeup::new().unwrap());
    static SIGNALS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn wake_at_the_fifth(_: i32) {
        if SIGNALS.fetch_add(1, SeqCst) == 4 {
            WAKEUP.wake();
        }
    }
    let _turn = take_turn();
    on_every_backend(|backend| {
        SIGNALS.store(0, SeqCst);
        WAKEUP.drain();
        let mut selector = open(backend);
        let fd = selector.register(&*WAKEUP, EVENT_READ, ()).unwrap();
        sys::under_signals(wake_at_the_fifth, || {
            assert_eq!(ready_soon(&mut selector), [(fd, EVENT_READ)])
        });
    });
}

#[test]
fn select_refuses_a_high_descriptor_and_stays_usable() {
    let _turn = take_turn();
    let limit = sys::limit_descriptors(FD_SETSIZE + 1);
    let (socket, _peer) = pair();
    let mut selector = open(Backend::Select);
    let highest = sys::duplicate_from(limit.min(FD_SETSIZE) as RawFd - 1, &socket);
    let highest = selector.register(highest, EVENT_WRITE, ()).unwrap();
    // Under a hard limit of FD_SETSIZE, no descriptor can be too high.
    if limit > FD_SETSIZE {
        let beyond = sys::duplicate_from(FD_SETSIZE as RawFd, &socket);
        let error = selector.register(beyond, EVENT_WRITE, ()).unwrap_err().error;
        assert!(matches!(error, Error::OutOfRange { limit: FD_SETSIZE, .. }));
        assert!(
            error.to_string().ends_with(&format!(
                "{FD_SETSIZE}: select takes only descriptors below {FD_SETSIZE}"
            ))
        );
    }
    assert_eq!(ready_now(&mut selector), [(highest, EVENT_WRITE)]);
}

#[test]
fn the_other_back_ends_list_thousands_of_descriptors_in_one_round() {
    let _turn = take_turn();
    on_every_backend(|backend| {
        if backend != Backend::Select {
            let count = sys::limit_descriptors(4096) - 64;
            let (socket, _peer) = pair();
            let mut selector = open(backend);
            for nth in 0..count {
                let interest = if nth % 2 == 0 { EVENT_WRITE } else { EVENT_READ };
                selector.register(sys::duplicate_from(0, &socket), interest, ()).unwrap();
            }
            assert_eq!(ready_now(&mut selector).len(), count.div_ceil(2));
        }
    });
}

#[test]
fn running_out_of_descriptors_is_an_error_and_not_a_slower_back_end() {
    let _turn = take_turn();
    let best = Backend::available()[0];
    let (socket, _peer) = pair();
    sys::limit_descriptors(64);
    let all: Vec<TcpStream> = std::iter::from_fn(|| socket.try_clone().ok()).collect();
    let (selector, wakeup) = (Selector::<OwnedFd>::new(), Wakeup::new());
    drop(all);
    sys::limit_descriptors(1024);
    let cause = std::io::Error::from_raw_os_error(libc::EMFILE);
    assert_eq!(
        selector.unwrap_err().to_string(),
        format!("cannot open the {best} selector: {cause}")
    );
    assert_eq!(wakeup.unwrap_err().raw_os_error(), Some(libc::EMFILE));
}

#[test]
fn selectors_and_wakeups_leak_no_descriptor() {
    let _turn = take_turn();
    sys::limit_descriptors(256);
    on_every_backend(|backend| {
        for _ in 0..300 {
            let mut selector = open(backend);
            selector.register(Wakeup::new().unwrap(), EVENT_READ, ()).unwrap();
            selector.register(Wakeup::portable().unwrap(), EVENT_READ, ()).unwrap();
            assert_quiet(&mut selector);
        }
    });
    sys::limit_descriptors(1024);
}

#[test]
fn a_round_allocates_nothing() {
    let _turn = take_turn();
    on_every_backend(|backend| {
        let pairs: Vec<_> = (0..20).map(|_| readable_pair()).collect();
        let (mut selector, mut ready) = (open(backend), Ready::new());
        for (_, quiet) in &pairs {
            selector.register(quiet, EVENT_READ, ()).unwrap();
        }
        selector.select(&mut ready, Some(Duration::ZERO)).unwrap();

        let before = sys::ALLOCATIONS.get();
        for (_, quiet) in &pairs {
            selector.add_events(number(quiet), EVENT_WRITE).unwrap();
            selector.select(&mut ready, Some(Duration::MAX)).unwrap();
        }
        assert_eq!(std::iter::from_fn(|| ready.next(&selector)).count(), pairs.len());
        assert_eq!(sys::ALLOCATIONS.get(), before);
    });
}

/// Each of these forbids a system call to its own thread, as a sandbox or an old kernel would.
#[cfg(target_os = "linux")]
mod sandboxed {
    use super::*;

    fn sandboxed(test: fn()) {
        let _turn = take_turn();
        with_deadline("sandboxed", test);
    }

    #[test]
    fn a_forbidden_back_end_is_passed_over() {
        sandboxed(|| {
            sys::forbid(libc::SYS_epoll_create1, libc::ENOSYS);
            assert_eq!(Backend::available(), [Backend::Poll, Backend::Select]);
            assert_eq!(Selector::<OwnedFd>::new().unwrap().backend(), Backend::Poll);
            sys::forbid(libc::SYS_ppoll, libc::EPERM);
            assert_eq!(Backend::available(), [Backend::Select]);
            assert_eq!(Selector::<OwnedFd>::new().unwrap().backend(), Backend::Select);
        });
    }

    #[test]
    fn without_epoll_pwait2_short_timeouts_round_up() {
        sandboxed(|| {
            for errno in [libc::ENOSYS, libc::EPERM] {
                sys::forbid(libc::SYS_epoll_pwait2, errno);
                assert_short_waits_sleep(&mut open::<OwnedFd, ()>(Backend::Epoll));
            }
        });
    }

    #[test]
    fn the_same_mask_needs_no_system_call_and_a_failed_change_leaves_the_old_state() {
        sandboxed(|| {
            let (socket, peer) = readable_pair();
            let mut selector = open(Backend::Epoll);
            let fd = selector.register(&socket, EVENT_READ, "old").unwrap();
            sys::forbid(libc::SYS_epoll_ctl, libc::ENOMEM);

            *selector.data_mut(fd).unwrap() = "new";
            selector.modify(fd, EVENT_READ).unwrap();
            selector.add_events(fd, EVENT_READ).unwrap();
            selector.remove_events(fd, EVENT_WRITE).unwrap();

            let error = selector.modify(fd, EVENT_WRITE).unwrap_err();
            assert_eq!(error.kind(), std::io::ErrorKind::OutOfMemory);
            assert!(error.to_string().starts_with(&format!("cannot watch descriptor {fd}: ")));
            assert!(matches!(
                selector.register(&peer, EVENT_WRITE, "").unwrap_err().error,
                Error::Watch { .. }
            ));
            assert_eq!(
                selector.get_map().map(|key| (key.events, key.data)).collect::<Vec<_>>(),
                [(EVENT_READ, "new")]
            );
            assert_eq!(ready_now(&mut selector), [(fd, EVENT_READ)]);
        });
    }

    #[test]
    fn a_failed_wait_is_an_error_and_empties_the_list() {
        sandboxed(|| {
            let (socket, _peer) = pair();
            let (mut selector, mut ready) = (open(Backend::Poll), Ready::new());
            selector.register(socket, EVENT_WRITE, ()).unwrap();
            selector.select(&mut ready, None).unwrap();
            sys::forbid(libc::SYS_ppoll, libc::ENOMEM);
            assert!(matches!(selector.select(&mut ready, None), Err(Error::Wait { .. })));
            assert!(ready.is_empty());
        });
    }
}
