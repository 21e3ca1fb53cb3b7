//! Memory comes back after a burst, although the object lives on and is not empty.

use std::future::pending;
use std::sync::mpsc;

use futures::FutureExt;
use runtime::sync::{Event, Semaphore, broadcast, unbounded};
use runtime::{EventLoop, TaskGroup, ThreadPool, yield_now};

use crate::support::heap::{bytes_in_process, bytes_in_use};
use crate::support::{in_own_process, on};

const BURST: usize = 100_000;

/// How many bytes dropping `value` frees.
fn held_by<T>(value: T) -> isize {
    let before = bytes_in_use();
    drop(value);
    before - bytes_in_use()
}

/// A future that has begun to wait.
fn waiting<F: Future + Unpin>(mut future: F) -> F {
    assert!((&mut future).now_or_never().is_none());
    future
}

#[test]
fn a_channel_shrinks_as_it_is_read() {
    let (sender, receiver) = unbounded();
    (0..BURST).for_each(|n| sender.try_send([n; 16]).unwrap());
    (0..BURST - 1).for_each(|n| assert_eq!(receiver.try_recv(), Ok([n; 16])));
    assert!(held_by((sender, receiver)) < 100_000);
}

#[test]
fn a_list_shrinks_as_its_waiters_are_cancelled() {
    let event = Event::new();
    let mut waits: Vec<_> = (0..BURST).map(|_| waiting(event.wait())).collect();
    let kept = [BURST - 1, BURST / 2, 0].map(|index| waits.swap_remove(index));
    drop(waits);
    assert!(held_by((event, kept)) < 100_000);
}

#[test]
fn a_list_shrinks_as_its_waiters_are_served() {
    let semaphore = Semaphore::new(0);
    let waits: Vec<_> = (0..BURST).map(|_| waiting(Box::pin(semaphore.acquire()))).collect();
    semaphore.add_permits(BURST);
    drop(waits);
    assert!(held_by(semaphore) < 100_000);
}

#[test]
fn a_broadcast_shrinks_as_its_subscribers_leave_and_its_messages_are_read() {
    on(EventLoop::builder(), async || {
        let news = broadcast(BURST);
        let mut last = (0..BURST).map(|_| news.subscribe()).collect::<Vec<_>>().pop().unwrap();
        for n in 0..BURST {
            news.send(n).await;
        }
        for n in 0..BURST - 1 {
            assert_eq!(last.recv().await, Some(Ok(n)));
        }
        assert!(held_by((news, last)) < 100_000);
    });
}

#[test]
fn a_thread_pools_queue_shrinks_as_its_calls_are_made() {
    let burst = async || {
        let (pool, before) = (ThreadPool::new(1), bytes_in_process());
        let [(begin, beginning), (_end, ending)] = [(); 2].map(|()| mpsc::channel::<()>());
        let _first = pool.run(move || beginning.recv());
        let calls: Vec<_> = (0..BURST).map(|n| pool.run(move || n)).collect();
        let _last = pool.run(move || ending.recv());
        drop(begin);
        for (n, call) in calls.into_iter().enumerate() {
            assert_eq!(call.await, n);
        }
        assert!(bytes_in_process() < before + 100_000);
    };
    in_own_process(|| on(EventLoop::builder(), burst));
}

#[test]
fn a_task_group_shrinks_as_its_results_are_taken() {
    on(EventLoop::builder(), async || {
        let mut group = TaskGroup::<(), String>::new();
        group.spawn(pending());
        (0..BURST).for_each(|_| group.spawn(async { Ok(()) }));
        yield_now().await;
        while group.len() > 1 {
            assert_eq!(group.next().await, Some(Ok(())));
        }
        assert!(held_by(group) < 100_000);
    });
}
