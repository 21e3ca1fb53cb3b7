//! Memory and descriptors follow what is alive.

use std::future::{pending, ready};
use std::hint::black_box;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::rc::Rc;

use futures::future::join_all;
use futures::stream::FuturesUnordered;
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, StreamExt, poll};
use runtime::io::Async;
use runtime::time::sleep;
use runtime::{EventLoop, block_on, spawn};

use crate::support::heap::{Counting, allocations, bytes_in_use};
use crate::support::*;
use crate::{HOUR, ms, socket_pair};

#[global_allocator]
static HEAP: Counting = Counting;

/// How many bytes 10,000 rounds leave allocated, once the first 100 have warmed the loop up.
async fn growth(mut round: impl AsyncFnMut()) -> isize {
    let mut before = 0;
    for number in 0..10_100 {
        if number == 100 {
            before = bytes_in_use();
        }
        round().await;
    }
    bytes_in_use() - before
}

#[test]
fn cancelled_timers_and_tasks_take_no_memory() {
    on_every_backend(async || {
        assert!(growth(async || assert!(poll!(sleep(HOUR)).is_pending())).await < 4096);
        let spawn_and_cancel = async || {
            EventLoop::current().call_later(HOUR, || {}).cancel();
            drop(spawn(pending::<()>()));
            runtime::yield_now().await;
        };
        assert!(growth(spawn_and_cancel).await < 4096);
    });
}

#[test]
fn timers_cancelled_while_the_loop_is_not_running_take_no_memory() {
    let event_loop = EventLoop::new().unwrap();
    let before = bytes_in_use();
    for _ in 0..10_000 {
        event_loop.call_later(HOUR, || {}).cancel();
        let sleeper = event_loop.spawn(sleep(HOUR));
        event_loop.run_once();
        sleeper.cancel();
    }
    assert!(bytes_in_use() - before < 4096);
}

#[test]
fn a_large_task_gives_its_memory_back_when_it_ends() {
    on(EventLoop::builder(), async || {
        let large = async |bytes: [u8; 3000]| _ = black_box(bytes);
        let before = bytes_in_use();
        join_all((0..100).map(|_| spawn(large([0; 3000])))).await;
        assert!(bytes_in_use() - before < 100 * 1000);
    });
}

#[test]
fn cancelled_waiters_take_no_memory() {
    on_every_backend(async || {
        let (near, _far) = socket_pair();
        let mut near = Async::new(near).unwrap();
        // Each `FuturesUnordered` polls with a waker of its own.
        let wait = async || {
            assert!(poll!(FuturesUnordered::from_iter([near.readable()]).next()).is_pending())
        };
        assert!(growth(wait).await < 4096);
        let read = async || {
            assert!(poll!(FuturesUnordered::from_iter([near.read(&mut [0])]).next()).is_pending())
        };
        assert!(growth(read).await < 4096);
    });
}

#[test]
fn cancelled_reads_of_a_shared_stream_take_no_memory_and_displace_nobody() {
    on_every_backend(async || {
        let (near, mut far) = socket_pair();
        let near = Rc::new(Async::new(near).unwrap());
        let read = async |near: Rc<Async<UnixStream>>| (&*near).read(&mut [0]).await.unwrap();
        let patient = spawn(read(near.clone()));
        let give_up = async || {
            assert!(poll!(FuturesUnordered::from_iter([read(near.clone())]).next()).is_pending());
            ticks(1).await;
        };
        assert!(growth(give_up).await < 100_000);
        far.write_all(b"x").unwrap();
        assert_eq!(patient.await, 1);
    });
}

#[test]
fn memory_comes_back_after_a_burst() {
    on(EventLoop::builder(), async || {
        let before = bytes_in_use();
        let tasks: Vec<_> = (0..100_000).map(|_| spawn(sleep(ms(1)))).collect();
        let peak = bytes_in_use() - before;
        for task in tasks {
            task.await;
        }
        until(|| bytes_in_use() - before < peak / 20).await;
    });
}

#[test]
fn a_request_allocates_nothing() {
    on_every_backend(async || {
        let (near, far) = UnixStream::pair().unwrap();
        let (mut near, mut far) = (Async::new(near).unwrap(), Async::new(far).unwrap());
        let _server = spawn(async move {
            let mut buffer = [0; 64];
            while let count @ 1.. = far.read(&mut buffer).await.unwrap() {
                far.write_all(&buffer[..count]).await.unwrap();
            }
        });
        let mut request = async || {
            near.write_all(b"ping").await.unwrap();
            assert_eq!(near.read(&mut [0; 64]).await.unwrap(), 4);
        };
        growth(&mut request).await;
        let before = allocations();
        growth(&mut request).await;
        assert_eq!(allocations(), before);
    });
}

#[test]
fn thousands_of_loops_leave_nothing_behind() {
    in_own_process(|| {
        let mut survivors = Vec::with_capacity(2001);
        let mut run_one = || {
            survivors.push(block_on(async {
                let (near, mut far) = socket_pair();
                let near = Async::new(near).unwrap();
                assert!(near.readable().now_or_never().is_none());
                far.write_all(b"x").unwrap();
                spawn(crate::hold((near, EventLoop::current()))).detach();
                ticks(1).await;
                let waker = std::future::poll_fn(|cx| cx.waker().clone().into()).await;
                (waker, EventLoop::current().remote())
            }));
        };
        run_one();
        let (descriptors, bytes) = (open_descriptors(), bytes_in_use());
        (0..2000).for_each(|_| run_one());
        assert_eq!(open_descriptors(), descriptors);
        survivors.truncate(1);
        assert!(bytes_in_use() - bytes < 4096);
    });
}

#[test]
fn a_flood_of_wakes_from_outside_takes_no_memory() {
    let event_loop = EventLoop::new().unwrap();
    let waker = event_loop.block_on(std::future::poll_fn(|cx| cx.waker().clone().into()));
    // The loop is not running, so these go to its inbox, as another thread's would.
    let before = bytes_in_use();
    (0..100_000).for_each(|_| waker.wake_by_ref());
    assert!(bytes_in_use() - before < 4096);
}

#[test]
fn a_task_that_moves_into_a_finished_one_inherits_nothing() {
    on(EventLoop::builder(), async || {
        assert_eq!(spawn(ready(1)).named("first").await, 1);
        let before = allocations();
        let (second, line) = (spawn(ready(2)), line!());
        assert_eq!(allocations(), before);
        let [listed] = EventLoop::current().all_tasks().try_into().unwrap();
        assert_eq!((listed.name(), listed.location().line()), (None, line));

        // A result that has yet to be awaited keeps its place.
        until(|| second.is_finished()).await;
        assert_eq!(spawn(ready(3)).await, 3);
        assert_eq!(second.await, 2);
    });
}
