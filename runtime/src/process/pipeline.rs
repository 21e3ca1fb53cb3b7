//! Commands joined by real pipes. Their bytes never pass through this process.

use std::process::ExitStatus;
use std::time::Duration;

use super::child::Child;
use super::command::Command;
use super::error::Error;
use super::job::Grouping;
use super::launch::{Defaults, Options, launch};
use super::output::Output;

/// `a | b | c`, with no shell.
///
/// It runs as one [`Child`], with the first stage's stdin, the last stage's stdout, and one stderr
/// for all the stages that pipe theirs. One timeout, one group and one drop cover every stage, and
/// [`Output::statuses`] has each one's status. The methods are those of [`Command`].
///
/// A `timeout`, `grace`, `process_group`, `foreground`, `capture`, `tee` or `line_limit` that is set
/// on any stage holds for the whole pipeline. Of several timeouts the shortest holds, and of the
/// other settings the first.
///
/// ```
/// use runtime::process::Command;
///
/// let output = runtime::block_on(async {
///     Command::new("yes").pipe(Command::new("head").args(["-n", "2"])).output().await?.check()
/// })?;
/// assert_eq!(output.stdout, b"y\ny\n");
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
#[must_use = "a pipeline does nothing until it is run"]
pub struct Pipeline<'a> {
    commands: Vec<&'a mut Command>,
    options: Options,
}

impl Command {
    /// A pipeline in which this command's stdout is the stdin of `next`.
    pub fn pipe<'a>(&'a mut self, next: &'a mut Command) -> Pipeline<'a> {
        Pipeline::new([self, next])
    }
}

impl<'a> Pipeline<'a> {
    /// A pipeline of `commands`, in order.
    pub fn new(commands: impl IntoIterator<Item = &'a mut Command>) -> Self {
        Self { commands: commands.into_iter().collect(), options: Options::default() }
    }

    /// Adds a stage at the end.
    pub fn pipe(mut self, next: &'a mut Command) -> Self {
        self.commands.push(next);
        self
    }

    /// See [`Command::timeout`].
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.options.timeout = Some(limit);
        self
    }

    /// See [`Command::process_group`].
    pub fn process_group(mut self) -> Self {
        self.options.grouping = Some(Grouping::Requested);
        self
    }

    #[track_caller]
    fn launch(&mut self, defaults: Defaults) -> Result<Child, Error> {
        let options = self.commands.iter().fold(self.options, |all, stage| all.or(stage.options));
        let stages = self.commands.iter_mut().map(|command| &mut command.stage);
        launch(&mut stages.collect::<Vec<_>>(), options, defaults)
    }

    /// See [`Command::spawn`].
    ///
    /// # Errors
    /// A stage cannot be started, and those before it have been killed. `InvalidInput` if there is
    /// no stage, or a stream that joins two stages was redirected.
    #[track_caller]
    pub fn spawn(&mut self) -> Result<Child, Error> {
        self.launch(Defaults::Inherit)
    }

    /// See [`Command::live`].
    #[track_caller]
    pub fn live(&mut self) -> Result<Child, Error> {
        self.launch(Defaults::PipeOutput)
    }

    /// See [`Command::status`], and [`Output::status`] for which stage's it is.
    #[track_caller]
    pub fn status(&mut self) -> impl Future<Output = Result<ExitStatus, Error>> + use<> {
        let child = self.spawn();
        async { child?.discard_output().await }
    }

    /// See [`Command::output`].
    #[track_caller]
    pub fn output(&mut self) -> impl Future<Output = Result<Output, Error>> + use<> {
        let child = self.live();
        async { child?.finish().await }
    }

    /// See [`Command::communicate`].
    #[track_caller]
    pub fn communicate<'i>(
        &mut self,
        input: &'i [u8],
    ) -> impl Future<Output = Result<Output, Error>> + use<'i> {
        let child = self.launch(Defaults::PipeAll);
        async { child?.communicate(input).await }
    }
}
