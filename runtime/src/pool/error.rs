//! Why a job has no output.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;
use std::{error, fmt, io};

use crate::signal::Signal;
use crate::worker::Ending;

/// Why a job has no output. Each failure belongs to one job, and that job is not run again.
///
/// Errors that a job expects, such as a missing file, belong in its output: make
/// [`Worker::Output`](super::Worker::Output) a `Result`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JobError {
    /// The job panicked, with this message.
    Panicked(Box<str>),
    /// A signal ended the worker while it ran the job.
    Killed(Signal),
    /// The worker exited with this code while it ran the job.
    Exited(i32),
    /// The job ran for longer than this, its [`task_timeout`](super::Builder::task_timeout).
    TimedOut(Duration),
    /// The worker ended in some other way while it ran the job, as for using the terminal.
    Lost(Box<str>),
    /// The input or the output could not cross between the processes, for this reason.
    Encoding(Box<str>),
    /// The job came after [`close`](super::Pool::close) or [`join`](super::Pool::join).
    Closed,
    /// The pool was terminated or dropped before the job was answered.
    Terminated,
    /// The pool lost a worker and could not replace it, for this reason.
    Broken(Box<str>),
}

impl JobError {
    pub(super) fn from_ending(ending: &Ending) -> Self {
        match &ending.0 {
            Ok(status) => match status.signal() {
                Some(signal) => Self::Killed(Signal::from_raw(signal)),
                None => Self::Exited(status.code().unwrap_or_default()),
            },
            Err(error) => Self::Lost(error.to_string().into()),
        }
    }

    /// `step` is what could not be done, such as "encode the input".
    pub(super) fn encoding(step: &str, reason: &str) -> Self {
        Self::Encoding(format!("cannot {step}: {reason}").into())
    }
}

impl fmt::Display for JobError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panicked(message) => write!(f, "the job panicked: {message}"),
            Self::Killed(signal) => write!(f, "the job's worker was killed by {signal}"),
            Self::Exited(code) => write!(f, "the job's worker exited with code {code}"),
            Self::TimedOut(limit) => write!(f, "the job timed out after {limit:?}"),
            Self::Lost(reason) => write!(f, "the job's worker was lost: {reason}"),
            Self::Encoding(reason) => f.write_str(reason),
            Self::Closed => f.write_str("the pool is closed to new jobs"),
            Self::Terminated => f.write_str("the pool ended before the job was answered"),
            Self::Broken(reason) => write!(f, "the pool is broken: {reason}"),
        }
    }
}

impl error::Error for JobError {}

impl From<JobError> for io::Error {
    fn from(error: JobError) -> Self {
        let kind = match error {
            JobError::TimedOut(_) => io::ErrorKind::TimedOut,
            JobError::Encoding(_) => io::ErrorKind::InvalidData,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}
