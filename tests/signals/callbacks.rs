//! `add_signal_handler` and `remove_signal_handler`.

use std::cell::Cell;
use std::io::ErrorKind;
use std::rc::Rc;

use futures::StreamExt;
use futures::channel::mpsc::{UnboundedReceiver, unbounded};
use runtime::EventLoop;
use runtime::signal::Signal;

use crate::isolated;
use crate::support::{exceptions, in_own_process};
use crate::sys::{handler, raise, set_default};

/// Sets a callback that reports each call and then runs `then`. The reports end when it is dropped.
fn calls_of(signal: Signal, then: fn()) -> UnboundedReceiver<()> {
    let (sender, calls) = unbounded();
    let callback = move || {
        sender.unbounded_send(()).unwrap();
        then();
    };
    EventLoop::current().add_signal_handler(signal, callback).unwrap();
    calls
}

#[test]
fn a_callback_can_stop_run_forever() {
    in_own_process(|| {
        let event_loop = EventLoop::new().unwrap();
        event_loop.add_signal_handler(Signal::TERM, || EventLoop::current().stop()).unwrap();
        event_loop.call_soon(|| raise(Signal::TERM));
        event_loop.run_forever();
        assert!(event_loop.remove_signal_handler(Signal::TERM));
    });
}

#[test]
fn a_callback_runs_from_the_loop_once_for_each_delivery() {
    isolated(async || {
        let mut calls = calls_of(Signal::USR1, || {});
        (0..500).for_each(|_| raise(Signal::USR1));
        assert!(futures::poll!(calls.next()).is_pending());
        assert_eq!(calls.by_ref().take(500).count().await, 500);
        assert!(EventLoop::current().remove_signal_handler(Signal::USR1));
        assert_eq!(calls.count().await, 0);
    });
}

#[test]
fn a_second_callback_replaces_the_first() {
    isolated(async || {
        let first = calls_of(Signal::USR1, || {});
        let mut second = calls_of(Signal::USR1, || {});
        raise(Signal::USR1);
        assert_eq!(second.next().await, Some(()));
        assert_eq!(first.count().await, 0);
    });
}

#[test]
fn removal_restores_the_earlier_action_at_once() {
    isolated(async || {
        set_default(Signal::TERM);
        let event_loop = EventLoop::current();
        assert!(!event_loop.remove_signal_handler(Signal::TERM));
        let calls = calls_of(Signal::TERM, || {});
        raise(Signal::TERM);
        assert!(event_loop.remove_signal_handler(Signal::TERM));
        assert_eq!(handler(Signal::TERM), libc::SIG_DFL);
        assert!(!event_loop.remove_signal_handler(Signal::TERM));
        assert_eq!(calls.count().await, 0);
    });
}

#[test]
fn a_callback_that_removes_itself_never_runs_again() {
    isolated(async || {
        let remove = || assert!(EventLoop::current().remove_signal_handler(Signal::USR1));
        let calls = calls_of(Signal::USR1, remove);
        (0..3).for_each(|_| raise(Signal::USR1));
        assert_eq!(calls.count().await, 1);
    });
}

#[test]
fn a_panicking_callback_is_reported_and_stays() {
    isolated(async || {
        let reported = exceptions();
        let mut calls = calls_of(Signal::USR1, || panic!("bad configuration"));
        for round in 1..=2 {
            raise(Signal::USR1);
            assert_eq!(calls.next().await, Some(()));
            assert_eq!(reported.borrow().len(), round);
        }
        let report = &reported.borrow()[0];
        assert!(report.contains("bad configuration"), "{report}");
        assert!(report.contains(file!()), "{report}");
    });
}

#[test]
fn callbacks_go_with_their_loop() {
    in_own_process(|| {
        set_default(Signal::TERM);
        let held = Rc::new(Cell::new(0));
        runtime::block_on(async {
            let held = held.clone();
            EventLoop::current().add_signal_handler(Signal::TERM, move || held.set(1)).unwrap();
        });
        assert_eq!(Rc::strong_count(&held), 1);
        assert_eq!(handler(Signal::TERM), libc::SIG_DFL);
    });
}

#[test]
fn a_signal_that_cannot_be_caught_gets_no_callback() {
    let event_loop = EventLoop::new().unwrap();
    let error = event_loop.add_signal_handler(Signal::KILL, || {}).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(!event_loop.remove_signal_handler(Signal::KILL));
}
