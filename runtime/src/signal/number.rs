//! Signals by name and number, and which of them can be listened for.

use std::{fmt, io};

use crate::error::Context;
use crate::sys::signal::Listener;

/// A signal number. It prints as its name, such as `SIGTERM`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signal(i32);

macro_rules! named {
    ($($name:ident = $constant:ident, $meaning:literal;)*) => {
        impl Signal {
            $(
                #[doc = concat!("`", stringify!($constant), "`: ", $meaning, ".")]
                pub const $name: Signal = Signal(libc::$constant);
            )*

            fn name(self) -> Option<&'static str> {
                match self {
                    $(Signal::$name => Some(stringify!($constant)),)*
                    _ => None,
                }
            }
        }
    };
}

named! {
    ABRT = SIGABRT, "the program called `abort`";
    ALRM = SIGALRM, "an alarm has run out";
    BUS = SIGBUS, "access to memory with nothing behind it";
    CHLD = SIGCHLD, "a child has exited, stopped or continued";
    CONT = SIGCONT, "continue, if stopped";
    FPE = SIGFPE, "an arithmetic fault";
    HUP = SIGHUP, "the terminal has gone; to a server, a request to reload";
    ILL = SIGILL, "an illegal instruction";
    INT = SIGINT, "Ctrl-C";
    IO = SIGIO, "a descriptor is ready";
    KILL = SIGKILL, "end at once; cannot be caught";
    PIPE = SIGPIPE, "a write to a pipe with no reader";
    PROF = SIGPROF, "the profiling timer has run out";
    QUIT = SIGQUIT, "Ctrl-\\\\, which ends the program with a core dump";
    SEGV = SIGSEGV, "an invalid memory access";
    STOP = SIGSTOP, "stop until continued; cannot be caught";
    SYS = SIGSYS, "a bad or forbidden system call";
    TERM = SIGTERM, "a request to end";
    TRAP = SIGTRAP, "a breakpoint";
    TSTP = SIGTSTP, "Ctrl-Z";
    TTIN = SIGTTIN, "a read of the terminal from the background";
    TTOU = SIGTTOU, "a write to the terminal from the background";
    URG = SIGURG, "urgent data on a socket";
    USR1 = SIGUSR1, "for the program's own use";
    USR2 = SIGUSR2, "for the program's own use";
    VTALRM = SIGVTALRM, "the CPU timer has run out";
    WINCH = SIGWINCH, "the terminal has changed size";
    XCPU = SIGXCPU, "the limit on CPU time was passed";
    XFSZ = SIGXFSZ, "the limit on file size was passed";
}

impl Signal {
    /// The signal with this number, such as a real-time one. The number is checked where it is used.
    pub const fn from_raw(number: i32) -> Signal {
        Signal(number)
    }

    /// The system's number for this signal.
    pub const fn as_raw(self) -> i32 {
        self.0
    }

    /// Starts counting this signal's deliveries.
    pub(super) fn listen(self) -> io::Result<Listener> {
        let refuse = |why| Err(io::Error::new(io::ErrorKind::InvalidInput, why));
        match self {
            Signal::KILL | Signal::STOP => refuse("no process can catch it"),
            Signal::BUS | Signal::FPE | Signal::ILL | Signal::SEGV => {
                refuse("the instruction that caused it would only fault again")
            }
            Signal(number) => Listener::new(number).or_else(|_| refuse("no such signal")),
        }
        .context(|| format!("cannot listen for {self}"))
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.pad(name),
            None => f.pad(&format!("signal {}", self.0)),
        }
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
