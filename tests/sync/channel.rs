//! `channel` and `unbounded`.

use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use runtime::sync::{SendError, TryRecvError, TrySendError, channel, unbounded};
use runtime::time::{sleep, timeout};
use runtime::{TaskGroup, spawn};
use tokio_test::task::spawn as probe;
use tokio_test::{assert_pending, assert_ready_eq};

use crate::support::{in_virtual_time, on_every_backend};

#[test]
fn workers_share_a_queue_and_stop_when_it_closes() {
    on_every_backend(async || {
        // ANCHOR: workers
        let (jobs, queue) = channel::<u64>(16);
        let mut workers = TaskGroup::<u64, String>::new();
        for _ in 0..4 {
            let queue = queue.clone();
            workers.spawn(async move {
                let mut sum = 0;
                while let Some(job) = queue.recv().await {
                    sum += job;
                }
                Ok(sum)
            });
        }
        for job in 1..=1000 {
            jobs.send(job).await.unwrap();
        }
        jobs.close();
        let sums = workers.join().await.unwrap();
        // ANCHOR_END: workers
        assert_eq!(sums.iter().sum::<u64>(), 500_500);
        assert!(sums.iter().all(|&sum| sum > 0), "a worker was starved: {sums:?}");
    });
}

#[test]
fn a_full_channel_holds_senders_back_and_serves_them_in_order() {
    let (sender, receiver) = channel(1);
    sender.try_send(1).unwrap();
    assert!(sender.is_full());
    let (mut second, mut third) = (probe(sender.send(2)), probe(sender.send(3)));
    assert_pending!(second.poll());
    assert_pending!(third.poll());

    assert_eq!(receiver.try_recv(), Ok(1));
    assert!(second.is_woken() && !third.is_woken());
    assert_eq!(sender.try_send(4), Err(TrySendError::Full(4)));
    assert_pending!(third.poll());
    assert_ready_eq!(second.poll(), Ok(()));
    assert_eq!(receiver.try_recv(), Ok(2));
    assert_ready_eq!(third.poll(), Ok(()));
    assert_eq!((sender.len(), receiver.len()), (1, 1));
}

#[test]
fn a_message_handed_to_a_cancelled_receiver_goes_to_the_next() {
    let (sender, receiver) = channel(1);
    let (mut first, mut second) = (probe(receiver.recv()), probe(receiver.recv()));
    assert_pending!(first.poll());
    assert_pending!(second.poll());
    sender.try_send(7).unwrap();
    assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));

    // The close must not send the second receiver away while the message could still be its.
    drop(sender);
    assert_pending!(second.poll());
    drop(first);
    assert!(second.is_woken());
    assert_ready_eq!(second.poll(), Some(7));
    assert_eq!(receiver.try_recv(), Err(TryRecvError::Closed));
}

#[test]
fn a_message_handed_to_a_cancelled_receiver_wakes_a_stream() {
    let (sender, receiver) = channel(1);
    let (mut first, mut stream) = (probe(receiver.recv()), probe(receiver.clone()));
    assert_pending!(first.poll());
    sender.try_send(7).unwrap();
    assert_pending!(stream.poll_next());
    drop(first);
    assert!(stream.is_woken());
    assert_ready_eq!(stream.poll_next(), Some(7));
}

#[test]
fn a_stream_that_stopped_waiting_holds_no_message_back() {
    let (sender, mut receiver) = channel(1);
    assert_pending!(probe(receiver.next()).poll());
    sender.try_send(7).unwrap();
    assert_eq!(receiver.clone().try_recv(), Ok(7));
}

#[test]
fn a_message_that_arrives_as_its_timeout_expires_wins() {
    in_virtual_time(async || {
        let (sender, receiver) = channel(1);
        let second = Duration::from_secs(1);
        let due = sleep(second);
        let _sending = spawn(async move {
            due.await;
            sender.send(7).await
        });
        runtime::yield_now().await;
        assert_eq!(timeout(second, receiver.recv()).await, Ok(Some(7)));
    });
}

#[test]
fn closing_fails_waiting_senders_and_keeps_what_was_sent() {
    let (sender, receiver) = channel(1);
    sender.try_send(1).unwrap();
    let mut waiting = probe(sender.send(2));
    assert_pending!(waiting.poll());
    receiver.close();
    assert!(waiting.is_woken() && sender.is_closed() && receiver.is_closed());
    assert_ready_eq!(waiting.poll(), Err(SendError(2)));
    assert_eq!(sender.try_send(3), Err(TrySendError::Closed(3)));
    assert_ready_eq!(probe(receiver.recv()).poll(), Some(1));
    assert_ready_eq!(probe(receiver.recv()).poll(), None);
}

#[test]
fn only_the_last_sender_ends_the_stream() {
    let (sender, receiver) = unbounded::<u8>();
    let (clone, mut stream) = (sender.clone(), probe(receiver));
    drop(sender);
    assert_pending!(stream.poll_next());
    drop(clone);
    assert!(stream.is_woken());
    assert_ready_eq!(stream.poll_next(), None);
}

#[test]
fn the_last_receiver_takes_the_queued_messages_with_it() {
    let (sender, receiver) = unbounded();
    let message = Rc::new(());
    sender.try_send(message.clone()).unwrap();
    drop(receiver.clone());
    assert_eq!(Rc::strong_count(&message), 2);
    drop(receiver);
    assert_eq!(Rc::strong_count(&message), 1);
    let error = sender.try_send(message).unwrap_err();
    assert_eq!(error.to_string(), "cannot send: the channel is closed");
}

#[test]
fn a_message_may_hold_a_sender_of_its_own_channel() {
    struct Message(#[expect(dead_code)] runtime::sync::Sender<Message>);
    let (sender, receiver) = unbounded();
    sender.try_send(Message(sender.clone())).unwrap();
    drop(sender);
    assert!(!receiver.is_closed());
    drop(receiver);
}

#[test]
fn a_reservation_keeps_room_until_it_is_used_or_dropped() {
    on_every_backend(async || {
        let (sender, receiver) = channel(1);
        let reservation = sender.reserve().await;
        assert_eq!(sender.try_send(1), Err(TrySendError::Full(1)));
        drop(reservation);
        sender.reserve().await.send(2).unwrap();
        assert!(sender.is_full());
        assert_eq!(receiver.recv().await, Some(2));
        drop(receiver);
        assert_eq!(sender.reserve().await.send(3), Err(SendError(3)));
    });
}

#[test]
fn an_unbounded_channel_takes_a_burst_and_keeps_its_order() {
    on_every_backend(async || {
        let (sender, receiver) = unbounded();
        (0..20_000).for_each(|n| sender.try_send(n).unwrap());
        drop(sender);
        assert!(receiver.collect::<Vec<_>>().await.into_iter().eq(0..20_000));
    });
}
