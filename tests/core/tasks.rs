//! Spawning, awaiting, cancelling and panicking.

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::hint::black_box;
use std::panic::AssertUnwindSafe;
use std::rc::Rc;
use std::{fmt, io, thread};

use futures::FutureExt;
use futures::task::LocalSpawnExt;
use proptest::prelude::*;
use runtime::{EventLoop, Task, block_on, spawn, yield_now};

use crate::support::*;
use crate::{Log, hold, on_drop, panic_of};

#[test]
fn tasks_take_turns_in_order() {
    on_every_backend(async || {
        let log = Log::new();
        let tasks = ["a", "b"].map(|name| {
            let log = log.clone();
            spawn(async move {
                log.push(name);
                yield_now().await;
                log.push(name);
                name.to_uppercase()
            })
        });
        assert_eq!(futures::future::join_all(tasks).await, ["A", "B"]);
        assert_eq!(log.take(), ["a", "b", "a", "b"]);
    });
}

#[test]
fn dropping_a_task_drops_its_whole_tree_at_once() {
    on_every_backend(async || {
        let log = Log::new();
        let leaf = on_drop(log.pusher("leaf"));
        let root = spawn(async { spawn(hold(leaf)).await });
        ticks(1).await;
        assert!(!root.is_finished());
        drop(root);
        assert_eq!((log.take(), EventLoop::current().counters().tasks), (vec!["leaf"], 0));
    });
}

#[test]
fn a_task_cancelled_before_its_first_turn_never_starts() {
    on_every_backend(async || {
        spawn(async { panic!("it started") }).cancel();
        ticks(2).await;
        assert_eq!(EventLoop::current().counters().tasks, 0);
    });
}

#[test]
fn a_task_that_cancels_itself_ends_at_its_next_wait() {
    on_every_backend(async || {
        let (own, log) = (Rc::new(Cell::new(None::<Task<()>>)), Log::new());
        let (handle, sink) = (own.clone(), log.clone());
        own.set(Some(spawn(async move {
            let _dropped = on_drop(sink.pusher("dropped"));
            drop(handle.take());
            sink.push("ran on");
            yield_now().await;
            sink.push("resumed");
        })));
        ticks(2).await;
        assert_eq!(log.take(), ["ran on", "dropped"]);
    });
}

#[test]
fn a_task_that_awaits_itself_panics() {
    on_every_backend(async || {
        let (own, seen) = (Rc::new(Cell::new(None::<Task<()>>)), exceptions());
        let handle = own.clone();
        own.set(Some(spawn(async move { handle.take().unwrap().await })));
        ticks(2).await;
        assert!(seen.borrow()[0].ends_with("awaits itself"));
    });
}

#[test]
fn a_panic_resumes_in_the_awaiter() {
    on_every_backend(async || {
        let task = spawn(async { std::panic::panic_any(7u8) });
        let payload = AssertUnwindSafe(task).catch_unwind().await.unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&7u8));
    });
}

#[test]
fn a_panic_that_nobody_awaits_is_reported_with_the_place_of_the_spawn() {
    on_every_backend(async || {
        let seen = exceptions();
        let (kept, line) = (spawn(async { panic!("kept") }), line!());
        spawn(async { panic!("detached") }).detach();
        ticks(1).await;
        drop(kept);
        let [detached, kept] = seen.take().try_into().unwrap();
        assert!(detached.ends_with("panicked: detached"), "{detached}");
        assert!(kept.contains(&format!("{}:{line}:", file!())) && kept.ends_with("kept"), "{kept}");
    });
}

#[test]
fn the_error_of_a_detached_task_reaches_the_handler() {
    on_every_backend(async || {
        let seen = Log::new();
        let sink = seen.clone();
        EventLoop::current().set_exception_handler(move |exception| {
            sink.push(exception.downcast_ref::<io::Error>().map(io::Error::kind));
        });
        let fail = || spawn(async { Err::<(), _>(io::Error::from(io::ErrorKind::NotFound)) });
        let finished_first = fail();
        fail().detach();
        spawn(async { io::Result::Ok(1) }).detach();
        ticks(1).await;
        finished_first.detach();
        assert_eq!(seen.take(), [Some(io::ErrorKind::NotFound); 2]);
    });
}

#[test]
fn a_destructor_may_wake_spawn_cancel_and_panic() {
    on_every_backend(async || {
        let (log, seen) = (Log::new(), exceptions());
        let other = spawn(hold(on_drop(log.pusher("cancelled"))));
        let (waker, spawned) =
            (poll_fn(|cx| cx.waker().clone().into()).await, log.pusher("spawned"));
        drop(spawn(hold(on_drop(move || {
            waker.wake();
            spawn(async { spawned() }).detach();
            other.cancel();
            panic!("in a destructor");
        }))));
        ticks(1).await;
        assert_eq!(log.take(), ["cancelled", "spawned"]);
        assert_eq!(seen.borrow().len(), 1);
    });
}

