//! `call_soon` and its kin, running and stopping, and the exception handler.

use std::future::poll_fn;
use std::process::Command;
use std::rc::Rc;
use std::time::{Duration, Instant};

use runtime::{EndOfTick, EventLoop, Exception, spawn, yield_now};

use crate::support::*;
use crate::{HOUR, Log, ms, on_drop, panic_of};

fn stop() {
    EventLoop::current().stop();
}

#[test]
fn callbacks_and_tasks_share_one_queue() {
    with_every_loop(|event_loop| {
        let log = Log::new();
        event_loop.call_soon(log.pusher(1));
        let second = log.pusher(2);
        event_loop.spawn(async { second() }).detach();
        event_loop.call_soon(log.pusher(3));
        assert_eq!(log.take(), [0; 0]);
        event_loop.run_once();
        assert_eq!(log.take(), [1, 2, 3]);
    });
}

#[test]
fn timed_callbacks_run_by_deadline_and_ties_in_order() {
    with_every_loop(|event_loop| {
        let (log, now) = (Log::new(), Instant::now());
        for (entry, delay) in [(4, 9), (2, 3), (3, 3), (1, 0)] {
            event_loop.call_at(now + ms(delay), log.pusher(entry));
        }
        event_loop.call_at(now - ms(5), log.pusher(0));
        event_loop.call_later(ms(10), stop);
        event_loop.run_forever();
        assert_eq!(log.take(), [0, 1, 2, 3, 4]);
        assert!(now.elapsed() >= ms(10));
    });
}

#[test]
fn a_cancelled_callback_is_dropped_at_once_and_never_runs() {
    with_every_loop(|event_loop| {
        let (log, held) = (Log::new(), Rc::new(()));
        let share = held.clone();
        let later = event_loop.call_later(HOUR, move || drop(share));
        event_loop.call_soon(log.pusher("cancelled")).cancel();
        drop(event_loop.call_soon(log.pusher("handle dropped")));
        later.cancel();
        assert_eq!((Rc::strong_count(&held), event_loop.counters().timers), (1, 0));
        event_loop.run_once();
        assert_eq!(log.take(), ["handle dropped"]);
    });
}

#[test]
fn a_callback_can_cancel_one_that_is_due_in_the_same_tick() {
    with_every_loop(|event_loop| {
        let (log, now) = (Log::new(), Instant::now());
        let victim = event_loop.call_at(now, log.pusher("victim"));
        event_loop.call_at(now - ms(1), move || victim.cancel());
        event_loop.call_at(now, stop);
        event_loop.run_forever();
        assert!(log.take().is_empty());
    });
}

#[test]
fn an_old_handle_cancels_nothing_new() {
    with_every_loop(|event_loop| {
        let log = Log::new();
        let old = event_loop.call_soon(log.pusher("old"));
        event_loop.run_once();
        event_loop.call_soon(log.pusher("new"));
        old.cancel();
        event_loop.run_once();
        assert_eq!(log.take(), ["old", "new"]);
    });
}

#[test]
fn a_stale_waker_does_not_fire_a_timed_callback_early() {
    on_every_backend(async || {
        let stale = spawn(poll_fn(|cx| cx.waker().clone().into())).await;
        let log = Log::new();
        EventLoop::current().call_later(HOUR, log.pusher("early"));
        stale.wake();
        ticks(2).await;
        assert!(log.take().is_empty());
    });
}

#[test]
fn stop_ends_the_tick_and_leaves_the_rest_for_next_time() {
    with_every_loop(|event_loop| {
        let log = Log::new();
        let next = log.pusher("next run");
        event_loop.call_soon(|| {
            stop();
            EventLoop::current().call_soon(next);
        });
        event_loop.call_soon(log.pusher("same tick"));
        event_loop.run_forever();
        assert_eq!(log.take(), ["same tick"]);
        event_loop.stop();
        event_loop.run_forever();
        assert_eq!(log.take(), ["next run"]);
        event_loop.stop();
        event_loop.run_once(); // There is nothing to do, and it does not wait.
        assert!(!event_loop.is_running());
    });
}

#[test]
fn stop_under_block_on_is_refused() {
    assert!(panic_of(|| runtime::block_on(async { stop() })).contains("run_forever"));
}

#[test]
fn a_panic_goes_to_the_handler_with_its_place_and_the_loop_goes_on() {
    with_every_loop(|event_loop| {
        let (seen, log) = (Log::new(), Log::new());
        let sink = seen.clone();
        event_loop.set_exception_handler(move |exception| sink.push(exception));
        let (_, line) = (event_loop.call_soon(|| panic!("oh no")), line!());
        event_loop.call_soon(log.pusher("after"));
        event_loop.run_once();
        let [exception] = seen.take().try_into().unwrap();
        assert!(exception.is_panic() && exception.to_string().ends_with("panicked: oh no"));
        assert_eq!(exception.location().map(|at| (at.file(), at.line())), Some((file!(), line)));
        assert_eq!(log.take(), ["after"]);
    });
}

