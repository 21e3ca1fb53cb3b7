//! What happens when `block_on`'s future ends, and when a loop is closed.

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::rc::Rc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::future::join;
use runtime::time::{sleep, timeout};
use runtime::{EventLoop, Task, block_on, spawn, spawn_blocking, yield_now};

use crate::support::*;
use crate::{HOUR, Log, hold, ms, on_drop, panic_of, socket_pair};

#[test]
fn what_remains_is_dropped_and_the_loop_can_be_used_again() {
    with_every_loop(|event_loop| {
        for _ in 0..2 {
            let (held, (near, _far)) = (Rc::new(()), socket_pair());
            event_loop.block_on(async {
                let (timed, watching) = (held.clone(), held.clone());
                spawn(hold(held.clone())).detach();
                event_loop.call_later(HOUR, || drop(timed));
                event_loop.add_reader(&Rc::new(near), move || _ = watching.clone()).unwrap();
                ticks(1).await;
            });
            let left = event_loop.counters();
            assert_eq!((left.tasks, left.timers, left.descriptors), (0, 0, 0));
            assert_eq!(Rc::strong_count(&held), 1);
        }
    });
}

#[test]
fn cleanup_started_by_a_destructor_is_waited_for() {
    with_every_loop(|event_loop| {
        let log = Log::new();
        let (first, second) = (log.pusher("first"), log.pusher("second"));
        let clean_up = |then: Box<dyn FnOnce()>| {
            on_drop(|| EventLoop::current().spawn_cleanup(async { (sleep(ms(2)).await, then()).0 }))
        };
        // The first cleanup leaves an ordinary task, whose destructor starts the second.
        let leave_task = move || (first(), spawn(hold(clean_up(Box::new(second)))).detach()).0;
        event_loop.block_on(async { spawn(hold(clean_up(Box::new(leave_task)))).detach() });
        assert_eq!(log.take(), ["first", "second"]);
    });
}

#[test]
fn cleanup_is_dropped_at_the_close_limit() {
    for limit in [Duration::ZERO, ms(20)] {
        with(EventLoop::builder().close_limit(limit).virtual_time(), |event_loop| {
            let (log, began) = (Log::new(), Instant::now());
            let stuck = hold(on_drop(log.pusher("dropped")));
            event_loop.block_on(async { event_loop.spawn_cleanup(stuck) });
            assert_eq!(log.take(), ["dropped"]);
            assert!(began.elapsed() >= limit, "a virtual clock must not cut the limit short");
        });
    }
}

#[test]
fn destructors_may_spawn_and_panic_during_shutdown() {
    with_every_loop(|event_loop| {
        let (log, seen) = (Log::new(), exceptions_of(event_loop));
        let late = on_drop(log.pusher("spawned late"));
        event_loop.block_on(async {
            spawn(hold(on_drop(|| panic!("at shutdown")))).detach();
            spawn(hold(on_drop(|| spawn(hold(late)).detach()))).detach();
            spawn(hold(on_drop(log.pusher("after the panic")))).detach();
        });
        assert_eq!(log.take(), ["after the panic", "spawned late"]);
        assert_eq!(seen.borrow().len(), 1);
    });
}

#[test]
fn destructors_may_wake_and_cancel_during_shutdown() {
    with_every_loop(|event_loop| {
        let log = Log::new();
        event_loop.block_on(async {
            // One victim is older than the task that cancels it, and one is younger.
            let (sender, receiver) = runtime::sync::channel::<()>(1);
            let older = on_drop(log.pusher("older"));
            let older = spawn(async move { drop((receiver.recv().await, older)) });
            let younger = Rc::new(Cell::new(None::<Task<()>>));
            let (victim, done) = (younger.clone(), log.pusher("canceller"));
            spawn(hold(on_drop(move || {
                drop(sender);
                older.cancel();
                victim.take().unwrap().cancel();
                done();
            })))
            .detach();
            younger.set(Some(spawn(hold(on_drop(log.pusher("younger"))))));
            ticks(1).await;
        });
        let mut dropped = log.take();
        dropped.sort_unstable();
        assert_eq!(dropped, ["canceller", "older", "younger"]);
        assert_eq!(event_loop.counters().tasks, 0);
    });
}

#[test]
fn a_panic_in_the_main_future_comes_after_the_cleanup() {
    let log = Log::new();
    let cleaned = log.pusher("cleaned");
    let message = panic_of(|| {
        block_on(async {
            let _guard = on_drop(|| EventLoop::current().spawn_cleanup(async { cleaned() }));
            panic!("in main");
        })
    });
    assert_eq!((message.as_str(), log.take()), ("in main", vec!["cleaned"]));
    assert!(EventLoop::try_current().is_none());
}

