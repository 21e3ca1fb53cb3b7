//! Signal callbacks. Each is a task that turns deliveries into `call_soon`, so the callback runs,
//! panics and is dropped at shutdown just as any other.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::panic::Location;
use std::rc::Rc;

use super::number::Signal;
use super::signals::Signals;
use crate::{EventLoop, Task};

#[derive(Default)]
struct Callbacks(RefCell<BTreeMap<Signal, Task<()>>>);

impl EventLoop {
    /// Has the loop run `callback` once for each delivery of `signal`, in place of any callback
    /// that the signal has on this loop.
    ///
    /// It runs as an ordinary callback, not inside the signal handler, so it may do anything. If it
    /// panics, the exception handler is told and the callback stays.
    ///
    /// # Errors
    ///
    /// Those of [`Signals::new`].
    #[track_caller]
    pub fn add_signal_handler(
        &self,
        signal: Signal,
        callback: impl FnMut() + 'static,
    ) -> io::Result<()> {
        let signals = Signals::on(self, [signal].into())?;
        let relay = relay(signals, callback, Location::caller());
        let task = self.spawn(relay).named(format!("{signal} handler"));
        let _replaced = self.local::<Callbacks>().0.borrow_mut().insert(signal, task);
        Ok(())
    }

    /// Removes the callback of `signal`, and says whether there was one. It does not run again,
    /// even for a signal that has already arrived.
    pub fn remove_signal_handler(&self, signal: Signal) -> bool {
        let task = self.local::<Callbacks>().0.borrow_mut().remove(&signal);
        task.is_some_and(|task| !task.is_finished())
    }
}

async fn relay(
    mut signals: Signals,
    callback: impl FnMut() + 'static,
    location: &'static Location<'static>,
) {
    let callback = Rc::new(RefCell::new(callback));
    loop {
        signals.recv().await;
        let callback = Rc::downgrade(&callback);
        EventLoop::current().call_soon_from(location, move || {
            if let Some(callback) = callback.upgrade() {
                callback.borrow_mut()();
            }
        });
    }
}
