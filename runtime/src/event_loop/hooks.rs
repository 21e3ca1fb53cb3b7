//! What libraries need from a loop, beyond tasks and callbacks. Streams, signals and subprocesses
//! are built on these and on `spawn_cleanup`, so anything that they do, a user can.

use std::fmt;
use std::rc::Rc;

use super::EventLoop;
use crate::timers::Timers;

/// Work that is best done once a tick, such as sending all that the tick's tasks wrote.
/// See [`EventLoop::at_end_of_tick`].
pub trait EndOfTick {
    /// Does the work.
    fn run(self: Rc<Self>);
}

/// Keeps a virtual clock at real speed until it is dropped. See [`EventLoop::hold_clock`].
#[must_use = "the clock is held only while this lives"]
pub struct ClockHold(Rc<Timers>);

impl Drop for ClockHold {
    fn drop(&mut self) {
        self.0.clock.release();
    }
}

impl fmt::Debug for ClockHold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ClockHold")
    }
}

impl EventLoop {
    /// Runs `hook` once, after this tick's tasks and callbacks and before the loop next sleeps.
    /// It allocates nothing, and shutdown does not skip it. A closed loop drops the hook.
    #[inline]
    pub fn at_end_of_tick(&self, hook: Rc<dyn EndOfTick>) {
        if !self.is_closed() {
            self.core.end_of_tick.borrow_mut().push_back(hook);
        }
    }

    /// Makes a virtual clock run at real speed, and never jump, while the guard lives. Hold one
    /// while waiting for something outside the loop, such as a thread. A real clock ignores it.
    pub fn hold_clock(&self) -> ClockHold {
        self.core.timers.clock.hold();
        ClockHold(self.core.timers.clone())
    }

    /// This loop's one `T`, made when first asked for and dropped when the loop closes.
    pub fn local<T: Default + 'static>(&self) -> Rc<T> {
        let locals = &self.core.locals;
        let found = locals.borrow().iter().find_map(|local| local.clone().downcast().ok());
        found.unwrap_or_else(|| {
            let local = Rc::new(T::default());
            if !self.is_closed() {
                locals.borrow_mut().push(local.clone());
            }
            local
        })
    }
}
