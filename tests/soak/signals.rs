//! Signals whose handler runs in the sending call, on another thread, or in the midst of whatever
//! the loop is doing. Each must be heard exactly once.
//!
//! Each goes to one thread, not to the process, so that none is still on its way when a spell ends
//! abruptly.
#![allow(unsafe_code)]

use std::thread::{self, JoinHandle};

use runtime::EventLoop;
use runtime::signal::{Signal, Signals};
use runtime::sync::unbounded;

use crate::dice::Dice;

/// Nothing else here uses it.
const SIGNAL: libc::c_int = libc::SIGURG;

pub async fn episode(mut dice: Dice) {
    let (event_loop, signal) = (EventLoop::current(), Signal::from_raw(SIGNAL));
    let (sender, calls) = unbounded();
    event_loop.add_signal_handler(signal, move || sender.try_send(()).unwrap()).unwrap();
    let mut signals = Signals::new([signal]).unwrap();

    // One at a time, because the system merges signals that are pending together.
    for _ in 0..dice.size(5) {
        let _sending = Sending::start(&mut dice);
        assert_eq!(dice.pester(async || signals.recv().await).await, signal);
        calls.recv().await.unwrap();
        dice.pause().await;
        assert!(signals.try_recv().is_none() && calls.is_empty(), "a signal was heard twice");
    }
    assert!(event_loop.remove_signal_handler(signal));
}

/// One signal, and the thread that sends it unless the loop's own has. Dropping this waits for it.
struct Sending(Option<JoinHandle<()>>);

impl Sending {
    fn start(dice: &mut Dice) -> Self {
        let (loop_thread, delay, is_for_loop) = (this_thread(), dice.moment() / 8, dice.one_in(2));
        if dice.one_in(3) {
            send_to(loop_thread);
            return Self(None);
        }
        Self(Some(thread::spawn(move || {
            thread::sleep(delay);
            send_to(if is_for_loop { loop_thread } else { this_thread() });
        })))
    }
}

impl Drop for Sending {
    fn drop(&mut self) {
        if let Some(thread) = self.0.take() {
            thread.join().unwrap();
        }
    }
}

/// As a number, because on some systems `pthread_t` is a pointer, which is not `Send`.
fn this_thread() -> usize {
    // SAFETY: the call has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

fn send_to(thread: usize) {
    // SAFETY: the thread lives: it is the caller, or the loop's, which joins the caller.
    assert_eq!(unsafe { libc::pthread_kill(thread as libc::pthread_t, SIGNAL) }, 0);
}
