//! The error of everything in this module. It names the command, and carries whatever output had
//! been captured.

use std::sync::Arc;
use std::{fmt, io};

use super::output::Output;

/// Why running a command failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The program does not exist, or is not on `PATH`.
    ProgramNotFound,
    /// The program exists, but the interpreter or loader that it names does not.
    InterpreterNotFound,
    /// The program exists, but may not or cannot be executed.
    NotExecutable,
    /// The working directory is missing, is no directory, or may not be entered.
    BadDirectory,
    /// The command outlasted its [`timeout`](super::Command::timeout), and was ended.
    TimedOut,
    /// The command printed more than its [`Capture`](super::Capture) allows, and was killed.
    TooMuchOutput,
    /// A live line is longer than the [`line_limit`](super::Command::line_limit).
    LineTooLong,
    /// [`Output::check`] found a bad status.
    Failed,
    /// Anything else: see [`Error::kind`] and the message.
    Other,
}

/// A failure to run a command. `?` turns it into an [`io::Error`] of the same kind and message,
/// and back again without loss.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    reason: Reason,
    kind: io::ErrorKind,
    message: String,
    source: Option<Arc<io::Error>>,
    output: Option<Output>,
}

impl Error {
    pub(super) fn new(reason: Reason, kind: io::ErrorKind, message: String) -> Self {
        Self(Box::new(Details { reason, kind, message, source: None, output: None }))
    }

    /// The error of a call that cannot be honoured as it was made.
    pub(super) fn misuse(message: String) -> Self {
        Self::new(Reason::Other, io::ErrorKind::InvalidInput, message)
    }

    /// `source`, after the words for what was being done.
    pub(super) fn during(action: String, source: io::Error) -> Self {
        Self::caused(Reason::Other, format!("{action}: {source}"), source)
    }

    pub(super) fn caused(reason: Reason, message: String, source: io::Error) -> Self {
        // A search of `PATH` that finds nothing reports any directory that it could not enter.
        let is_missing = reason == Reason::ProgramNotFound;
        let kind = if is_missing { io::ErrorKind::NotFound } else { source.kind() };
        let mut error = Self::new(reason, kind, message);
        error.0.source = Some(Arc::new(source));
        error
    }

    pub(super) fn with_note(mut self, note: &str) -> Self {
        self.0.message += &format!("; {note}");
        self
    }

    pub(super) fn with_output(mut self, output: Output) -> Self {
        self.0.output = Some(output);
        self
    }

    /// What went wrong.
    pub fn reason(&self) -> Reason {
        self.0.reason
    }

    /// The nearest [`io::ErrorKind`]: the system's own if a system call failed, and `TimedOut`
    /// after a timeout.
    pub fn kind(&self) -> io::ErrorKind {
        self.0.kind
    }

    /// The status, and the output up to the failure. Errors from calls that would have returned an
    /// [`Output`] have it, if the command was started.
    pub fn output(&self) -> Option<&Output> {
        self.0.output.as_ref()
    }

    /// Takes the [`output`](Self::output).
    pub fn into_output(self) -> Option<Output> {
        self.0.output
    }
}

impl Output {
    /// Passes the output on if the command succeeded.
    ///
    /// # Errors
    /// [`Reason::Failed`], which carries the output. Its message shows the command, the status or
    /// the signal's name, and the end of stderr.
    pub fn check(self) -> Result<Self, Error> {
        if self.status.success() {
            return Ok(self);
        }
        Err(Error::new(Reason::Failed, io::ErrorKind::Other, self.explain()).with_output(self))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// Leaves out the output, which may be huge: this is what `unwrap` and `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.reason, self.0.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::new(error.kind(), error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error
            .downcast()
            .unwrap_or_else(|other| Self::caused(Reason::Other, other.to_string(), other))
    }
}
