//! Wakers and `Remote`, from other threads.

use std::cell::RefCell;
use std::future::{pending, poll_fn};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Poll, Waker};
use std::thread;

use futures::channel::oneshot;
use futures::task::SpawnExt;
use runtime::{EventLoop, LoopClosed, Remote, block_on, spawn, yield_now};

use crate::support::*;
use crate::{hold, on_drop, panic_of};

async fn own_waker() -> Waker {
    poll_fn(|cx| Poll::Ready(cx.waker().clone())).await
}

#[test]
fn no_wake_from_another_thread_is_lost() {
    on_every_path(async || {
        let (count, waker) = (Arc::new(AtomicUsize::new(0)), own_waker().await);
        let (ask, asked) = mpsc::channel();
        let counter = count.clone();
        let other = thread::spawn(move || {
            for () in asked {
                counter.fetch_add(1, Ordering::Relaxed);
                waker.wake_by_ref();
            }
        });
        for round in 1..=1000 {
            ask.send(()).unwrap();
            let answered = || count.load(Ordering::Relaxed) == round;
            poll_fn(|_| if answered() { Poll::Ready(()) } else { Poll::Pending }).await;
        }
        drop(ask);
        other.join().unwrap();
    });
}

#[test]
fn each_threads_callbacks_run_once_and_in_order() {
    type Seen = RefCell<[Vec<usize>; 4]>;
    on_every_path(async || {
        let event_loop = EventLoop::current();
        let finishes = [0, 1, 2, 3].map(|sender| {
            let (remote, (finish, finished)) = (event_loop.remote(), oneshot::channel());
            thread::spawn(move || {
                for n in 0..2000 {
                    let note =
                        move || EventLoop::current().local::<Seen>().borrow_mut()[sender].push(n);
                    remote.call_soon(note).unwrap();
                }
                remote.call_soon(|| finish.send(()).unwrap()).unwrap();
            });
            finished
        });
        futures::future::try_join_all(finishes).await.unwrap();
        assert!(
            event_loop.local::<Seen>().take().iter().all(|seen| seen.iter().copied().eq(0..2000))
        );
    });
}

/// Runs `test` beside a loop on another thread, which then ends.
fn with_remote<T>(test: impl FnOnce(&Remote) -> T) -> T {
    let (_watchdog, (sender, receiver)) = (Watchdog::start(), mpsc::channel());
    let other = thread::spawn(move || {
        let event_loop = EventLoop::new().unwrap();
        sender.send(event_loop.remote()).unwrap();
        event_loop.run_forever();
    });
    let remote = receiver.recv().unwrap();
    let output = test(&remote);
    remote.call_soon(|| EventLoop::current().stop()).unwrap();
    other.join().unwrap();
    output
}

#[test]
fn a_remote_task_need_not_be_send() {
    with_remote(|remote| {
        // ANCHOR: remote
        let task = remote.spawn(async || {
            let local = Rc::new(6);
            yield_now().await;
            *local * 7
        });
        assert_eq!(runtime::block_on(task), Ok(42));
        // ANCHOR_END: remote
        assert_eq!(block_on(remote.spawn_with_handle(async { 8 }).unwrap()), 8);
    });
}

#[test]
fn a_remote_panic_resumes_in_the_awaiter() {
    with_remote(|remote| {
        assert_eq!(panic_of(|| _ = block_on(remote.spawn(async || panic!("far off")))), "far off");
    });
}

#[test]
fn dropping_a_remote_task_cancels_it() {
    with_remote(|remote| {
        let (sender, events) = mpsc::channel();
        let task = remote.spawn(move || {
            sender.send("started").unwrap();
            hold(on_drop(move || sender.send("dropped").unwrap()))
        });
        assert_eq!(events.recv(), Ok("started"));
        drop(task);
        assert_eq!(events.recv(), Ok("dropped"));
    });
}

#[test]
fn a_closed_loop_answers_with_an_error() {
    let (remote, unfinished) = with_remote(|remote| (remote.clone(), remote.spawn(pending::<()>)));
    assert_eq!(block_on(unfinished), Err(LoopClosed));
    assert_eq!(remote.call_soon(|| {}), Err(LoopClosed));
    assert_eq!(block_on(remote.spawn(async || {})), Err(LoopClosed));
}

#[test]
fn a_waker_that_outlives_its_loop_is_harmless() {
    let waker = block_on(async { spawn(own_waker()).await });
    waker.wake_by_ref();
    on_every_backend(async || {
        let _bystander = spawn(pending::<()>());
        ticks(1).await;
        let before = EventLoop::current().counters().polls;
        waker.wake_by_ref();
        yield_now().await;
        assert_eq!(EventLoop::current().counters().polls, before + 1);
    });
    thread::spawn(|| waker.wake()).join().unwrap();
}

#[test]
fn a_thread_locals_destructor_may_wake_and_run_loops() {
    thread_local!(static LAST_WORDS: RefCell<Option<Box<dyn std::any::Any>>> = RefCell::default());
    on_every_backend(async || {
        let (sender, receiver) = oneshot::channel();
        let other = thread::spawn(|| {
            let speak = || sender.send(block_on(async { spawn(async { 7 }).await })).unwrap();
            LAST_WORDS.set(Some(Box::new(on_drop(speak))));
            block_on(ticks(1));
        });
        assert_eq!(receiver.await, Ok(7));
        other.join().unwrap();
    });
}

#[test]
fn wakes_may_race_with_the_end_of_the_loop() {
    let (sender, wakers) = mpsc::channel::<Waker>();
    let other = thread::spawn(|| {
        wakers.into_iter().for_each(|waker| (0..200).for_each(|_| waker.wake_by_ref()));
    });
    for round in 0..200 {
        let output = block_on(async {
            sender.send(spawn(own_waker()).await).unwrap();
            spawn(async move { round }).await
        });
        assert_eq!(output, round);
    }
    drop(sender);
    other.join().unwrap();
}
