//! Signals that this process sends itself, from the loop and from other threads. Each must be
//! heard, and none twice.
#![allow(unsafe_code)]

use std::process;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use runtime::EventLoop;
use runtime::signal::{Signal, Signals};
use runtime::sync::unbounded;

use crate::dice::Dice;
use crate::support::send_signal;

/// It is ignored by default, so one that outlives its listener does no harm.
const SIGNAL: libc::c_int = libc::SIGURG;

/// Sent and not heard. The count spans episodes, as a signal may when its spell ends abruptly.
static UNHEARD: AtomicIsize = AtomicIsize::new(0);

pub async fn episode(mut dice: Dice) {
    let (event_loop, signal) = (EventLoop::current(), Signal::from_raw(SIGNAL));
    let (sender, calls) = unbounded();
    event_loop.add_signal_handler(signal, move || sender.try_send(()).unwrap()).unwrap();
    let mut signals = Signals::new([signal]).unwrap();

    // One at a time, because the system merges signals that are pending together.
    for _ in 0..dice.size(5) {
        UNHEARD.fetch_add(1, SeqCst);
        let interrupter = dice.one_in(2).then(|| Interrupter::start(dice.moment() / 8));
        if interrupter.is_none() {
            send_signal(process::id(), SIGNAL);
        }
        assert_eq!(dice.pester(async || signals.recv().await).await, signal);
        assert!(UNHEARD.fetch_sub(1, SeqCst) > 0, "more signals were heard than sent");
        calls.recv().await.unwrap();
        dice.pause().await;
    }
    assert!(event_loop.remove_signal_handler(signal));
}

/// A thread that signals the loop's own thread, and so interrupts whatever call that is in.
struct Interrupter(Option<JoinHandle<libc::c_int>>);

impl Interrupter {
    fn start(delay: Duration) -> Self {
        // SAFETY: the call has no preconditions.
        let target = unsafe { libc::pthread_self() } as usize;
        Self(Some(thread::spawn(move || {
            thread::sleep(delay);
            // SAFETY: the target lives, since it joins this thread when it drops the interrupter.
            unsafe { libc::pthread_kill(target as libc::pthread_t, SIGNAL) }
        })))
    }
}

impl Drop for Interrupter {
    fn drop(&mut self) {
        assert_eq!(self.0.take().unwrap().join().unwrap(), 0, "cannot signal the loop's thread");
    }
}
