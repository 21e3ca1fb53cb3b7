//! Task groups, synchronisation and threads.

#[path = "../support/mod.rs"]
mod support;

mod blocking;
mod broadcast;
mod channel;
mod locks;
mod memory;
mod random_cancellation;
mod task_group;
mod thread_channel;

use std::panic::{self, AssertUnwindSafe};

#[global_allocator]
static HEAP: support::heap::Counting = support::heap::Counting;

/// The message that `misuse` panics with.
fn panic_message<T>(misuse: impl FnOnce() -> T) -> String {
    let payload = panic::catch_unwind(AssertUnwindSafe(misuse)).err().expect("no panic");
    let literal = payload.downcast_ref::<&str>().map(|text| (*text).to_owned());
    literal.or(payload.downcast_ref::<String>().cloned()).expect("a message")
}

#[test]
fn misuse_panics_at_the_callers_line_and_says_why() {
    use runtime::sync::{Barrier, broadcast, channel, thread_channel};
    use runtime::{TaskGroup, ThreadPool, block_on, io, spawn_blocking};
    use std::sync::mpsc;

    support::in_own_process(|| {
        let (sender, places) = mpsc::channel();
        panic::set_hook(Box::new(move |info| {
            eprintln!("{info}");
            let _ = sender.send(info.location().unwrap().file().to_owned());
        }));
        let cases: [(fn(), &str); 10] = [
            (|| drop(channel::<u8>(0)), "capacity of at least 1"),
            (|| drop(broadcast::<u8>(0)), "capacity of at least 1"),
            (|| drop(thread_channel::<u8>(0)), "capacity of at least 1"),
            (|| drop(Barrier::new(0)), "at least one party"),
            (|| drop(ThreadPool::new(0)), "at least one thread"),
            (|| drop(TaskGroup::<(), String>::with_limit(0)), "limit of at least 1"),
            (|| TaskGroup::<(), String>::new().spawn(async { Ok(()) }), "loop"),
            (|| drop(spawn_blocking(|| ())), "loop"),
            (|| drop(io::stdout()), "loop"),
            (|| block_on(async { thread_channel(1).0.send(1).unwrap() }), "would block the event"),
        ];
        for (misuse, reason) in cases {
            let message = panic_message(misuse);
            assert!(message.contains(reason), "{message}");
            assert_eq!(places.try_recv().unwrap(), file!(), "{message}");
        }
    });
}

#[test]
fn awaits_that_are_always_ready_do_not_starve_the_loop() {
    use futures::StreamExt;
    use runtime::sync::{self, Barrier, Event, Lock, Semaphore};
    use runtime::time::timeout;
    use std::time::Duration;

    async fn times_out(mut step: impl AsyncFnMut()) {
        let spin = async {
            loop {
                step().await;
            }
        };
        assert!(timeout(Duration::from_millis(1), spin).await.is_err());
    }

    support::on_every_backend(async || {
        let (event, lock, semaphore) = (Event::new(), Lock::new(()), Semaphore::new(1));
        event.set();
        times_out(async || event.wait().await).await;
        times_out(async || drop(lock.lock().await)).await;
        times_out(async || drop(semaphore.acquire().await)).await;
        times_out(async || assert!(Barrier::new(1).wait().await)).await;

        let (sender, mut receiver) = sync::channel::<u8>(1);
        sender.close();
        times_out(async || assert!(sender.send(1).await.is_err())).await;
        times_out(async || assert_eq!(receiver.recv().await, None)).await;
        times_out(async || assert_eq!(receiver.next().await, None)).await;

        let news = sync::broadcast::<u8>(1);
        times_out(async || assert_eq!(news.send(1).await, 0)).await;
        let mut subscriber = news.subscribe();
        drop(news);
        times_out(async || assert_eq!(subscriber.recv().await, None)).await;

        let (_, mut receiver) = sync::thread_channel::<u8>(1);
        times_out(async || assert_eq!(receiver.recv().await, None)).await;
    });
}
