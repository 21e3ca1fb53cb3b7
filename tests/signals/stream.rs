//! `Signals`: every delivery reaches every listener.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::sync::{Barrier, mpsc};
use std::time::Duration;
use std::{fs, iter, process, thread};

use futures::{AsyncReadExt, FutureExt, StreamExt};
use proptest::collection::vec;
use proptest::test_runner::TestRunner;
use runtime::io::Async;
use runtime::signal::{Signal, Signals};
use runtime::time::{sleep, timeout};
use runtime::{EventLoop, block_on, spawn, yield_now};

use crate::isolated;
use crate::support::{
    heap, in_own_process, on_every_backend, open_descriptors, seeded, send_signal,
};
use crate::sys::{interrupt, raise};

/// More than any system's pipe holds by default.
const FLOOD: usize = 70_000;

#[test]
fn a_signal_wakes_a_sleeping_loop() {
    isolated(async || {
        let mut signals = Signals::new([Signal::HUP, Signal::TERM]).unwrap();
        process::Command::new("sh").args(["-c", "kill -HUP $PPID"]).status().unwrap();
        assert_eq!(signals.recv().await, Signal::HUP);

        assert_eq!(signals.recv().now_or_never(), None);
        let (_, received) = futures::join!(
            async {
                yield_now().await;
                thread::spawn(|| send_signal(process::id(), libc::SIGTERM));
            },
            signals.next()
        );
        assert_eq!(received, Some(Signal::TERM));
    });
}

#[test]
fn a_full_pipe_loses_nothing_and_a_flood_holds_back_no_other_signal() {
    isolated(async || {
        let mut signals = Signals::new([Signal::USR1, Signal::TERM]).unwrap();
        (0..FLOOD).for_each(|_| raise(Signal::USR1));
        raise(Signal::TERM);
        let received: Vec<_> = signals.by_ref().take(FLOOD + 1).collect().await;
        assert!(received[..2].contains(&Signal::TERM));
        assert_eq!(received.iter().filter(|&&signal| signal == Signal::USR1).count(), FLOOD);
        assert_eq!(signals.try_recv(), None);
    });
}

#[test]
fn a_waiting_task_is_woken_by_a_signal_that_found_the_pipe_full() {
    isolated(async || {
        let _noise = Signals::new([Signal::USR1]).unwrap();
        let mut signals = Signals::new([Signal::TERM]).unwrap();
        let waiting = spawn(async move { signals.recv().await });
        yield_now().await;
        (0..FLOOD).for_each(|_| raise(Signal::USR1));
        raise(Signal::TERM);
        assert_eq!(waiting.await, Signal::TERM);
    });
}

#[test]
fn the_handler_keeps_errno_when_its_own_write_fails() {
    isolated(async || {
        let _signals = Signals::new([Signal::USR1]).unwrap();
        (0..FLOOD).for_each(|_| raise(Signal::USR1));
        fs::File::open("/no/such/file").unwrap_err();
        raise(Signal::USR1);
        assert_eq!(io::Error::last_os_error().kind(), ErrorKind::NotFound);
    });
}

#[test]
fn the_handler_allocates_nothing() {
    isolated(async || {
        let mut signals = Signals::new([Signal::USR1]).unwrap();
        let before = heap::allocations();
        (0..FLOOD).for_each(|_| raise(Signal::USR1));
        assert_eq!(heap::allocations(), before);
        assert_eq!(signals.recv().await, Signal::USR1);
    });
}

#[test]
fn the_handler_takes_no_lock_that_the_thread_it_interrupts_may_hold() {
    isolated(async || {
        let mut signals = Signals::new([Signal::USR1]).unwrap();
        let (stop, stopped) = mpsc::channel::<()>();
        let victim = thread::spawn(move || {
            block_on(async {
                while stopped.try_recv() == Err(mpsc::TryRecvError::Empty) {
                    drop(Signals::new([Signal::USR1, Signal::USR2]).unwrap());
                }
            })
        });
        for _ in 0..100 {
            interrupt(&victim, Signal::USR1);
            assert_eq!(signals.recv().await, Signal::USR1);
        }
        drop(stop);
        victim.join().unwrap();
    });
}

