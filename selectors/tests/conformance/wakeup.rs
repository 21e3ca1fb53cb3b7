//! `Wakeup`, of both kinds.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use selectors::{EVENT_READ, Selector, Wakeup};

use crate::support::*;

fn both_kinds() -> [Wakeup; 2] {
    [Wakeup::new().unwrap(), Wakeup::portable().unwrap()]
}

#[test]
fn a_wake_lasts_until_it_is_drained() {
    on_every_backend(|backend| {
        for wakeup in both_kinds() {
            let mut selector = open(backend);
            let fd = selector.register(&wakeup, EVENT_READ, ()).unwrap();
            wakeup.drain();
            assert_quiet(&mut selector);
            wakeup.wake();
            assert_eq!(ready_soon(&mut selector), [(fd, EVENT_READ)]);
            assert_eq!(ready_now(&mut selector), [(fd, EVENT_READ)]);
            wakeup.drain();
            assert_quiet(&mut selector);
        }
    });
}

#[test]
fn more_wakes_than_fit_never_block_and_one_drain_takes_them_all() {
    on_every_backend(|backend| {
        for wakeup in both_kinds() {
            let mut selector = open(backend);
            let fd = selector.register(&wakeup, EVENT_READ, ()).unwrap();
            (0..10_000).for_each(|_| wakeup.wake());
            assert_eq!(ready_soon(&mut selector), [(fd, EVENT_READ)]);
            wakeup.drain();
            assert_quiet(&mut selector);
            wakeup.wake();
            assert_eq!(ready_soon(&mut selector), [(fd, EVENT_READ)]);
        }
    });
}

#[test]
fn no_wake_from_another_thread_is_lost() {
    const THREADS: usize = 3;
    const WAKES: usize = 500;
    on_every_backend(|backend| {
        for wakeup in both_kinds() {
            let announced = AtomicUsize::new(0);
            let mut selector = open(backend);
            let fd = selector.register(&wakeup, EVENT_READ, ()).unwrap();
            thread::scope(|scope| {
                for _ in 0..THREADS {
                    scope.spawn(|| {
                        for _ in 0..WAKES {
                            announced.fetch_add(1, SeqCst);
                            wakeup.wake();
                        }
                    });
                }
                while announced.load(SeqCst) < THREADS * WAKES {
                    assert_eq!(ready_soon(&mut selector), [(fd, EVENT_READ)]);
                    wakeup.drain();
                }
            });
        }
    });
}

#[test]
fn a_selector_can_move_to_another_thread() {
    on_every_backend(|backend| {
        let wakeup = Wakeup::new().unwrap();
        let mut selector: Selector<&Wakeup> = open(backend);
        let fd = selector.register(&wakeup, EVENT_READ, ()).unwrap();
        thread::scope(|scope| {
            let waiting = scope.spawn(move || ready_soon(&mut selector));
            wakeup.wake();
            assert_eq!(waiting.join().unwrap(), [(fd, EVENT_READ)]);
        });
    });
}
