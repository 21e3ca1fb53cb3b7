//! `ctrl_c` listens from its first call until one returns a Ctrl-C or the loop ends.

use futures::FutureExt;
use runtime::signal::{Signal, ctrl_c};
use runtime::{block_on, spawn, yield_now};

use crate::isolated;
use crate::support::in_own_process;
use crate::sys::{handler, raise, set_default};

#[test]
fn it_listens_from_the_call_and_not_from_the_first_poll() {
    isolated(async || {
        let interrupted = ctrl_c();
        raise(Signal::INT);
        interrupted.await.unwrap();
    });
}

#[test]
fn one_that_comes_between_calls_goes_to_the_next_call() {
    isolated(async || {
        let mut rounds = 0;
        // ANCHOR: select
        loop {
            futures::select_biased! {
                interrupted = ctrl_c().fuse() => break interrupted.unwrap(),
                () = yield_now().fuse() => rounds += 1,
            }
            if rounds == 3 {
                raise(Signal::INT); // No call is waiting, yet it is not lost.
            }
        }
        // ANCHOR_END: select
        assert_eq!(rounds, 3);
    });
}

#[test]
fn one_ends_every_waiting_call_and_a_second_has_the_earlier_action() {
    isolated(async || {
        set_default(Signal::INT);
        let (first, second, unpolled) = (spawn(ctrl_c()), spawn(ctrl_c()), ctrl_c());
        yield_now().await;
        raise(Signal::INT);
        first.await.unwrap();
        assert_eq!(handler(Signal::INT), libc::SIG_DFL);
        second.await.unwrap();
        unpolled.await.unwrap();
    });
}

#[test]
fn a_later_call_waits_for_a_new_one() {
    isolated(async || {
        for _ in 0..3 {
            assert!(ctrl_c().now_or_never().is_none());
            raise(Signal::INT);
            ctrl_c().await.unwrap();
        }
    });
}

#[test]
fn the_earlier_action_is_back_when_the_loop_ends() {
    in_own_process(|| {
        set_default(Signal::INT);
        block_on(async {
            assert!(ctrl_c().now_or_never().is_none());
            assert_ne!(handler(Signal::INT), libc::SIG_DFL);
        });
        assert_eq!(handler(Signal::INT), libc::SIG_DFL);
    });
}

#[test]
fn it_can_be_called_before_there_is_a_loop() {
    in_own_process(|| {
        let press = async {
            yield_now().await;
            raise(Signal::INT);
        };
        block_on(futures::future::join(ctrl_c(), press)).0.unwrap();
    });
}
