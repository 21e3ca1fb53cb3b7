//! The thread-local slot through which wakers, timers and sockets find their part of the running
//! loop. It has no destructor, so it still answers while a thread's other locals are being dropped.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::thread::LocalKey;

pub(crate) struct Current<T>(Cell<ManuallyDrop<Option<Rc<T>>>>);

impl<T> Current<T> {
    pub(crate) const fn none() -> Self {
        Self(Cell::new(ManuallyDrop::new(None)))
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<Rc<T>> {
        let value = self.replace(None);
        self.0.set(ManuallyDrop::new(value.clone()));
        value
    }

    #[inline]
    fn replace(&self, value: Option<Rc<T>>) -> Option<Rc<T>> {
        ManuallyDrop::into_inner(self.0.replace(ManuallyDrop::new(value)))
    }
}

/// Puts back what was current before.
pub(crate) struct Entered<T: 'static> {
    slot: &'static LocalKey<Current<T>>,
    earlier: Option<Rc<T>>,
}

/// Makes `value` current until the guard is dropped.
pub(crate) fn enter<T>(slot: &'static LocalKey<Current<T>>, value: &Rc<T>) -> Entered<T> {
    Entered { slot, earlier: slot.with(|current| current.replace(Some(value.clone()))) }
}

impl<T> Drop for Entered<T> {
    fn drop(&mut self) {
        self.slot.with(|current| current.replace(self.earlier.take()));
    }
}

/// What to tell someone who needs a loop and has none.
pub(crate) const NO_LOOP: &str =
    "no event loop is running on this thread: do this inside `runtime::block_on`";
