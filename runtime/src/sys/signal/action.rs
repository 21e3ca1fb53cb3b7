//! `sigaction` and `errno`. Everything here is async-signal-safe.

use std::ffi::c_int;
use std::{io, mem, ptr};

#[cfg(any(target_os = "illumos", target_os = "solaris"))]
use libc::___errno as errno_location;
#[cfg(any(target_os = "android", target_os = "netbsd", target_os = "openbsd"))]
use libc::__errno as errno_location;
#[cfg(any(target_os = "linux", target_os = "dragonfly"))]
use libc::__errno_location as errno_location;
#[cfg(any(target_vendor = "apple", target_os = "freebsd"))]
use libc::__error as errno_location;

use crate::sys::check;

/// What the process does when a signal arrives.
#[derive(Clone, Copy)]
pub(super) struct Action(libc::sigaction);

impl Action {
    fn with(handler: libc::sighandler_t, flags: c_int) -> Action {
        // SAFETY: `sigaction` is plain data, for which all zeroes is a valid value.
        let mut action: libc::sigaction = unsafe { mem::zeroed() };
        // SAFETY: the pointer is to a signal set of our own.
        unsafe { libc::sigemptyset(&mut action.sa_mask) };
        action.sa_sigaction = handler;
        action.sa_flags = flags;
        Action(action)
    }

    pub(super) fn default() -> Action {
        Action::with(libc::SIG_DFL, 0)
    }

    /// Calls `handler`, which must be async-signal-safe, and restarts the call it interrupted.
    pub(super) fn calling(handler: extern "C" fn(c_int)) -> Action {
        Action::with(handler as libc::sighandler_t, libc::SA_RESTART)
    }

    /// The action that `signal` has now.
    pub(super) fn of(signal: c_int) -> io::Result<Action> {
        let mut action = Action::default();
        // SAFETY: with no new action, the call only fills in the struct that it is lent.
        check(unsafe { libc::sigaction(signal, ptr::null(), &mut action.0) })?;
        Ok(action)
    }

    pub(super) fn apply(&self, signal: c_int) -> io::Result<()> {
        // SAFETY: the action is the default, a handler of ours, or one that this signal had before.
        check(unsafe { libc::sigaction(signal, &self.0, ptr::null_mut()) }).map(drop)
    }

    pub(super) fn is_default(&self) -> bool {
        self.0.sa_sigaction == libc::SIG_DFL
    }

    pub(super) fn calls(&self, handler: extern "C" fn(c_int)) -> bool {
        self.0.sa_sigaction == handler as libc::sighandler_t
    }
}

/// Runs `body`, and leaves `errno` as the interrupted code had it.
pub(super) fn keeping_errno(body: impl FnOnce()) {
    // SAFETY: the function returns this thread's `errno`, which lives as long as the thread.
    let saved = unsafe { *errno_location() };
    body();
    // SAFETY: as above.
    unsafe { *errno_location() = saved };
}

/// Keeps `signal` from ending this process. Unlike ignoring it, this does not pass on to children.
#[cfg(feature = "pool")]
pub(crate) fn shrug_off(signal: c_int) -> io::Result<()> {
    extern "C" fn do_nothing(_: c_int) {}
    if Action::of(signal)?.is_default() {
        Action::calling(do_nothing).apply(signal)?;
    }
    Ok(())
}
