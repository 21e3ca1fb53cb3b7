//! What the harness asks of Linux: cores, limits, signals, and other processes' time and memory.
#![allow(unsafe_code)]

use std::io;
use std::process::Child;
use std::sync::LazyLock;
use std::time::Duration;

use crate::Result;

fn check(status: libc::c_int) -> io::Result<()> {
    if status == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// One of the two cores that a measurement uses. They are the same if only one is allowed.
#[derive(Clone, Copy, Debug)]
pub enum Core {
    /// The last core allowed, for whatever is being measured.
    Measured,
    /// The first core allowed, for whatever drives it.
    Load,
}

/// Keeps this thread, and the threads and processes that it starts, on one core until dropped.
#[must_use = "the thread is pinned only while this lives"]
pub struct Pinned(libc::cpu_set_t);

/// Moves this thread to `core`.
pub fn pin(core: Core) -> Pinned {
    // Read at the first pinning, while the process still has every core that it was given.
    static ALLOWED: LazyLock<Vec<usize>> = LazyLock::new(|| {
        let set = affinity();
        // SAFETY: every index is within the set.
        (0..libc::CPU_SETSIZE as usize).filter(|&i| unsafe { libc::CPU_ISSET(i, &set) }).collect()
    });
    let index = match core {
        Core::Measured => ALLOWED[ALLOWED.len() - 1],
        Core::Load => ALLOWED[0],
    };
    let before = affinity();
    let mut set = before;
    // SAFETY: the index came from a set of the same size.
    unsafe {
        libc::CPU_ZERO(&mut set);
        libc::CPU_SET(index, &mut set);
    }
    set_affinity(&set);
    Pinned(before)
}

impl Drop for Pinned {
    fn drop(&mut self) {
        set_affinity(&self.0);
    }
}

fn affinity() -> libc::cpu_set_t {
    // SAFETY: a set is plain bits, and the kernel writes no more than the size given.
    unsafe {
        let mut set = std::mem::zeroed();
        check(libc::sched_getaffinity(0, size_of_val(&set), &mut set)).expect("sched_getaffinity");
        set
    }
}

fn set_affinity(set: &libc::cpu_set_t) {
    // SAFETY: the kernel reads no more than the size given.
    check(unsafe { libc::sched_setaffinity(0, size_of_val(set), set) }).expect("sched_setaffinity");
}

/// The user and system time that all threads of process `pid` have used, without its children's.
pub fn cpu_time(pid: u32) -> Result<Duration> {
    let mut clock = 0;
    // SAFETY: the pointer is to a live clock id.
    match unsafe { libc::clock_getcpuclockid(pid.try_into()?, &mut clock) } {
        0 => {}
        errno => return Err(io::Error::from_raw_os_error(errno).into()),
    }
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live timespec.
    check(unsafe { libc::clock_gettime(clock, &mut time) })?;
    Ok(Duration::new(time.tv_sec.try_into()?, time.tv_nsec.try_into()?))
}

/// The resident memory of process `pid`, counted page by page.
pub fn resident_bytes(pid: u32) -> Result<usize> {
    let path = format!("/proc/{pid}/smaps_rollup");
    let text = std::fs::read_to_string(&path)?;
    let field = text.lines().find_map(|line| line.strip_prefix("Rss:")?.strip_suffix("kB"));
    Ok(field.ok_or(format!("no Rss in {path}"))?.trim().parse::<usize>()? * 1024)
}

/// Raises the limit on open descriptors as far as is allowed. Children inherit it.
pub(crate) fn allow_many_descriptors() -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both pointers are to a live rlimit.
    unsafe {
        check(libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit))?;
        limit.rlim_cur = limit.rlim_max;
        check(libc::setrlimit(libc::RLIMIT_NOFILE, &limit))
    }
}

/// Sends SIGTERM to `child`, unless it has ended: its number may belong to another by then.
pub(crate) fn terminate(child: &mut Child) -> io::Result<()> {
    if child.try_wait()?.is_some() {
        return Ok(());
    }
    // SAFETY: kill takes no pointers.
    check(unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGTERM) })
}