#[test]
fn a_signal_reaches_a_loop_whose_reads_are_always_ready() {
    isolated(async || {
        let mut signals = Signals::new([Signal::USR1]).unwrap();
        let _busy = spawn(async {
            let mut zeroes = Async::new(fs::File::open("/dev/zero").unwrap()).unwrap();
            raise(Signal::USR1);
            while zeroes.read(&mut [0]).await.is_ok() {}
        });
        assert_eq!(signals.recv().await, Signal::USR1);
    });
}

#[test]
fn an_endless_supply_of_signals_starves_no_timer() {
    isolated(async || {
        let mut signals = Signals::new([Signal::USR1]).unwrap();
        let endless = async {
            loop {
                raise(Signal::USR1);
                signals.recv().await;
            }
        };
        futures::select! {
            _ = endless.fuse() => unreachable!(),
            () = spawn(sleep(Duration::from_millis(5))).fuse() => {}
        }
        assert!(signals.try_recv().is_some(), "the budget stopped a receive that was ready");
    });
}

#[test]
fn a_signal_reaches_a_loop_that_is_never_idle() {
    isolated(async || {
        let mut signals = Signals::new([Signal::USR1]).unwrap();
        let _busy = spawn(async {
            raise(Signal::USR1);
            loop {
                yield_now().await;
            }
        });
        assert_eq!(signals.recv().await, Signal::USR1);
    });
}

#[test]
fn a_cancelled_wait_loses_nothing() {
    isolated(async || {
        let mut signals = Signals::new([Signal::USR1]).unwrap();
        timeout(Duration::from_millis(1), signals.recv()).await.unwrap_err();
        let mut cancelled = Box::pin(signals.recv());
        assert!(futures::poll!(&mut cancelled).is_pending());
        raise(Signal::USR1);
        drop(cancelled);
        assert_eq!(signals.recv().await, Signal::USR1);
    });
}

#[test]
fn every_listening_loop_gets_the_signal() {
    const LOOPS: usize = 40;
    in_own_process(|| {
        let waiting = Barrier::new(LOOPS + 1);
        let listen = async || {
            let mut signals = Signals::new([Signal::USR2]).unwrap();
            let received = spawn(async move { signals.recv().await });
            yield_now().await;
            waiting.wait();
            assert_eq!(timeout(Duration::from_secs(60), received).await.unwrap(), Signal::USR2);
        };
        thread::scope(|scope| {
            for _ in 0..LOOPS {
                scope.spawn(|| block_on(listen()));
            }
            waiting.wait();
            send_signal(process::id(), libc::SIGUSR2);
        });
    });
}

#[test]
fn a_cleanup_task_still_hears_signals_during_shutdown() {
    struct RaiseDuringShutdown;
    impl Drop for RaiseDuringShutdown {
        fn drop(&mut self) {
            EventLoop::current().spawn_cleanup(async {
                sleep(Duration::from_millis(1)).await;
                raise(Signal::USR1);
            });
        }
    }
    in_own_process(|| {
        let (started, heard) = (Cell::new(0), Rc::new(Cell::new(0)));
        on_every_backend(async || {
            started.set(started.get() + 1);
            let (mut signals, heard) = (Signals::new([Signal::USR1]).unwrap(), heard.clone());
            EventLoop::current().spawn_cleanup(async move {
                signals.recv().await;
                heard.set(heard.get() + 1);
            });
            let dropped_at_shutdown = RaiseDuringShutdown;
            spawn(async move {
                let _held = dropped_at_shutdown;
                std::future::pending::<()>().await
            })
            .detach();
            yield_now().await;
        });
        assert_eq!(heard.get(), started.get());
    });
}

