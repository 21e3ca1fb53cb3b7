//! `thread_channel`.

use std::thread;

use futures::StreamExt;
use runtime::sync::{self, SendError, TryRecvError, TrySendError};

use crate::support::on_every_backend;

#[test]
fn a_plain_thread_feeds_a_loop() {
    on_every_backend(async || {
        // ANCHOR: feed
        let (sender, mut readings) = sync::thread_channel(16);
        thread::spawn(move || {
            for reading in 1..=1000 {
                // Blocks this thread while the loop is 16 readings behind.
                if sender.send(reading).is_err() {
                    break;
                }
            }
        });
        let mut sum = 0;
        while let Some(reading) = readings.recv().await {
            sum += reading;
        }
        // ANCHOR_END: feed
        assert_eq!(sum, 500_500);
    });
}

#[test]
fn each_threads_messages_arrive_in_order() {
    on_every_backend(async || {
        let (sender, receiver) = sync::thread_channel(1);
        for id in 0..4 {
            let sender = sender.clone();
            thread::spawn(move || (0..100).try_for_each(|n| sender.send((id, n))));
        }
        drop(sender);
        let received: Vec<_> = receiver.collect().await;
        for id in 0..4 {
            assert!(received.iter().filter(|(from, _)| *from == id).map(|(_, n)| *n).eq(0..100));
        }
    });
}

#[test]
fn a_full_channel_blocks_its_sender_until_the_receiver_goes() {
    let (sender, receiver) = sync::thread_channel(1);
    assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
    sender.send(1).unwrap();
    assert_eq!(sender.try_send(2), Err(TrySendError::Full(2)));
    thread::scope(|scope| {
        let blocked = scope.spawn(|| sender.send(3));
        drop(receiver);
        assert_eq!(blocked.join().unwrap(), Err(SendError(3)));
    });
    assert_eq!(sender.try_send(4), Err(TrySendError::Closed(4)));
}
