//! What a finished command leaves behind, and how its status is judged and put into words.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use crate::signal::Signal;

/// The status and the captured output of a command or pipeline.
#[derive(Clone, PartialEq, Eq)]
pub struct Output {
    /// How the command ended. For a pipeline, the status of the last stage that failed, or
    /// success. A stage that `SIGPIPE` ended because a later one had read enough has not failed.
    pub status: ExitStatus,
    /// The status of each stage, in order. A single command has one.
    pub statuses: Vec<ExitStatus>,
    /// What was captured of stdout.
    pub stdout: Vec<u8>,
    /// What was captured of stderr. The stages of a pipeline share it.
    pub stderr: Vec<u8>,
    /// How many bytes that were read from stdout the [`Capture`](super::Capture) left out.
    pub stdout_omitted: u64,
    /// The same for stderr.
    pub stderr_omitted: u64,
    /// The command line of the stage that `status` belongs to.
    pub(super) command: String,
    /// Whether that stage's stderr went into `stdout`.
    pub(super) merged: bool,
}

impl Output {
    /// Says how the command ended, followed by the last of what it wrote to stderr.
    pub(super) fn explain(&self) -> String {
        const MAX_BYTES: usize = 2048;
        const MAX_LINES: usize = 10;

        let mut text = format!("`{}` {}", self.command, describe(self.status));
        let (name, bytes) =
            if self.merged { ("output", &self.stdout) } else { ("stderr", &self.stderr) };
        let bytes = bytes.trim_ascii_end();
        let end = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(MAX_BYTES)..]);
        let lines: Vec<&str> = end.lines().collect();
        if !lines.is_empty() {
            text += &format!("; its {name} ends:");
        }
        for line in &lines[lines.len().saturating_sub(MAX_LINES)..] {
            text += &format!("\n    {line}");
        }
        text
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output")
            .field("status", &self.status)
            .field("stdout", &String::from_utf8_lossy(&self.stdout))
            .field("stderr", &String::from_utf8_lossy(&self.stderr))
            .finish_non_exhaustive()
    }
}

/// The stage whose status stands for a whole pipeline. See [`Output::status`].
pub(super) fn deciding_stage(statuses: &[ExitStatus]) -> usize {
    let last = statuses.len() - 1;
    // A shell reports a signal that ended its command as 128 plus the number.
    let lost_its_reader = |status: ExitStatus| {
        status.signal() == Some(libc::SIGPIPE) || status.code() == Some(128 + libc::SIGPIPE)
    };
    let failed = |&stage: &usize| {
        !statuses[stage].success() && (stage == last || !lost_its_reader(statuses[stage]))
    };
    (0..=last).rfind(failed).unwrap_or(last)
}

/// Puts a status into words that can follow a program's name: `exited with status 3`, or
/// `was killed by SIGSEGV (core dumped)`.
pub fn describe(status: ExitStatus) -> String {
    match (status.code(), status.signal().map(Signal::from_raw)) {
        (Some(code), _) => format!("exited with status {code}"),
        (_, Some(signal)) if status.core_dumped() => {
            format!("was killed by {signal} (core dumped)")
        }
        (_, Some(signal)) => format!("was killed by {signal}"),
        (None, None) => format!("ended with {status}"),
    }
}
