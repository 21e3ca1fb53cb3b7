//! One loop's end of the self-pipe: a reader callback that wakes whoever waits for a signal.
//!
//! The hub carries no news itself. A waiter first leaves its waker here and then looks at its own
//! counts, so no signal can slip in between the two.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::task::Waker;

use slab::Slab;

use crate::error::Context;
use crate::sys::signal::{Listener, SelfPipe};
use crate::{EventLoop, Exception};

/// The SIGINT listener that calls of `ctrl_c` share. It is empty once one of them has had a Ctrl-C.
pub(super) type Interrupt = Rc<RefCell<Option<Listener>>>;

#[derive(Default)]
struct Hub {
    watching: Cell<bool>,
    waiters: RefCell<Slab<Option<Waker>>>,
    interrupt: RefCell<Option<Interrupt>>,
}

impl Hub {
    // ANCHOR: watch
    fn watch(self: &Rc<Hub>, event_loop: &EventLoop) -> io::Result<()> {
        if self.watching.get() {
            return Ok(());
        }
        let pipe = Rc::new(SelfPipe::new()?);
        let watch = Watch { hub: self.clone(), pipe: pipe.clone() };
        event_loop.add_reader(&pipe, move || watch.on_readable())?;
        self.watching.set(true);
        Ok(())
    }
    // ANCHOR_END: watch

    fn wake_all(&self) {
        let wakers: Vec<Waker> =
            self.waiters.borrow_mut().iter_mut().filter_map(|(_, waker)| waker.take()).collect();
        wakers.into_iter().for_each(Waker::wake);
    }
}

/// What the reader callback owns.
struct Watch {
    hub: Rc<Hub>,
    pipe: Rc<SelfPipe>,
}

impl Watch {
    fn on_readable(&self) {
        self.pipe.drain();
        self.hub.wake_all();
    }
}

/// Shutdown drops every callback. A cleanup task that still listens is woken, and watches anew.
impl Drop for Watch {
    fn drop(&mut self) {
        self.hub.interrupt.take();
        if self.hub.watching.replace(false) {
            self.hub.wake_all();
        }
    }
}

/// A place among a hub's waiters.
pub(super) struct Waiter {
    hub: Rc<Hub>,
    key: usize,
}

impl Waiter {
    pub(super) fn new(event_loop: &EventLoop) -> io::Result<Waiter> {
        let hub = event_loop.local::<Hub>();
        hub.watch(event_loop).context(|| "cannot watch for signals")?;
        let key = hub.waiters.borrow_mut().insert(None);
        Ok(Waiter { hub, key })
    }

    /// Has the current loop wake `waker` after the next signal.
    pub(super) fn wait(&mut self, waker: &Waker) {
        let event_loop = EventLoop::current();
        if !self.hub.watching.get() || !Rc::ptr_eq(&self.hub, &event_loop.local()) {
            match Waiter::new(&event_loop) {
                Ok(waiter) => *self = waiter,
                Err(error) => {
                    event_loop.call_exception_handler(Exception::new("waiting for a signal", error))
                }
            }
        }
        let waker = Some(waker.clone());
        let _replaced = std::mem::replace(&mut self.hub.waiters.borrow_mut()[self.key], waker);
    }

    /// Where the loop keeps `ctrl_c`'s listener between calls, until it shuts down.
    pub(super) fn interrupt(&self) -> &RefCell<Option<Interrupt>> {
        &self.hub.interrupt
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let _waker = self.hub.waiters.borrow_mut().remove(self.key);
    }
}