#[test]
fn dropping_the_owner_closes_the_loop_though_its_tasks_hold_handles() {
    let (owner, log) = (EventLoop::new().unwrap(), Log::new());
    let handle = owner.clone();
    owner.spawn(hold((owner.clone(), on_drop(log.pusher("dropped"))))).detach();
    drop(owner);
    assert!(handle.is_closed());
    assert_eq!(log.take(), ["dropped"]);
    assert!(handle.add_reader(&Rc::new(socket_pair().0), || {}).is_err());
}

#[test]
fn an_owner_dropped_by_its_own_loop_closes_it_afterwards() {
    let owner = EventLoop::new().unwrap();
    let handle = owner.clone();
    handle.call_soon(|| {
        drop(owner);
        assert!(!EventLoop::current().is_closed());
    });
    handle.run_once();
    assert!(handle.is_closed());
}

#[test]
fn a_loop_can_be_dropped_inside_another() {
    on_every_backend(async || {
        let (outer, inner, log) = (EventLoop::current(), EventLoop::new().unwrap(), Log::new());
        inner.spawn(hold(on_drop(log.pusher("dropped")))).detach();
        drop(inner);
        ticks(1).await;
        assert_eq!((EventLoop::current(), log.take()), (outer, vec!["dropped"]));
    });
}

#[test]
fn a_task_keeps_its_wakes_while_it_closes_another_loop() {
    on_every_backend(async || {
        for moment in ["before", "during", "after", "never"] {
            let mut inner = Some(EventLoop::new().unwrap());
            let task = spawn(poll_fn(move |cx| {
                let Some(inner) = inner.take() else { return Poll::Ready(()) };
                let waker = cx.waker().clone();
                let wake_if = move |now| (now == moment).then(|| waker.wake_by_ref());
                let inside = wake_if.clone();
                inner.spawn_cleanup(async move { _ = (yield_now().await, inside("during")) });
                wake_if("before");
                drop(inner);
                wake_if("after");
                Poll::Pending
            }));
            ticks(3).await;
            assert_eq!(task.is_finished(), moment != "never", "{moment}");
        }
    });
}

#[test]
fn cancelling_the_task_that_owns_a_loop_closes_it() {
    let (owner, log) = (EventLoop::new().unwrap(), Log::new());
    let (handle, seen, cleaned) = (owner.clone(), exceptions_of(&owner), log.pusher("cleaned"));
    let task = handle.spawn(hold(owner));
    handle.spawn_cleanup(async { cleaned() });
    task.cancel();
    assert_eq!((handle.is_closed(), log.take(), seen.take()), (true, vec!["cleaned"], vec![]));
}

#[test]
fn cleanup_started_by_the_handlers_destructor_still_hears_other_threads() {
    let log = Log::new();
    let cleaned = log.pusher("cleaned");
    let clean_up = async {
        let (sender, receiver) = std::sync::mpsc::channel();
        let wait = spawn_blocking(move || receiver.recv().unwrap());
        join(wait, async { sender.send(()).unwrap() }).await;
        cleaned();
    };
    let guard = on_drop(|| EventLoop::current().spawn_cleanup(clean_up));
    let event_loop = EventLoop::new().unwrap();
    event_loop.set_exception_handler(move |_| _ = &guard);
    drop(event_loop);
    assert_eq!(log.take(), ["cleaned"]);
}

#[test]
fn each_unread_remote_callbacks_destructor_may_panic() {
    in_own_process(|| {
        let event_loop = EventLoop::new().unwrap();
        let seen = exceptions_of(&event_loop);
        for _ in 0..2 {
            let bomb = on_drop(|| panic!("unread"));
            event_loop.remote().call_soon(move || drop(bomb)).unwrap();
        }
        drop(event_loop);
        assert_eq!(seen.take().len(), 2);
    });
}

#[test]
fn awaiting_a_task_whose_loop_has_ended_panics() {
    let [task] = block_on(async { [spawn(pending::<()>())] });
    assert!(task.is_finished());
    assert!(panic_of(|| block_on(task)).ends_with("was cancelled when its loop ended"));
}

#[test]
fn awaiting_a_task_of_another_loop_panics() {
    let idle = EventLoop::new().unwrap();
    let wait = timeout(ms(10), idle.spawn(async {}));
    assert!(panic_of(|| _ = block_on(wait)).contains("belongs to another event loop"));
}
