//! Processes seen from outside: deadlines, isolation, and what they use.

use std::io::{self, Write};
use std::process::{self, Command, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::Duration;
use std::{env, fs, iter, thread};

/// Ends the test program if it is still alive after the deadline, even if the test never yields.
/// The deadline is 90 s, or `SELIO_HANG_SECONDS` for a build that is far slower.
pub struct Watchdog(SyncSender<()>);

/// Guards a test that has a process to itself. Each loop or server that the test starts is
/// progress, and renews its deadline.
static OUTERMOST: OnceLock<Watchdog> = OnceLock::new();

impl Watchdog {
    pub fn start() -> Self {
        if let Some(outermost) = OUTERMOST.get() {
            let _ = outermost.0.try_send(());
        }
        let seconds = env::var("SELIO_HANG_SECONDS").map_or(90, |text| text.parse().unwrap());
        let (alive, renewals) = mpsc::sync_channel(1);
        let test = test_name();
        let (started, has_started) = mpsc::channel();
        thread::spawn(move || {
            started.send(test.clone()).unwrap();
            let mut waits =
                iter::repeat_with(|| renewals.recv_timeout(Duration::from_secs(seconds)));
            if waits.find_map(Result::err) == Some(RecvTimeoutError::Timeout) {
                let _ = writeln!(io::stderr(), "{test} hangs");
                process::exit(101);
            }
        });
        // A thread's first allocation maps memory, which the test may go on to forbid.
        has_started.recv().unwrap();
        Self(alive)
    }
}

fn test_name() -> String {
    thread::current().name().unwrap_or("a test").to_owned()
}

/// Runs the calling `#[test]` again, alone in a new process, and `test` only there. It is for tests
/// that change or count what a whole process shares, such as signals, limits and descriptors.
pub fn in_own_process(test: impl FnOnce()) {
    const ALONE: &str = "SELIO_TEST_ALONE";
    const FINISHED: &str = "finished alone";
    let name = test_name();
    if env::var(ALONE).is_ok_and(|alone| alone == name) {
        let _ = OUTERMOST.set(Watchdog::start());
        test();
        return println!("{FINISHED}");
    }
    let mut again = Command::new(env::current_exe().unwrap());
    again.args(["--exact", &name, "--nocapture"]).env(ALONE, &name).stdin(Stdio::null());
    let output = again.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && printed.contains(FINISHED), "{}\n{printed}", output.status);
}

/// Whether this process has any child, even a zombie.
#[allow(unsafe_code)]
pub fn has_children() -> bool {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: all zeroes is a valid `siginfo_t`, which the call only fills in.
    let result = unsafe { libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), options) };
    result == 0 || io::Error::last_os_error().raw_os_error() != Some(libc::ECHILD)
}

/// How many descriptors this process has open.
pub fn open_descriptors() -> usize {
    fs::read_dir("/dev/fd").unwrap().count()
}

/// The CPU time that the living threads of a process have used.
pub fn cpu_time(pid: u32) -> Duration {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let stats = threads.filter_map(|t| fs::read_to_string(t.ok()?.path().join("schedstat")).ok());
    Duration::from_nanos(stats.map(|stat| first_number(&stat)).sum())
}

/// The CPU time that the calling thread has used.
pub fn thread_cpu_time() -> Duration {
    Duration::from_nanos(first_number(&fs::read_to_string("/proc/thread-self/schedstat").unwrap()))
}

pub fn resident_bytes(pid: u32) -> usize {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    first_number(status.split_once("VmRSS:").unwrap().1) as usize * 1024
}

fn first_number(text: &str) -> u64 {
    text.split_whitespace().next().unwrap().parse().unwrap()
}

/// Sends a signal to a child of the test, or to a test that has a process of its own.
pub fn send_signal(pid: u32, signal: libc::c_int) {
    #[allow(unsafe_code)]
    // SAFETY: `kill` takes plain integers.
    let result = unsafe { libc::kill(pid.try_into().unwrap(), signal) };
    assert_eq!(result, 0, "cannot signal {pid}: {}", io::Error::last_os_error());
}

/// Raises this process's limit on descriptors as far as it may, and returns it.
pub fn raise_descriptor_limit() -> usize {
    set_descriptor_limit(usize::MAX)
}

/// Sets this process's limit on descriptors, up to the hard limit, and returns it.
#[allow(unsafe_code)]
pub fn set_descriptor_limit(wanted: usize) -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls are given a valid `rlimit`.
    unsafe {
        assert_eq!(libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit), 0);
        limit.rlim_cur = limit.rlim_max.min(wanted as libc::rlim_t);
        assert_eq!(libc::setrlimit(libc::RLIMIT_NOFILE, &limit), 0);
    }
    limit.rlim_cur as usize
}
