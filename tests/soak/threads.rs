//! Other threads that wake the loop, in each way there is. No wake may be lost, and what a thread
//! sends must arrive once and in order.

use std::sync::mpsc;
use std::thread;

use futures::channel::oneshot;
use futures::executor;
use futures::future::join_all;
use runtime::sync::thread_channel;
use runtime::{EventLoop, spawn_blocking};

use crate::dice::Dice;

pub async fn episode(mut dice: Dice) {
    match dice.below(4) {
        0 => channel(dice).await,
        1 => remote(dice).await,
        2 => plain_waker(dice).await,
        _ => blocking_calls(dice).await,
    }
}

async fn channel(mut dice: Dice) {
    let (count, (sender, mut receiver)) = (dice.size(9), thread_channel(dice.size(5)));
    thread::spawn(move || (0..count).try_for_each(|number| sender.send(number)));
    for expected in (0..count).map(Some).chain([None]) {
        assert_eq!(dice.pester(async || receiver.recv().await).await, expected);
    }
}

async fn remote(mut dice: Dice) {
    let (count, remote) = (dice.size(9), EventLoop::current().remote());
    let (sender, called) = mpsc::channel();
    let last = spawn_blocking(move || {
        for number in 0..count {
            let sender = sender.clone();
            remote.call_soon(move || _ = sender.send(number))?;
        }
        executor::block_on(remote.spawn(move || async move { Vec::from_iter(called.try_iter()) }))
    });
    assert_eq!(last.await.unwrap(), Vec::from_iter(0..count));
}

/// The wake may come after the waiter has gone, when another task has its place.
async fn plain_waker(mut dice: Dice) {
    let (sender, receiver) = oneshot::channel();
    let (delay, value) = (dice.moment(), dice.size(20));
    thread::spawn(move || {
        thread::sleep(delay);
        sender.send(value)
    });
    let task = runtime::spawn(async move { assert_eq!(receiver.await, Ok(value)) });
    dice.maybe_cut_short(task).await;
}

async fn blocking_calls(mut dice: Dice) {
    join_all((0..dice.size(4)).map(|_| {
        let (delay, bytes, mut dice) = (dice.moment() / 8, dice.bytes(16), dice.fork());
        let call = spawn_blocking(move || {
            thread::sleep(delay);
            bytes.to_vec()
        });
        async move { assert!(dice.maybe_cut_short(call).await.is_none_or(|copy| copy == bytes)) }
    }))
    .await;
}
