//! `spawn_blocking` and `ThreadPool`.

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::join_all;
use runtime::sync::{ThreadReceiver, ThreadSender, thread_channel};
use runtime::time::{now, sleep, timeout};
use runtime::{ThreadPool, block_on, spawn_blocking};

use crate::support::{heap, in_own_process, in_virtual_time, on_every_backend};

const HOUR: Duration = Duration::from_secs(3600);

/// A function that blocks until the sender is dropped, and a receiver that hears it begin.
fn stuck() -> (impl FnOnce() + Send, ThreadReceiver<()>, mpsc::Sender<()>) {
    let ((begin, began), (release, gate)) = (thread_channel(1), mpsc::channel());
    let function = move || {
        begin.send(()).unwrap();
        gate.recv().unwrap_err();
    };
    (function, began, release)
}

/// Keeps `sender` until the calling thread ends.
fn keep_for_life(sender: ThreadSender<()>) {
    thread_local!(static KEPT: std::cell::Cell<Option<ThreadSender<()>>> = const {
        std::cell::Cell::new(None)
    });
    KEPT.set(Some(sender));
}

#[test]
fn the_loop_goes_on_while_a_call_blocks() {
    on_every_backend(async || {
        let (sender, receiver) = mpsc::channel();
        // ANCHOR: spawn_blocking
        let answer = spawn_blocking(move || receiver.recv());
        sleep(Duration::from_millis(1)).await;
        sender.send(42).unwrap();
        assert_eq!(answer.await, Ok(42));
        // ANCHOR_END: spawn_blocking
    });
}

#[test]
fn a_panic_resumes_in_the_awaiter_and_the_thread_serves_on() {
    on_every_backend(async || {
        ThreadPool::current().set_max_threads(1);
        let call = AssertUnwindSafe(spawn_blocking(|| panic!("on a thread")));
        assert_eq!(call.catch_unwind().await.unwrap_err().downcast_ref(), Some(&"on a thread"));
        assert_eq!(spawn_blocking(|| 7).await, 7);
    });
}

#[test]
fn a_panic_in_dropping_an_unwanted_result_costs_no_thread() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("in a destructor");
        }
    }
    on_every_backend(async || {
        let (pool, (function, mut began, release)) = (ThreadPool::new(1), stuck());
        let call = pool.run(|| (function(), Bomb));
        began.recv().await;
        drop((call, release));
        assert_eq!(pool.run(|| 7).await, 7);
    });
}

#[test]
fn calls_that_wait_for_each_other_all_get_a_thread() {
    on_every_backend(async || {
        for _ in 0..3 {
            let barrier = Arc::new(Barrier::new(20));
            let calls = (0..20).map(|_| {
                let barrier = barrier.clone();
                spawn_blocking(move || barrier.wait().is_leader())
            });
            assert_eq!(join_all(calls).await.into_iter().filter(|&led| led).count(), 1);
        }
    });
}

#[test]
fn a_pool_never_grows_past_its_limit() {
    on_every_backend(async || {
        let pool = ThreadPool::new(3);
        let calls = (0..2000).map(|n| pool.run(move || (n, thread::current().id())));
        let (numbers, threads): (Vec<_>, HashSet<_>) = join_all(calls).await.into_iter().unzip();
        assert!(numbers.into_iter().eq(0..2000));
        assert!(threads.len() <= 3 && pool.threads() <= 3);
    });
}

#[test]
fn a_changed_limit_takes_effect() {
    on_every_backend(async || {
        let (pool, (function, mut began, release)) = (ThreadPool::new(1), stuck());
        let first = pool.run(function);
        began.recv().await;
        let second = pool.run(move || drop(release));
        pool.set_max_threads(2);
        futures::join!(first, second);

        pool.set_max_threads(1);
        let threads = join_all((0..100).map(|_| pool.run(|| thread::current().id()))).await;
        assert_eq!(HashSet::<_>::from_iter(threads).len(), 1);
    });
}

#[test]
fn idle_threads_end_and_new_ones_start() {
    on_every_backend(async || {
        ThreadPool::current().set_idle_timeout(Duration::from_millis(1));
        for _ in 0..3 {
            let (sender, mut life) = thread_channel(1);
            spawn_blocking(|| keep_for_life(sender)).await;
            assert_eq!(life.recv().await, None);
            assert_eq!(ThreadPool::current().threads(), 0);
        }
    });
}

#[test]
fn no_call_is_lost_as_threads_come_and_go() {
    on_every_backend(async || {
        let pool = ThreadPool::new(2);
        pool.set_idle_timeout(Duration::ZERO);
        for n in 0..200 {
            // Pauses of every length around the time that a thread lingers.
            let start = Instant::now();
            while start.elapsed() < Duration::from_micros(n) {}
            assert_eq!(pool.run(move || n).await, n);
        }
    });
}

#[test]
fn idle_threads_end_with_their_loop() {
    let (sender, mut life) = thread_channel(1);
    block_on(async {
        ThreadPool::current().set_idle_timeout(HOUR);
        spawn_blocking(|| keep_for_life(sender)).await;
    });
    assert_eq!(block_on(timeout(Duration::from_secs(60), life.recv())), Ok(None));
}

#[test]
fn a_call_that_is_cancelled_before_it_begins_never_runs() {
    on_every_backend(async || {
        ThreadPool::current().set_max_threads(1);
        let ((function, mut began, release), (sender, ran)) = (stuck(), mpsc::channel());
        let _first = spawn_blocking(function);
        began.recv().await;
        drop(spawn_blocking(move || sender.send(())));
        assert_eq!(ran.try_recv(), Err(mpsc::TryRecvError::Disconnected));
        drop(release);
        assert_eq!(spawn_blocking(|| 7).await, 7);
    });
}

#[test]
fn cancelled_calls_do_not_pile_up_behind_a_stuck_thread() {
    let (pool, (function, mut began, _release)) = (ThreadPool::new(1), stuck());
    let _first = pool.run(function);
    block_on(began.recv());
    let before = heap::bytes_in_use();
    (0..20_000).for_each(|_| drop(pool.run(|| ())));
    assert!(heap::bytes_in_use() < before + (16 << 10));
}

#[test]
fn exit_does_not_wait_for_a_stuck_thread() {
    let (function, mut began, release) = stuck();
    let event_loop = runtime::EventLoop::builder().close_limit(HOUR).build().unwrap();
    event_loop.block_on(async {
        spawn_blocking(function).detach();
        began.recv().await;
    });
    drop(event_loop);
    assert_eq!(began.try_recv(), Err(runtime::sync::TryRecvError::Empty), "it is still stuck");
    drop(release);
}

#[test]
fn a_virtual_clock_does_not_jump_while_a_call_is_outstanding() {
    in_virtual_time(async || {
        let start = now();
        let call = spawn_blocking(|| thread::sleep(Duration::from_millis(20)));
        assert_eq!(timeout(HOUR, call).await, Ok(()));
        assert!(now() - start < HOUR);

        // A call that has finished holds the clock no longer, though nobody has awaited it.
        let call = spawn_blocking(|| 7);
        sleep(HOUR).await;
        assert!(call.is_finished());
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_program_that_makes_no_blocking_call_starts_no_thread() {
    in_own_process(|| {
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        let before = threads();
        block_on(async {
            let _unused = (ThreadPool::current(), runtime::io::stdin(), runtime::io::stdout());
            runtime::spawn(sleep(Duration::from_millis(1))).await;
            assert_eq!(threads(), before);
            spawn_blocking(|| ()).await;
            assert!(threads() > before);
        });
    });
}
