//! Subprocesses, with real children, on every back end and with both ways of seeing an exit.

#[path = "../support/mod.rs"]
mod support;

mod basics;
mod communicate;
mod errors;
mod examples;
mod lifetime;
mod limits;
mod live;
mod pipelines;
mod timeouts;

use std::time::Duration;

use runtime::process::{Child, Command, Stdio};
use support::until;

/// Longer than any test may take.
const HOUR: Duration = Duration::from_secs(3600);

/// Starts `command` with all three streams piped.
fn piped(command: &mut Command) -> Child {
    command.stdin(Stdio::piped()).live().unwrap()
}

async fn next_text(child: &mut Child) -> String {
    child.next_line().await.unwrap().expect("a line").to_string()
}

/// Reads a process id that the child prints.
async fn next_pid(child: &mut Child) -> u32 {
    next_text(child).await.parse().unwrap()
}

/// The letter that `ps` gives for the state of `pid`, if there is such a process.
fn state(pid: u32) -> Option<char> {
    if cfg!(target_os = "linux") {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        return stat.rsplit_once(") ")?.1.chars().next();
    }
    let ps =
        std::process::Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output();
    String::from_utf8(ps.unwrap().stdout).unwrap().trim().chars().next()
}

/// Whether a running child is in this process's group.
#[allow(unsafe_code)]
fn shares_our_group(pid: u32) -> bool {
    // SAFETY: the calls take no pointers.
    unsafe { libc::getpgid(pid as libc::pid_t) == libc::getpgrp() }
}

/// Undoes an ignored `SIGTTIN`, which whatever runs the tests may have passed on.
#[allow(unsafe_code)]
fn let_the_terminal_stop(command: &mut std::process::Command) {
    // SAFETY: `signal` is async-signal-safe.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::signal(libc::SIGTTIN, libc::SIG_DFL);
            Ok(())
        });
    }
}

/// An orphan's zombie counts as dead: reaping it is up to init.
fn is_dead(pid: u32) -> bool {
    matches!(state(pid), None | Some('Z'))
}

/// A named pipe that a descendant can block on, and so stay alive until the test lets it go.
struct Gate {
    folder: tempfile::TempDir,
    open_end: std::fs::File,
}

impl Gate {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("gate");
        assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
        let open_end = std::fs::File::options().read(true).write(true).open(path).unwrap();
        Self { folder, open_end }
    }

    /// `read _ < "$path"` blocks until the gate is opened or dropped.
    fn path(&self) -> std::path::PathBuf {
        self.folder.path().join("gate")
    }

    fn open(&self) {
        std::io::Write::write_all(&mut &self.open_end, b"\n").unwrap();
    }
}
