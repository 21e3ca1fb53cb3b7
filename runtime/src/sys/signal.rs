//! The process's one signal handler, and the claims that keep it installed.
//!
//! A signal has the handler only while something needs it; then its earlier action comes back.
//! The handler takes no lock, allocates nothing and keeps `errno`.

mod action;
mod groups;
mod pipe;
mod roster;

use std::ffi::c_int;
use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};

use action::Action;
#[cfg(feature = "pool")]
pub(crate) use action::shrug_off;
pub(crate) use pipe::SelfPipe;

/// One more than the highest signal number of any supported system.
const LIMIT: usize = 129;

/// The signals by which a terminal or a supervisor ends a program.
const ENDING: [c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

/// What the handler knows about one signal.
struct Tally {
    deliveries: AtomicUsize,
    listeners: AtomicUsize,
    /// Whether the handler took the place of the default action.
    replaced_default: AtomicBool,
}

static TALLIES: [Tally; LIMIT] = [const {
    Tally {
        deliveries: AtomicUsize::new(0),
        listeners: AtomicUsize::new(0),
        replaced_default: AtomicBool::new(false),
    }
}; LIMIT];

/// A function may have several addresses; this is the one that is installed and compared.
static HANDLER: extern "C" fn(c_int) = on_signal;

// ANCHOR: handler
extern "C" fn on_signal(signal: c_int) {
    action::keeping_errno(|| {
        let tally = &TALLIES[signal as usize];
        if tally.listeners.load(SeqCst) > 0 {
            // The count is the message. The pipe only wakes, so a full one loses nothing.
            tally.deliveries.fetch_add(1, SeqCst);
            pipe::wake_all();
        } else if ENDING.contains(&signal) && would_end_process(signal) {
            groups::end_process(signal);
        }
    });
}
// ANCHOR_END: handler

/// False when another library has put its own handler on top and passes the signal on to ours.
fn would_end_process(signal: c_int) -> bool {
    Action::of(signal).is_ok_and(|now| {
        let replaced_default = TALLIES[signal as usize].replaced_default.load(SeqCst);
        now.is_default() || (now.calls(HANDLER) && replaced_default)
    })
}

/// What only ordinary code touches. Its lock orders every change of a signal's action.
struct Installer {
    earlier: [Option<Action>; LIMIT],
    groups: usize,
}

impl Installer {
    fn lock() -> MutexGuard<'static, Installer> {
        static INSTALLER: Mutex<Installer> =
            Mutex::new(Installer { earlier: [None; LIMIT], groups: 0 });
        INSTALLER.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Installs the handler if `signal` needs it, and takes it away if not. An action that the
    /// program has set on top of the handler is never undone.
    fn settle(&mut self, signal: c_int) -> io::Result<()> {
        let (tally, earlier) = (&TALLIES[signal as usize], &mut self.earlier[signal as usize]);
        let now = Action::of(signal)?;
        let installed = now.calls(HANDLER);
        let theirs = earlier.filter(|_| installed).unwrap_or(now);
        let forwarded = self.groups > 0 && ENDING.contains(&signal) && theirs.is_default();
        let needed = forwarded || tally.listeners.load(SeqCst) > 0;
        if needed && !installed {
            *earlier = Some(theirs);
            tally.replaced_default.store(theirs.is_default(), SeqCst);
            Action::calling(HANDLER).apply(signal)?;
        } else if installed && !needed {
            theirs.apply(signal)?;
        }
        Ok(())
    }
}

/// Counts the deliveries of one signal from its creation on. Each listener sees every delivery.
#[derive(Debug)]
pub(crate) struct Listener {
    signal: c_int,
    taken: usize,
}

impl Listener {
    /// Fails only for a number that is not that of a signal which can be caught.
    pub(crate) fn new(signal: c_int) -> io::Result<Listener> {
        let tally = TALLIES.get(signal as usize);
        let tally = tally.ok_or_else(|| io::Error::from_raw_os_error(libc::EINVAL))?;
        let listener = Listener { signal, taken: tally.deliveries.load(SeqCst) };
        let mut installer = Installer::lock();
        tally.listeners.fetch_add(1, SeqCst);
        let installed = installer.settle(signal);
        drop(installer);
        installed.map(|()| listener)
    }

    pub(crate) fn signal(&self) -> c_int {
        self.signal
    }

    /// Whether there is a delivery that this listener has not taken yet.
    pub(crate) fn is_pending(&self) -> bool {
        TALLIES[self.signal as usize].deliveries.load(SeqCst) != self.taken
    }

    /// Takes one delivery, if there is one.
    pub(crate) fn take(&mut self) -> bool {
        let pending = self.is_pending();
        self.taken = self.taken.wrapping_add(pending.into());
        pending
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let mut installer = Installer::lock();
        if TALLIES[self.signal as usize].listeners.fetch_sub(1, SeqCst) == 1 {
            // This fails only for a signal whose handler could not be installed either.
            let _ = installer.settle(self.signal);
        }
    }
}

/// While this lives, a SIGINT, SIGTERM or SIGHUP that is about to end this process goes to one
/// process group first. Once it has been dropped, that group is never signalled.
///
/// A signal that is ignored, has the program's own handler or has a [`Listener`] ends nothing, and
/// is not passed on.
#[derive(Debug)]
pub(crate) struct GroupGuard {
    _entry: groups::Entry,
    _claim: ForwardingClaim,
}

impl GroupGuard {
    /// Runs `spawn`, which makes a process group and returns its id beside a value of its own.
    /// A signal that comes meanwhile is held back until the group can be given it.
    pub(crate) fn start<T>(
        spawn: impl FnOnce() -> io::Result<(T, u32)>,
    ) -> io::Result<(T, GroupGuard)> {
        let claim = ForwardingClaim::new()?;
        let (value, entry) = groups::Entry::start(spawn)?;
        Ok((value, GroupGuard { _entry: entry, _claim: claim }))
    }
}

/// Keeps the handler on each of the [`ENDING`] signals that has its default action.
#[derive(Debug)]
struct ForwardingClaim;

impl ForwardingClaim {
    fn new() -> io::Result<ForwardingClaim> {
        let claim = ForwardingClaim;
        let mut installer = Installer::lock();
        installer.groups += 1;
        let installed = ENDING.into_iter().try_for_each(|signal| installer.settle(signal));
        drop(installer);
        installed.map(|()| claim)
    }
}

impl Drop for ForwardingClaim {
    fn drop(&mut self) {
        let mut installer = Installer::lock();
        installer.groups -= 1;
        if installer.groups == 0 {
            // `sigaction` cannot fail for these signals.
            let _ = ENDING.into_iter().try_for_each(|signal| installer.settle(signal));
        }
    }
}
