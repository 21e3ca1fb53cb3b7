//! Tasks that are dropped while they queue for a permit, hold one, or wait to send. Every permit
//! must come back, and exactly the messages whose sends finished must arrive, in order.

use std::cell::RefCell;
use std::rc::Rc;

use futures::future::{join, join_all};
use runtime::spawn;
use runtime::sync::{Semaphore, channel};

use crate::dice::Dice;

pub async fn episode(mut dice: Dice) {
    let permits = dice.size(2);
    let semaphore = Rc::new(Semaphore::new(permits));
    let (sender, receiver) = channel(dice.size(2));
    let sent = Rc::new(RefCell::new(Vec::new()));

    let senders = join_all((0..dice.size(6)).map(|id| {
        let (semaphore, sender, sent) = (semaphore.clone(), sender.clone(), sent.clone());
        let (count, mut dice) = (dice.size(4), dice.fork());
        let task = spawn(async move {
            for number in 0..count {
                let _permit = semaphore.acquire().await;
                sender.send((id, number)).await.unwrap();
                sent.borrow_mut().push((id, number));
            }
        });
        async move { dice.maybe_cut_short(task).await }
    }));
    drop(sender);

    let receiving = async {
        let mut received = Vec::new();
        while let Some(message) = dice.pester(async || receiver.recv().await).await {
            received.push(message);
        }
        received
    };
    let (_, received) = join(senders, receiving).await;
    assert_eq!(received, sent.take());
    assert_eq!(semaphore.available_permits(), permits);
}