#[test]
fn the_handler_may_report_and_panic() {
    on_every_backend(async || {
        let (log, event_loop) = (Log::new(), EventLoop::current());
        let sink = log.clone();
        event_loop.set_exception_handler(move |exception| {
            sink.push(exception.to_string());
            if exception.to_string() == "first: x" {
                EventLoop::current().call_exception_handler(Exception::new("second", "y"));
                panic!("in the handler");
            }
        });
        event_loop.call_exception_handler(Exception::new("first", "x"));
        assert_eq!(log.take(), ["first: x", "second: y"]);
    });
}

#[test]
fn with_no_handler_a_failure_is_printed_with_its_place() {
    const NAME: &str = "callbacks::with_no_handler_a_failure_is_printed_with_its_place";
    if std::env::var_os("FAIL_NOW").is_some() {
        return runtime::block_on(async {
            spawn(async { Err::<(), _>("disk full") }).named("saver").detach();
            yield_now().await;
        });
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    let stderr = again.args(["--exact", NAME]).env("FAIL_NOW", "1").output().unwrap().stderr;
    let stderr = String::from_utf8(stderr).unwrap();
    assert!(
        stderr.starts_with(&format!("selio: the task \"saver\" from {}:", file!())),
        "{stderr}"
    );
    assert!(stderr.ends_with(" failed: disk full\n"), "{stderr}");
}

struct Hook(Log<&'static str>);

impl EndOfTick for Hook {
    fn run(self: Rc<Self>) {
        self.0.push("hook");
    }
}

#[test]
fn an_end_of_tick_hook_runs_once_after_the_ticks_work() {
    with_every_loop(|event_loop| {
        let log = Log::new();
        event_loop.at_end_of_tick(Rc::new(Hook(log.clone())));
        event_loop.call_soon(log.pusher("callback"));
        event_loop.run_once();
        event_loop.call_later(Duration::ZERO, log.pusher("later"));
        event_loop.run_once();
        assert_eq!(log.take(), ["callback", "hook", "later"]);
    });
}

#[test]
fn a_hook_added_by_a_destructor_at_shutdown_still_runs() {
    let log = Log::new();
    let hook = Rc::new(Hook(log.clone()));
    runtime::block_on(async {
        spawn(crate::hold(on_drop(|| EventLoop::current().at_end_of_tick(hook)))).detach();
    });
    assert_eq!(log.take(), ["hook"]);
}

#[test]
fn each_loop_has_its_own_local_values() {
    let (one, other) = (EventLoop::new().unwrap(), EventLoop::new().unwrap());
    let local = one.local::<std::cell::Cell<u8>>();
    local.set(7);
    assert_eq!(one.local::<std::cell::Cell<u8>>().get(), 7);
    assert_eq!(other.local::<std::cell::Cell<u8>>().get(), 0);
    drop(one);
    assert_eq!(Rc::strong_count(&local), 1);
}

#[test]
#[allow(unsafe_code)]
fn the_environment_picks_the_back_end() {
    in_own_process(|| {
        // SAFETY: this process runs one test, and its other threads only wait.
        let choose = |name| unsafe { std::env::set_var("SELIO_SELECTOR", name) };
        choose("poll");
        let backend = runtime::block_on(async { EventLoop::current().backend() });
        assert_eq!(backend, runtime::Backend::Poll);
        choose("epol");
        let error = EventLoop::new().unwrap_err().to_string();
        assert!(error.contains("SELIO_SELECTOR") && error.contains("epol"), "{error}");
        choose("");
        assert_eq!(EventLoop::new().unwrap().backend(), runtime::Backend::available()[0]);
    });
}

#[test]
fn a_stale_waker_does_not_reorder_timed_callbacks() {
    with_every_loop(|event_loop| {
        let (log, now) = (Log::new(), Instant::now());
        let stale = event_loop.block_on(async {
            spawn(async { (yield_now().await, poll_fn(|cx| cx.waker().clone().into()).await).1 })
                .await
        });
        (1..=4).for_each(|n| _ = event_loop.call_at(now - ms(n), log.pusher(n)));
        stale.wake();
        event_loop.run_once();
        assert_eq!(log.take(), [4, 3, 2, 1]);
    });
}

#[test]
fn a_callback_cancelled_between_runs_does_not_reorder_later_ones() {
    with(EventLoop::builder().virtual_time(), |event_loop| {
        let (log, now) = (Log::new(), event_loop.time());
        event_loop.call_at(now + ms(1), log.pusher(1)).cancel();
        event_loop.stop();
        event_loop.run_once(); // This frees its slot for the next.
        event_loop.call_at(now + ms(3), log.pusher(3));
        event_loop.call_at(now + ms(2), log.pusher(2));
        let real_time = event_loop.hold_clock();
        std::thread::sleep(ms(3));
        drop(real_time);
        event_loop.call_soon(log.pusher(0));
        event_loop.run_once();
        assert_eq!(log.take(), [0, 2, 3]);
    });
}
