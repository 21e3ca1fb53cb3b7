//! The system calls that the tests need and std lacks.

use std::ffi::c_int;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, mem, ptr, thread};

#[track_caller]
fn check(result: c_int) -> c_int {
    assert_ne!(result, -1, "{}", io::Error::last_os_error());
    result
}

/// Closes what `number` stood for and makes it stand for `file`, in one step, so that no other
/// thread can take it.
pub fn reuse(number: OwnedFd, file: &impl AsRawFd) -> OwnedFd {
    // SAFETY: we own `number`, and it stays open.
    check(unsafe { libc::dup2(file.as_raw_fd(), number.as_raw_fd()) });
    number
}

/// A duplicate of `file` with the lowest free number from `lowest` up.
pub fn duplicate_from(lowest: RawFd, file: &impl AsRawFd) -> OwnedFd {
    // SAFETY: the descriptor that the call returns is new, so we own it.
    unsafe {
        OwnedFd::from_raw_fd(check(libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, lowest)))
    }
}

pub fn is_close_on_exec(file: &impl AsRawFd) -> bool {
    // SAFETY: the call takes no pointer.
    check(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETFD) }) & libc::FD_CLOEXEC != 0
}

pub fn set_nonblocking(file: &impl AsRawFd) {
    // SAFETY: the call takes no pointer.
    check(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) });
}

pub fn thread_cpu_time() -> Duration {
    // SAFETY: a `timespec` is all integers, and it outlives the call.
    let time = unsafe {
        let mut time = mem::zeroed();
        check(libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time));
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Sets how late the kernel may end this thread's timeouts.
#[cfg(target_os = "linux")]
pub fn set_timer_slack(nanoseconds: libc::c_ulong) {
    // SAFETY: the option takes one plain integer.
    check(unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, nanoseconds) });
}

/// Sets the soft limit on descriptors as near to `wanted` as the hard limit allows, and returns it.
pub fn limit_descriptors(wanted: usize) -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` outlives the call.
    check(unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) });
    limit.rlim_cur = limit.rlim_max.min(wanted as _);
    // SAFETY: `limit` outlives the call.
    check(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) });
    limit.rlim_cur as usize
}

/// Runs `body` while another thread keeps interrupting this one with a signal that runs `handler`,
/// which must be safe to run there.
pub fn under_signals(handler: extern "C" fn(c_int), body: impl FnOnce()) {
    // SAFETY: all zeroes is a valid `sigaction`, and it outlives the call.
    let this_thread = unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handler as usize;
        check(libc::sigaction(libc::SIGUSR1, &action, ptr::null_mut()));
        libc::pthread_self() as usize
    };
    let (running, finished) = mpsc::channel::<()>();
    thread::scope(move |scope| {
        let _running = running;
        scope.spawn(move || {
            while finished.recv_timeout(Duration::from_millis(2)) == Err(RecvTimeoutError::Timeout)
            {
                // SAFETY: the target lives until the scope ends.
                let error =
                    unsafe { libc::pthread_kill(this_thread as libc::pthread_t, libc::SIGUSR1) };
                assert_eq!(error, 0);
            }
        });
        body();
    });
}

/// From now on the system call `number` fails with `errno` on this thread, as it would in a
/// sandbox.
#[cfg(target_os = "linux")]
pub fn forbid(number: libc::c_long, errno: c_int) {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, skip_if_false, k| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_if_false,
        k,
    };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, mem::offset_of!(libc::seccomp_data, nr) as u32),
        step(BPF_JMP | BPF_JEQ, 1, number as u32),
        step(BPF_RET, 0, libc::SECCOMP_RET_ERRNO | errno as u32),
        step(BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: `filter` and its steps outlive the calls.
    unsafe {
        check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize));
        check(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &filter));
    }
}

/// The system's allocator, with a count of each thread's allocations.
pub struct CountingAllocator;

thread_local! {
    pub static ALLOCATIONS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl std::alloc::GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: std::alloc::Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise is passed on.
        unsafe { std::alloc::System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: std::alloc::Layout) {
        // SAFETY: the caller's promise is passed on.
        unsafe { std::alloc::System.dealloc(pointer, layout) }
    }
}