#[test]
fn misuse_panics_at_the_callers_line_and_says_what_to_do() {
    in_own_process(|| {
        let (sender, places) = std::sync::mpsc::channel();
        std::panic::set_hook(Box::new(move |info| {
            sender.send(info.location().unwrap().file().to_owned()).unwrap();
        }));
        let closed = EventLoop::new().unwrap().clone();
        let messages = [
            panic_of(|| drop(spawn(async {}))),
            panic_of(|| drop(EventLoop::current())),
            panic_of(|| block_on(async { block_on(async {}) })),
            panic_of(|| drop(closed.spawn(async {}))),
            panic_of(|| closed.run_once()),
            panic_of(|| drop(runtime::time::interval(std::time::Duration::ZERO))),
        ];
        drop(std::panic::take_hook());
        let advice = ["block_on", "block_on", "`.await`", "closed", "closed", "more than zero"];
        for (message, advice) in messages.iter().zip(advice) {
            assert!(message.contains(advice), "{message}");
        }
        assert_eq!(Vec::from_iter(places), [file!(); 6]);
    });
}

fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    thread::Builder::new().stack_size(1 << 20).spawn(test).unwrap().join().unwrap();
}

#[test]
fn a_long_chain_of_tasks_is_cancelled_without_recursion() {
    on_a_small_stack(|| {
        block_on(async {
            let chain = (0..100_000).fold(spawn(pending::<()>()), |next, _| spawn(next));
            ticks(1).await;
            drop(chain);
            assert_eq!(EventLoop::current().counters().tasks, 0);
        });
    });
}

#[test]
fn a_long_chain_of_results_is_dropped_without_recursion() {
    struct Link(#[allow(dead_code)] Option<Task<Link>>, #[allow(dead_code)] Rc<()>);
    on_a_small_stack(|| {
        let links = Rc::new(());
        let chain = block_on(async {
            let link = |next, _| Some(spawn(std::future::ready(Link(next, links.clone()))));
            let chain = (0..100_000).fold(None, link);
            ticks(1).await;
            chain
        });
        drop(chain);
        assert_eq!(Rc::strong_count(&links), 1);
    });
}

#[test]
fn a_large_future_is_not_copied_down_the_stack() {
    async fn large() -> u8 {
        let buffer = [1; 128 << 10];
        yield_now().await;
        black_box(&buffer)[0]
    }
    on_a_small_stack(|| {
        assert_eq!(block_on(large()), 1);
        assert_eq!(block_on(async { spawn(large()).await }), 1);
    });
}

#[test]
fn the_loop_is_a_local_spawner() {
    on_every_backend(async || {
        let shared = Rc::new(5);
        let handle = EventLoop::current().spawn_local_with_handle(async move { *shared }).unwrap();
        assert_eq!(handle.await, 5);
    });
    let closed = EventLoop::new().unwrap().clone();
    assert!(closed.spawn_local(async {}).is_err());
}

proptest! {
    #![proptest_config(seeded(200))]

    /// Each step spawns a task that yields so often, or ends one in some way, or lets all run.
    #[test]
    fn every_task_is_dropped_once(steps in prop::collection::vec((0..5u8, 0..6usize), 0..80)) {
        let (log, mut spawned) = (Log::new(), 0);
        on(EventLoop::builder(), async || {
            let mut tasks = Vec::new();
            for (step, n) in steps {
                match step {
                    0 if n < tasks.len() => drop(tasks.swap_remove(n)),
                    1 if n < tasks.len() => Task::detach(tasks.swap_remove(n)),
                    2 if n < tasks.len() => tasks.swap_remove(n).await,
                    3 => yield_now().await,
                    _ => {
                        let dropped = on_drop(log.pusher(spawned));
                        spawned += 1;
                        tasks.push(spawn(async move {
                            let _dropped = dropped;
                            for _ in 0..n {
                                yield_now().await;
                            }
                        }));
                    }
                }
            }
        });
        let mut dropped = log.take();
        dropped.sort();
        prop_assert_eq!(dropped, Vec::from_iter(0..spawned));
    }
}

#[test]
fn an_error_whose_destructor_panics_does_not_end_a_loop_that_has_no_handler() {
    struct Bomb;
    impl fmt::Display for Bomb {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an error that this test expects")
        }
    }
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("in a destructor");
        }
    }
    let reports = block_on(async {
        spawn(async { Err::<(), _>(Bomb) }).detach();
        ticks(1).await;
        let seen = exceptions();
        spawn(async { Err::<(), _>("next") }).detach();
        ticks(1).await;
        seen.take()
    });
    assert_eq!(reports.len(), 1);
}
