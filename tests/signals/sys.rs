//! What a program can do with signals behind the runtime's back.
#![allow(unsafe_code)]

use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::JoinHandle;
use std::{mem, ptr};

use runtime::signal::Signal;

/// Sends `signal` to this thread. Its handler has run when this returns.
pub fn raise(signal: Signal) {
    // SAFETY: `raise` touches no memory.
    assert_eq!(unsafe { libc::raise(signal.as_raw()) }, 0);
}

/// Sends `signal` to another thread of this process.
pub fn interrupt(thread: &JoinHandle<()>, signal: Signal) {
    // SAFETY: the thread has not been joined, so its id is valid.
    assert_eq!(unsafe { libc::pthread_kill(thread.as_pthread_t() as _, signal.as_raw()) }, 0);
}

/// Blocks `signal` on this thread.
#[cfg(target_os = "linux")]
pub fn block(signal: Signal) {
    // SAFETY: `sigemptyset` fills `set` in before anything reads it.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal.as_raw());
        assert_eq!(libc::pthread_sigmask(libc::SIG_BLOCK, &set, ptr::null_mut()), 0);
    }
}

pub fn action(signal: Signal) -> libc::sigaction {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action = mem::zeroed();
        assert_eq!(libc::sigaction(signal.as_raw(), ptr::null(), &mut action), 0);
        action
    }
}

pub fn handler(signal: Signal) -> libc::sighandler_t {
    action(signal).sa_sigaction
}

pub fn set_default(signal: Signal) {
    set(signal, libc::SIG_DFL);
}

pub fn ignore(signal: Signal) {
    set(signal, libc::SIG_IGN);
}

/// Installs a handler of the program's own, which counts its calls from zero.
pub fn count_calls(signal: Signal) -> &'static AtomicUsize {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: i32) {
        CALLS.fetch_add(1, SeqCst);
    }
    CALLS.store(0, SeqCst);
    set(signal, count as extern "C" fn(i32) as libc::sighandler_t);
    &CALLS
}

/// Installs a handler that calls the one it replaces, as the `signal-hook` crate does.
pub fn chain(signal: Signal) {
    static EARLIER: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn pass_on(signal: i32) {
        // SAFETY: `chain` stored the address of a one-argument handler.
        unsafe { mem::transmute::<usize, extern "C" fn(i32)>(EARLIER.load(SeqCst))(signal) }
    }
    assert!(![libc::SIG_DFL, libc::SIG_IGN].contains(&handler(signal)));
    EARLIER.store(handler(signal), SeqCst);
    set(signal, pass_on as extern "C" fn(i32) as libc::sighandler_t);
}

fn set(signal: Signal, handler: libc::sighandler_t) {
    // SAFETY: every handler in this file is async-signal-safe.
    assert_ne!(unsafe { libc::signal(signal.as_raw(), handler) }, libc::SIG_ERR);
}

/// Blocks until the child `pid` is stopped.
pub fn wait_until_stopped(pid: u32) {
    // SAFETY: all zeroes is a valid `siginfo_t`, and `info` is valid for writing.
    unsafe {
        let mut info = std::mem::zeroed();
        let options = libc::WSTOPPED | libc::WNOWAIT;
        assert_eq!(libc::waitid(libc::P_PID, pid as libc::id_t, &mut info, options), 0);
    }
}
