//! The builder of a command: std's, with a timeout, a group and a choice of what to capture.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use super::capture::Capture;
use super::child::Child;
use super::diagnose::SHELL;
use super::error::Error;
use super::job::Grouping;
use super::launch::{Defaults, Options, launch};
use super::output::Output;
use super::redirect::{Redirect, Stream};
use super::stage::Stage;

/// A program to run, with its arguments and settings. It can be run any number of times.
///
/// Arguments reach the program exactly as given: there is no shell, except with
/// [`shell`](Self::shell).
///
/// | to run it | stdin, unless set | stdout and stderr, unless set |
/// |---|---|---|
/// | [`spawn`](Self::spawn), [`status`](Self::status) | inherited | inherited |
/// | [`output`](Self::output), [`live`](Self::live) | empty | piped |
/// | [`communicate`](Self::communicate) | piped | piped |
///
/// Each of these starts the child at once, even if it returns a future, and panics if no loop is
/// running. The futures do not borrow the command, and dropping one kills its child.
#[derive(Debug)]
pub struct Command {
    pub(super) stage: Stage,
    pub(super) options: Options,
}

impl Command {
    /// A command that runs `program`, which is looked up on `PATH` unless it holds a `/`.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let stage = Stage::new(std::process::Command::new(program), [Redirect::Unset; 3]);
        Self { stage, options: Options::default() }
    }

    /// A command that runs `script` with `/bin/sh`. Further arguments become `$1`, `$2` and so on,
    /// which is the safe way to pass it data.
    pub fn shell(script: impl AsRef<OsStr>) -> Self {
        // A space keeps the script from being taken for an option. Not every `sh` accepts `--`.
        let is_like_option = matches!(script.as_ref().as_encoded_bytes(), [b'-' | b'+', ..]);
        let mut line = OsString::from(if is_like_option { " " } else { "" });
        line.push(script);
        let mut command = Self::new(SHELL);
        command.arg("-c").arg(line).arg("sh");
        command
    }

    /// Adds an argument.
    pub fn arg(&mut self, arg: impl AsRef<OsStr>) -> &mut Self {
        self.stage.command.arg(arg);
        self
    }

    /// Adds several arguments.
    pub fn args(&mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> &mut Self {
        self.stage.command.args(args);
        self
    }

    /// Sets an environment variable.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.stage.command.env(name, value);
        self
    }

    /// Sets several environment variables.
    pub fn envs(
        &mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> &mut Self {
        self.stage.command.envs(variables);
        self
    }

    /// Keeps the child from inheriting an environment variable.
    pub fn env_remove(&mut self, name: impl AsRef<OsStr>) -> &mut Self {
        self.stage.command.env_remove(name);
        self
    }

    /// Keeps the child from inheriting any environment variable, and forgets those set so far.
    pub fn env_clear(&mut self) -> &mut Self {
        self.stage.command.env_clear();
        self
    }

    /// Sets the child's working directory.
    pub fn current_dir(&mut self, directory: impl AsRef<Path>) -> &mut Self {
        self.stage.command.current_dir(directory);
        self
    }

    /// Sets where the child's input comes from. A file or other descriptor goes to the next child
    /// and our copy is closed, so it must be set again before another run.
    pub fn stdin(&mut self, source: impl Into<Stdio>) -> &mut Self {
        self.stage.set(Stream::Stdin, source.into());
        self
    }

    /// Sets where the child's stdout goes. A descriptor serves one run, as for [`stdin`](Self::stdin).
    pub fn stdout(&mut self, target: impl Into<Stdio>) -> &mut Self {
        self.stage.set(Stream::Stdout, target.into());
        self
    }

    /// Sets where the child's stderr goes. A descriptor serves one run, as for [`stdin`](Self::stdin).
    pub fn stderr(&mut self, target: impl Into<Stdio>) -> &mut Self {
        self.stage.set(Stream::Stderr, target.into());
        self
    }

    /// Sends stderr wherever stdout goes, like `2>&1`, so that the two keep their true order. It
    /// overrules [`stderr`](Self::stderr).
    pub fn merge_stderr(&mut self) -> &mut Self {
        self.stage.merges_stderr = true;
        self
    }

    /// Ends the child and its descendants unless, within `limit` of the spawn, it has exited and its
    /// output pipes are closed. A command that finishes in time leaves its descendants alone.
    ///
    /// The child gets a process group of its own, unless it is in the
    /// [`foreground`](Self::foreground). At the limit the group gets `SIGTERM` and `SIGCONT`, and
    /// after the [`grace`](Self::grace), `SIGKILL`. However the child then exits, the result is a
    /// [`TimedOut`](super::Reason::TimedOut) error that carries the output so far.
    pub fn timeout(&mut self, limit: Duration) -> &mut Self {
        self.options.timeout = Some(limit);
        self
    }

    /// Sets the longest time between a timeout's `SIGTERM` and its `SIGKILL`: 2 s by default. It is
    /// over as soon as the group is empty. Only Linux can tell that; elsewhere it is over 100 ms
    /// after the child itself has exited.
    pub fn grace(&mut self, grace: Duration) -> &mut Self {
        self.options.grace = Some(grace);
        self
    }

    /// Gives the child a process group of its own, so that a kill or a drop reaches its descendants,
    /// and [`Child::signal_group`] works for as long as the `Child` exists.
    ///
    /// Such a group does not hear the terminal. So when `SIGINT`, `SIGTERM` or `SIGHUP` is about to
    /// end this process, the group is sent that signal too. Nor may it use the terminal: a child
    /// that is stopped for trying, and has no timeout to end it, is killed within a second, and
    /// waiting for it gives an error that says so.
    pub fn process_group(&mut self) -> &mut Self {
        self.options.grouping = Some(Grouping::Requested);
        self
    }

    /// Keeps the child in our process group even with a timeout, so that it can use the terminal.
    /// The timeout then signals the child alone, not its descendants.
    pub fn foreground(&mut self) -> &mut Self {
        self.options.grouping = Some(Grouping::Foreground);
        self
    }

    /// Sets how much of each output stream is kept: by default all, up to 1 GiB.
    pub fn capture(&mut self, capture: Capture) -> &mut Self {
        self.options.capture = Some(capture);
        self
    }

    /// Captures even the output that is read live, so that [`Child::finish`] gives all of it.
    pub fn tee(&mut self) -> &mut Self {
        self.options.tee = true;
        self
    }

    /// Sets the longest line that [`Child::next_line`] accepts: 64 KiB by default.
    pub fn line_limit(&mut self, bytes: usize) -> &mut Self {
        self.options.line_limit = Some(bytes);
        self
    }

    /// The std command inside, for its getters and for settings such as `uid` and `pre_exec`. Set
    /// the three streams through this type's own methods instead.
    pub fn as_std_mut(&mut self) -> &mut std::process::Command {
        &mut self.stage.command
    }

    #[track_caller]
    fn launch(&mut self, defaults: Defaults) -> Result<Child, Error> {
        launch(&mut [&mut self.stage], self.options, defaults)
    }

    /// Starts the child.
    ///
    /// # Errors
    /// It cannot be started. The [`Reason`](super::Reason) tells a missing program from a missing
    /// working directory and from a file that is not executable.
    #[track_caller]
    pub fn spawn(&mut self) -> Result<Child, Error> {
        self.launch(Defaults::Inherit)
    }

    /// Starts the child with its output piped, for [`Child::next_line`] or [`Child::next_chunk`].
    ///
    /// # Errors
    /// As [`spawn`](Self::spawn).
    #[track_caller]
    pub fn live(&mut self) -> Result<Child, Error> {
        self.launch(Defaults::PipeOutput)
    }

    /// Runs the child and gives its status. Output that was set to be piped is dropped.
    ///
    /// # Errors
    /// As [`spawn`](Self::spawn) and [`Child::wait`]. A bad status is no error.
    #[track_caller]
    pub fn status(&mut self) -> impl Future<Output = Result<ExitStatus, Error>> + use<> {
        let child = self.spawn();
        async { child?.discard_output().await }
    }

    /// Runs the child and captures its output.
    ///
    /// # Errors
    /// As [`spawn`](Self::spawn) and [`Child::finish`]. A bad status is no error: see
    /// [`Output::check`].
    #[track_caller]
    pub fn output(&mut self) -> impl Future<Output = Result<Output, Error>> + use<> {
        let child = self.live();
        async { child?.finish().await }
    }

    /// Runs the child with `input`, and captures its output.
    ///
    /// # Errors
    /// As [`spawn`](Self::spawn) and [`Child::communicate`].
    #[track_caller]
    pub fn communicate<'a>(
        &mut self,
        input: &'a [u8],
    ) -> impl Future<Output = Result<Output, Error>> + use<'a> {
        let child = self.launch(Defaults::PipeAll);
        async { child?.communicate(input).await }
    }
}

/// Keeps everything that was set on the std command, its streams too.
impl From<std::process::Command> for Command {
    fn from(command: std::process::Command) -> Self {
        let redirects = Stream::ALL.map(|stream| Redirect::of(&command, stream));
        Self { stage: Stage::new(command, redirects), options: Options::default() }
    }
}
