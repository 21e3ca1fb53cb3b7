//! The process groups that share this process's end by a signal.
//!
//! Two races are closed here. A group that is still being made is waited for, so none is missed;
//! and removing a group waits for a handler that may have read its id, so none is signalled late.

use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicUsize};
use std::{io, process, thread};

use super::action::Action;
use super::roster::Roster;
use crate::sys::process::kill;

/// Group ids, and zero in a slot that has none.
static GROUPS: Roster<AtomicI32> = Roster::new();
/// The process that made them. A child between `fork` and `exec` has only a copy of the list.
static OWNER: AtomicU32 = AtomicU32::new(0);
/// How many groups are being made.
static STARTING: AtomicUsize = AtomicUsize::new(0);
/// The signal that is ending the process, or zero.
static ENDED_BY: AtomicI32 = AtomicI32::new(0);
/// How many threads are sending it on.
static FORWARDING: AtomicUsize = AtomicUsize::new(0);

/// Gives `signal` to every group and then its default action to this process: now, or as soon as
/// no group is being made. Async-signal-safe.
pub(super) fn end_process(signal: c_int) {
    match process::id() {
        // The system spares the first process of a container every default action.
        1 => {}
        id if id != OWNER.load(SeqCst) => die_of(signal),
        _ => {
            ENDED_BY.store(signal, SeqCst);
            end_if_due();
        }
    }
}

fn end_if_due() {
    let signal = ENDED_BY.load(SeqCst);
    if signal == 0 || STARTING.load(SeqCst) > 0 {
        return;
    }
    FORWARDING.fetch_add(1, SeqCst);
    for group in GROUPS.iter().map(|slot| slot.load(SeqCst)).filter(|&group| group > 1) {
        let _ = kill(-group, signal);
        // A stopped process acts on a signal only once it runs again.
        let _ = kill(-group, libc::SIGCONT);
    }
    FORWARDING.fetch_sub(1, SeqCst);
    die_of(signal);
}

/// Inside the handler the signal is blocked, so it may take effect only when that returns.
fn die_of(signal: c_int) {
    let _ = Action::default().apply(signal);
    let _ = kill(process::id().cast_signed(), signal);
}

/// Holds back the end of the process, even if the spawn that it covers fails or panics.
struct Starting;

impl Starting {
    fn new() -> io::Result<Starting> {
        OWNER.store(process::id(), SeqCst);
        STARTING.fetch_add(1, SeqCst);
        let starting = Starting;
        match ENDED_BY.load(SeqCst) {
            0 => Ok(starting),
            _ => Err(io::Error::other("a signal is ending this process")),
        }
    }
}

impl Drop for Starting {
    fn drop(&mut self) {
        STARTING.fetch_sub(1, SeqCst);
        end_if_due();
    }
}

/// One group's place in the list.
#[derive(Debug)]
pub(super) struct Entry(&'static AtomicI32);

impl Entry {
    /// Runs `spawn`, and lists the group whose id it returns.
    pub(super) fn start<T>(spawn: impl FnOnce() -> io::Result<(T, u32)>) -> io::Result<(T, Entry)> {
        let entry = Entry(GROUPS.lend(|| Ok(AtomicI32::new(0)))?);
        let _starting = Starting::new()?;
        let (value, group) = spawn()?;
        entry.0.store(group.cast_signed(), SeqCst);
        Ok((value, entry))
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.0.store(0, SeqCst);
        while FORWARDING.load(SeqCst) > 0 {
            thread::yield_now();
        }
        GROUPS.give_back(self.0);
    }
}
