//! The system calls behind child processes and their pipes. No call here waits for "any child":
//! each names one process, so children that others spawned are never disturbed.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicUsize, Ordering};

use libc::c_int;
pub(crate) use libc::pid_t as Pid;

use super::io::poll_one;
use super::{check, retry};

/// Asks `waitid` about one child, and returns the event's `si_code` and `si_status`.
fn wait_for(pid: Pid, options: c_int) -> io::Result<Option<(c_int, c_int)>> {
    // SAFETY: `siginfo_t` is plain data, for which all zeroes are valid.
    let mut info: libc::siginfo_t = unsafe { std::mem::zeroed() };
    // SAFETY: `info` is valid for writing.
    retry(|| check(unsafe { libc::waitid(libc::P_PID, pid as libc::id_t, &mut info, options) }))?;
    // SAFETY: `info` is still zeroed, or describes a `SIGCHLD`, which has both fields.
    let (sender, status) = unsafe { (info.si_pid(), info.si_status()) };
    Ok((sender != 0).then_some((info.si_code, status)))
}

/// The child's status if it has exited. It stays a zombie, so its number stays ours.
pub(crate) fn peek_exit(pid: Pid) -> io::Result<Option<ExitStatus>> {
    let event = wait_for(pid, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT)?;
    Ok(event.and_then(|(code, status)| match code {
        libc::CLD_EXITED => Some(ExitStatus::from_raw((status & 0xff) << 8)),
        libc::CLD_KILLED => Some(ExitStatus::from_raw(status)),
        libc::CLD_DUMPED => Some(ExitStatus::from_raw(status | 0x80)),
        _ => None,
    }))
}

/// Whether the child is stopped for using the terminal from a background group.
pub(crate) fn is_stopped_by_terminal(pid: Pid) -> bool {
    let event = wait_for(pid, libc::WSTOPPED | libc::WNOHANG | libc::WNOWAIT);
    matches!(event, Ok(Some((libc::CLD_STOPPED, libc::SIGTTIN | libc::SIGTTOU))))
}

/// Blocks until the child has exited, and releases its number.
pub(crate) fn reap(pid: Pid) {
    // The only failure is that the child has been reaped already.
    let _ = wait_for(pid, libc::WEXITED);
}

/// Sends `signal` to a process, or to the group `-target`.
pub(crate) fn kill(target: Pid, signal: c_int) -> io::Result<()> {
    // SAFETY: the call takes no pointers.
    check(unsafe { libc::kill(target, signal) }).map(drop)
}

/// The group of the process `pid`, or our own for 0.
pub(crate) fn group_of(pid: Pid) -> io::Result<Pid> {
    // SAFETY: the call takes no pointers.
    check(unsafe { libc::getpgid(pid) })
}

/// Whether anything in `group` still runs. Signal 0 cannot tell, because it counts zombies.
pub(crate) fn group_is_running(group: Pid) -> io::Result<bool> {
    if !cfg!(target_os = "linux") {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let is_running = |pid: Pid| {
        let stat = std::fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
        // The state follows the name, which is in brackets and may hold any byte.
        let state = stat.iter().rposition(|&byte| byte == b')').and_then(|end| stat.get(end + 2));
        !matches!(state, None | Some(b'Z' | b'X'))
    };
    Ok(std::fs::read_dir("/proc")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .any(|pid| group_of(pid).is_ok_and(|found| found == group) && is_running(pid)))
}

/// A close-on-exec descriptor that becomes readable when the process exits.
#[cfg(target_os = "linux")]
pub(crate) fn pidfd_open(pid: Pid) -> io::Result<OwnedFd> {
    use std::os::fd::FromRawFd;
    // SAFETY: the call takes no pointers.
    let fd = check(unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) })?;
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as c_int) })
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn pidfd_open(_: Pid) -> io::Result<OwnedFd> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Makes each child of `command` copy its stdout over its stderr. The hook makes std fork, which
/// is slow from a large parent.
pub(crate) fn merge_stderr_after_fork(command: &mut Command) {
    // SAFETY: the hook only calls `dup2`, which is async-signal-safe, and does not allocate.
    unsafe { command.pre_exec(|| retry(|| check(libc::dup2(1, 2))).map(drop)) };
}

/// Whether every write end of the pipe is closed, even if bytes remain in it.
pub(crate) fn is_hung_up(pipe: BorrowedFd<'_>) -> bool {
    poll_one(pipe, libc::POLLIN, 0).is_ok_and(|happened| happened & libc::POLLHUP != 0)
}

/// How many bytes lie in the pipe.
pub(crate) fn unread_bytes(pipe: BorrowedFd<'_>) -> io::Result<usize> {
    let mut count: c_int = 0;
    // SAFETY: `FIONREAD` writes one `int`.
    check(unsafe { libc::ioctl(pipe.as_raw_fd(), libc::FIONREAD, &mut count) })?;
    Ok(count as usize)
}

/// One grown pipe's share of a process-wide allowance, given back on drop.
///
/// Once a user's pipes pass `pipe-user-pages-soft` (64 MiB by default), Linux gives every new pipe
/// of that user the minimum size. So only pipes that have proved busy should grow.
#[derive(Debug)]
pub(crate) struct PipeGrowth(usize);

static GROWN_BYTES: AtomicUsize = AtomicUsize::new(0);

impl PipeGrowth {
    /// The largest size that Linux grants without privilege by default.
    pub(crate) const SIZE: usize = 1 << 20;
    const ALLOWANCE: usize = 16 << 20;

    /// Grows `pipe` to [`Self::SIZE`], if the allowance and the kernel permit.
    pub(crate) fn grow(pipe: BorrowedFd<'_>) -> Option<Self> {
        Self::grow_to(pipe, Self::SIZE)
    }

    /// The same, to `size`, which is a power of two.
    pub(crate) fn grow_to(pipe: BorrowedFd<'_>, size: usize) -> Option<Self> {
        let take = |grown| Some(grown + size).filter(|&grown| grown <= Self::ALLOWANCE);
        GROWN_BYTES.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).ok()?;
        let share = Self(size);
        set_pipe_size(pipe, size).ok().map(|()| share)
    }
}

impl Drop for PipeGrowth {
    fn drop(&mut self) {
        GROWN_BYTES.fetch_sub(self.0, Ordering::Relaxed);
    }
}

#[cfg(target_os = "linux")]
fn set_pipe_size(pipe: BorrowedFd<'_>, size: usize) -> io::Result<()> {
    // SAFETY: `F_SETPIPE_SZ` takes one `int`.
    check(unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETPIPE_SZ, size as c_int) }).map(drop)
}

#[cfg(not(target_os = "linux"))]
fn set_pipe_size(_: BorrowedFd<'_>, _: usize) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