#[test]
fn a_listener_that_outlives_its_loop_works_on_the_next() {
    in_own_process(|| {
        let mut signals = block_on(async { Signals::new([Signal::USR1]).unwrap() });
        raise(Signal::USR1);
        block_on(async {
            assert_eq!(signals.recv().await, Signal::USR1);
            let waiting = spawn(async move { signals.recv().await });
            yield_now().await;
            raise(Signal::USR1);
            assert_eq!(timeout(Duration::from_secs(60), waiting).await.unwrap(), Signal::USR1);
        });
    });
}

#[test]
fn descriptors_stay_flat_over_many_listening_loops() {
    in_own_process(|| {
        let one_loop = || {
            block_on(async {
                let mut signals = Signals::new([Signal::USR1]).unwrap();
                raise(Signal::USR1);
                signals.recv().await
            })
        };
        one_loop();
        let before = open_descriptors();
        for _ in 0..2000 {
            one_loop();
        }
        assert_eq!(open_descriptors(), before);
    });
}

#[test]
fn each_listener_gets_exactly_what_was_raised_in_its_lifetime() {
    const SIGNALS: [Signal; 3] = [Signal::USR1, Signal::USR2, Signal::HUP];
    isolated(async || {
        let _keeps_the_process_alive = Signals::new(SIGNALS).unwrap();
        let steps = vec((0..3, 0..SIGNALS.len(), 0..4usize), 0..60);
        let check = |steps: Vec<(i32, usize, usize)>| {
            let mut listeners: BTreeMap<usize, (Signals, Vec<Signal>, &[Signal])> = BTreeMap::new();
            for (step, signal, name) in steps {
                match step {
                    0 => {
                        let set = &SIGNALS[signal..];
                        let signals = Signals::new(set.iter().chain(set).copied()).unwrap();
                        listeners.insert(name, (signals, Vec::new(), set));
                    }
                    1 => drop(listeners.remove(&name)),
                    _ => {
                        raise(SIGNALS[signal]);
                        for (_, expected, set) in listeners.values_mut() {
                            expected.extend(set.iter().find(|&&ours| ours == SIGNALS[signal]));
                        }
                    }
                }
            }
            for (mut signals, mut expected, _) in listeners.into_values() {
                let mut received: Vec<_> = iter::from_fn(|| signals.try_recv()).collect();
                received.sort();
                expected.sort();
                assert_eq!(received, expected);
            }
            Ok(())
        };
        TestRunner::new(seeded(100)).run(&steps, check).unwrap();
    });
}

#[test]
fn what_cannot_be_listened_for_is_refused_by_name() {
    on_every_backend(async || {
        for (signal, name, reason) in [
            (Signal::KILL, "SIGKILL", "no process can catch it"),
            (Signal::STOP, "SIGSTOP", "no process can catch it"),
            (Signal::SEGV, "SIGSEGV", "fault again"),
            (Signal::BUS, "SIGBUS", "fault again"),
            (Signal::FPE, "SIGFPE", "fault again"),
            (Signal::ILL, "SIGILL", "fault again"),
            (Signal::from_raw(0), "signal 0", "no such signal"),
            (Signal::from_raw(-3), "signal -3", "no such signal"),
            (Signal::from_raw(5000), "signal 5000", "no such signal"),
        ] {
            let error = Signals::new([signal]).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            let message = error.to_string();
            assert!(message.starts_with(&format!("cannot listen for {name}: ")), "{message}");
            assert!(message.contains(reason), "{message}");
        }
        assert_eq!(Signals::new([]).unwrap_err().kind(), ErrorKind::InvalidInput);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn real_time_signals_work_by_number() {
    isolated(async || {
        let last = Signal::from_raw(libc::SIGRTMAX());
        let mut signals = Signals::new([last]).unwrap();
        raise(last);
        assert_eq!(signals.recv().await, last);
        let error = Signals::new([Signal::from_raw(last.as_raw() + 1)]).unwrap_err();
        assert!(error.to_string().ends_with("no such signal"), "{error}");
    });
}
