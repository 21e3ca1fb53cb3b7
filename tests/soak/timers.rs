//! Timers that are armed, moved and cancelled among each other. None may fire early, out of order,
//! twice, or after it was cancelled.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use runtime::EventLoop;
use runtime::sync::Event;
use runtime::time::{now, sleep};

use crate::dice::Dice;

pub async fn episode(mut dice: Dice) {
    if dice.one_in(2) { callbacks(dice).await } else { moved_sleep(dice).await }
}

async fn callbacks(mut dice: Dice) {
    let (event_loop, start) = (EventLoop::current(), now());
    let fired = Rc::new(RefCell::new(Vec::new()));
    let mut timers: Vec<_> = (0..dice.size(8))
        .map(|id| {
            let (deadline, fired) = (start + dice.moment(), fired.clone());
            let handle = event_loop.call_at(deadline, move || {
                assert!(Instant::now() >= deadline, "a callback ran early");
                fired.borrow_mut().push((deadline, id));
            });
            ((deadline, id), handle)
        })
        .collect();

    dice.pause().await;
    timers.retain(|(timer, handle)| {
        let stays = dice.one_in(2) || fired.borrow().contains(timer);
        if !stays {
            handle.cancel();
        }
        stays
    });

    let all_due = Event::new();
    let event = all_due.clone();
    event_loop.call_at(start + Dice::LONGEST_MOMENT, move || event.set());
    all_due.wait().await;
    let mut expected: Vec<_> = timers.into_iter().map(|(timer, _)| timer).collect();
    expected.sort();
    assert_eq!(fired.take(), expected);
}

async fn moved_sleep(mut dice: Dice) {
    let mut alarm = sleep(dice.moment());
    for _ in 0..dice.size(3) {
        dice.cut_short(&mut alarm).await;
        let deadline = now() + dice.moment();
        alarm.reset(deadline);
        if dice.one_in(2) {
            (&mut alarm).await;
            assert!(Instant::now() >= deadline, "a sleep ended early");
        }
    }
}
