//! A task may hold a task that holds a task, without limit. This lets go of such a chain without
//! overflowing the stack.

use std::cell::{Cell, RefCell};
use std::mem::{self, ManuallyDrop};

/// How deeply steps may nest before the rest waits for the outermost one.
const DEEPEST: u32 = 16;

type Step = Box<dyn FnOnce()>;

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    /// It has no destructor, so that it still works while a thread's other locals are dropped.
    static DEFERRED: RefCell<ManuallyDrop<Vec<Step>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// Takes `step`, which may call this again and must not unwind. All the steps have been taken when
/// the outermost call returns.
pub(super) fn nested(step: impl FnOnce() + 'static) {
    let depth = DEPTH.get();
    if depth == DEEPEST {
        return DEFERRED.with_borrow_mut(|deferred| deferred.push(Box::new(step)));
    }
    DEPTH.set(depth + 1);
    step();
    while depth == 0 && DEFERRED.with_borrow(|deferred| !deferred.is_empty()) {
        let steps = DEFERRED.with_borrow_mut(|deferred| mem::take(&mut **deferred));
        steps.into_iter().for_each(|step| step());
    }
    DEPTH.set(depth);
}
