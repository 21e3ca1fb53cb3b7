//! Work that is always ready starves nothing, and a loop with no work sleeps.

use std::fs::File;
use std::io::Write;
use std::rc::Rc;
use std::time::Duration;

use futures::future::{select, select_all};
use futures::{AsyncReadExt, FutureExt};
use runtime::io::Async;
use runtime::time::{sleep, timeout};
use runtime::{EventLoop, spawn, yield_now};

use crate::support::*;
use crate::{ms, socket_pair};

fn zeroes() -> Async<File> {
    Async::new(File::open("/dev/zero").unwrap()).unwrap()
}

// ANCHOR: greedy
async fn read_for_ever() {
    let mut zeroes = zeroes();
    while zeroes.read(&mut [0]).await.is_ok() {}
}

#[test]
fn a_task_that_is_always_ready_meets_its_own_timeout() {
    on_every_backend(async || assert!(timeout(ms(10), read_for_ever()).await.is_err()));
}
// ANCHOR_END: greedy

#[test]
fn closing_another_loop_leaves_a_tasks_budget_as_it_was() {
    on_every_backend(async || {
        let mut zeroes = zeroes();
        drop(EventLoop::new().unwrap());
        assert!((0..1000).any(|_| zeroes.read(&mut [0]).now_or_never().is_none()));
    });
}

/// Waits for a timer, and then for a socket.
async fn timer_then_socket() {
    let (near, far) = socket_pair();
    let far = Rc::new(far);
    let writer = far.clone();
    sleep(ms(2)).await;
    EventLoop::current().call_later(ms(2), move || (&*writer).write_all(b"x").unwrap());
    assert_eq!(Async::new(near).unwrap().read(&mut [0]).await.unwrap(), 1);
}

#[test]
fn busy_tasks_and_callbacks_starve_neither_timers_nor_sockets() {
    fn again() {
        EventLoop::current().call_soon(again);
    }
    on_every_backend(async || {
        again();
        spawn(read_for_ever()).detach();
        spawn(async {
            loop {
                yield_now().await;
            }
        })
        .detach();
        timer_then_socket().await;
    });
}

#[test]
fn hundreds_of_descriptors_that_stay_ready_hold_a_timer_up_for_only_a_few_ticks() {
    in_own_process(|| {
        on_every_backend(async || {
            let event_loop = EventLoop::current();
            for socket in (0..300).flat_map(|_| <[_; 2]>::from(socket_pair())) {
                event_loop.add_writer(&Rc::new(socket), || {}).unwrap();
            }
            for _ in 0..10 {
                let before = event_loop.counters().ticks;
                sleep(Duration::ZERO).await;
                assert!(event_loop.counters().ticks - before <= 8);
            }
        });
    });
}

#[test]
fn a_greedy_branch_does_not_starve_its_sibling() {
    on_every_backend(async || {
        let first = select(Box::pin(read_for_ever()), Box::pin(timer_then_socket())).await;
        assert!(matches!(first, futures::future::Either::Right(_)));
    });
}

#[test]
fn idle_branches_use_up_no_budget() {
    on_every_backend(async || {
        let (near, _far) = socket_pair();
        let (idle, ready) = (Async::new(near).unwrap(), zeroes());
        let sources = std::iter::repeat_n(true, 1000).chain([false]);
        let branches = sources.map(|is_idle| {
            let (idle, ready) = (&idle, &ready);
            Box::pin(
                async move { if is_idle { idle.readable().await } else { ready.readable().await } },
            )
        });
        assert_eq!(select_all(branches).await.1, 1000);
    });
}

#[test]
fn another_executor_inside_a_task_is_not_starved_by_the_budget() {
    on_every_backend(async || {
        let read = futures::executor::block_on(async {
            let (mut zeroes, mut read) = (zeroes(), 0);
            for _ in 0..1000 {
                read += zeroes.read(&mut [0]).await.unwrap();
            }
            read
        });
        assert_eq!(read, 1000);
    });
}

#[test]
fn a_short_sleep_does_not_spin() {
    on_every_backend(async || {
        let before = EventLoop::current().counters().ticks;
        for _ in 0..10 {
            sleep(Duration::from_micros(700)).await;
        }
        assert!(EventLoop::current().counters().ticks - before <= 20);
    });
}

#[test]
fn a_busy_polling_loop_sees_everything_and_still_sleeps() {
    for builder in every_builder() {
        on(builder.busy_poll(Duration::from_micros(200)), async || {
            timer_then_socket().await;
            let (near, _far) = socket_pair();
            let near = Async::new(near).unwrap();
            let (cpu, before) = (thread_cpu_time(), EventLoop::current().counters());
            assert!(timeout(ms(200), near.readable()).await.is_err());
            assert!(thread_cpu_time() - cpu < ms(50));
            let after = EventLoop::current().counters();
            assert!(after.selects - before.selects > after.ticks - before.ticks);
        });
    }
}

#[test]
fn busy_polling_gives_way_to_timers_and_other_threads() {
    on(EventLoop::builder().busy_poll(Duration::MAX), async || {
        timer_then_socket().await;
        let (sender, receiver) = futures::channel::oneshot::channel();
        std::thread::spawn(|| sender.send(7));
        assert_eq!(receiver.await, Ok(7));
    });
}
