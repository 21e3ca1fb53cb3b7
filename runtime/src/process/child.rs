//! The handle of a running command. All progress is kept in the handle, never in a future, so
//! cancelling a call loses no output and repeats no input.

use std::fmt;
use std::future::{pending, poll_fn};
use std::io;
use std::pin::pin;
use std::process::ExitStatus;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use futures::future::select;
use futures::io::{AsyncRead, Cursor};

use super::capture::{Capture, Tap};
use super::error::{Error, Reason};
use super::input;
use super::job::{Job, Signaller};
use super::output::{Output, deciding_stage};
use super::owner::Owner;
use super::pipes::{ChildStderr, ChildStdin, ChildStdout};
use crate::EventLoop;
use crate::signal::Signal;

/// A running command or pipeline.
///
/// Dropping it kills and reaps the child, and the child's whole group if it has its own, unless it
/// has been waited for. A pipe that was taken from it keeps the child alive until that pipe is
/// dropped too; meanwhile its input is still fed, and its other output is read and dropped.
/// [`detach`](Self::detach) lets the child run.
///
/// Until it has been waited for, a child holds a virtual clock to real speed.
#[must_use = "dropping a `Child` kills it; `detach()` lets it run"]
pub struct Child {
    // These come first, so that the pipes are dropped knowing that the handle has gone. Stdin comes
    // last, so that a drop kills the child before it ends the child's input.
    pub(super) _presence: Rc<()>,
    pub(super) owner: Rc<Owner>,
    /// The pipe from the child's stdout, if it has one and is not at its end.
    pub stdout: Option<ChildStdout>,
    /// The pipe from the child's stderr, if it has one and is not at its end.
    pub stderr: Option<ChildStderr>,
    pub(super) taps: [Tap; 2],
    pub(super) line_limit: usize,
    /// The pipe to the child's stdin, if it has one that is open and not being fed.
    pub stdin: Option<ChildStdin>,
}

impl Child {
    pub(super) fn job(&self) -> &Job {
        &self.owner.job
    }

    /// The process id: of the first stage, for a pipeline. It is also the id of the child's own
    /// group, if it has one.
    pub fn id(&self) -> u32 {
        self.job().members[0].process.pid as u32
    }

    /// Sends `signal` to the child alone, or to each stage of a pipeline. Does nothing after the
    /// exit, so it can never hit a stranger that has been given the same id.
    ///
    /// # Errors
    /// The system refuses, as when the child has changed its user.
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        self.signaller().signal(signal)
    }

    /// Sends `signal` to the child's whole group. With
    /// [`process_group`](super::Command::process_group) this still reaches descendants after the
    /// child itself has been waited for.
    ///
    /// # Errors
    /// `InvalidInput` if the child has no group of its own, or as [`signal`](Self::signal).
    pub fn signal_group(&self, signal: Signal) -> io::Result<()> {
        self.signaller().signal_group(signal)
    }

    /// Sends `SIGKILL` to the child, and to its whole group if it has its own. Does not wait.
    ///
    /// # Errors
    /// As [`signal`](Self::signal).
    pub fn kill(&self) -> io::Result<()> {
        self.signaller().kill()
    }

    /// A handle for signalling the child from another task.
    pub fn signaller(&self) -> Signaller {
        Signaller(Rc::downgrade(&self.owner.job))
    }

    /// Closes [`stdin`](Self::stdin), and waits for the child to exit. It reads no output and waits
    /// for no pipe: if the child may fill one, use [`finish`](Self::finish). Cancel-safe.
    ///
    /// # Errors
    /// The timeout struck, the terminal stopped the child, the reader given to
    /// [`feed`](Self::feed) failed, or the status is lost because this process ignores `SIGCHLD`.
    pub async fn wait(&mut self) -> Result<ExitStatus, Error> {
        self.stdin = None;
        let statuses = self.ended().await?;
        self.job().check()?;
        Ok(statuses[deciding_stage(&statuses)])
    }

    /// The status, if [`wait`](Self::wait) would return at once.
    ///
    /// # Errors
    /// As `wait`.
    pub fn try_wait(&mut self) -> Result<Option<ExitStatus>, Error> {
        let Some(statuses) = self.job().statuses()? else { return Ok(None) };
        self.job().check()?;
        Ok(Some(statuses[deciding_stage(&statuses)]))
    }

    async fn ended(&mut self) -> Result<Vec<ExitStatus>, Error> {
        self.job().ended().await;
        let statuses = self.job().statuses()?.expect("a job that has ended has its statuses");
        // A descendant that still holds the output may be reading the input too.
        if self.job().is_finished() {
            self.owner.feeder.take();
        }
        Ok(statuses)
    }

    // ANCHOR: communicate
    /// Sends `input` and closes stdin, while reading stdout and stderr to their ends; then waits for
    /// the exit. All three pipes move together, so none can block another. It is no error if the
    /// child stops reading early.
    ///
    /// Cancel-safe: a drop copies the unsent rest of `input`, which goes on being sent, and
    /// [`finish`](Self::finish) resumes with nothing lost.
    ///
    /// # Errors
    /// `InvalidInput` if there is input but no [`stdin`](Self::stdin) pipe, or as `finish`.
    pub fn communicate<'a>(
        &'a mut self,
        input: &'a [u8],
    ) -> impl Future<Output = Result<Output, Error>> {
        let mut unsent = Unsent { stdin: self.stdin.take(), rest: input, child: self };
        async move {
            let Unsent { stdin, rest, child } = &mut unsent;
            if stdin.is_none() && !rest.is_empty() {
                return Err(child.no_stdin());
            }
            let sending = async {
                if let Some(pipe) = stdin {
                    input::send(pipe, rest).await;
                }
                *stdin = None;
                pending().await
            };
            select(pin!(sending), pin!(child.finish())).await.factor_first().0
        }
    }
    // ANCHOR_END: communicate

    /// Sends all that `input` gives and then closes stdin, in a task that ends with the child.
    /// It is no error if the child stops reading early. If `input` fails, the child is killed, and
    /// waiting for it gives that error.
    ///
    /// `input` may be another child's stdout, which keeps that child alive. So two children that
    /// feed each other outlive their handles: end them with [`kill`](Self::kill) or a timeout.
    ///
    /// # Errors
    /// `InvalidInput` if there is no [`stdin`](Self::stdin) pipe.
    #[track_caller]
    pub fn feed(&mut self, input: impl AsyncRead + 'static) -> Result<(), Error> {
        let stdin = self.stdin.take().ok_or_else(|| self.no_stdin())?;
        self.start_feeder(&EventLoop::current(), input, stdin);
        Ok(())
    }

    #[track_caller]
    fn start_feeder(&self, on: &EventLoop, input: impl AsyncRead + 'static, stdin: ChildStdin) {
        let feeder = on.spawn(input::feed(stdin, input));
        self.owner.feeder.set(Some(feeder.named("command input")));
    }

    pub(super) fn no_stdin(&self) -> Error {
        let name = self.job().name();
        Error::misuse(format!(
            "cannot send input to {name}: its stdin is not piped, or was taken or used already"
        ))
    }

    /// Closes [`stdin`](Self::stdin), captures the rest of stdout and stderr, and waits for the
    /// exit. What was read live is left out, unless the command has
    /// [`tee`](super::Command::tee). Cancel-safe: the next call goes on from there.
    ///
    /// # Errors
    /// The child printed more than its [`Capture`] allows, or as [`wait`](Self::wait). The error
    /// carries the output so far. A bad status is no error: see [`Output::check`].
    pub async fn finish(&mut self) -> Result<Output, Error> {
        self.stdin = None;
        poll_fn(|cx| self.poll_capture(cx)).await;
        let statuses = self.ended().await?;
        let stage = deciding_stage(&statuses);
        let [(stdout, stdout_omitted), (stderr, stderr_omitted)] =
            self.taps.each_mut().map(Tap::take);
        let member = &self.job().members[stage];
        let output = Output {
            status: statuses[stage],
            merged: member.merged && stage + 1 == statuses.len(),
            command: member.command.clone(),
            statuses,
            stdout,
            stderr,
            stdout_omitted,
            stderr_omitted,
        };
        match self.job().check() {
            Ok(()) => Ok(output),
            Err(fault) => Err(fault.with_output(output)),
        }
    }

    /// Drops whatever arrives on the output pipes, and gives the status.
    pub(super) async fn discard_output(mut self) -> Result<ExitStatus, Error> {
        self.taps.iter_mut().for_each(|tap| tap.capture = Capture::NOTHING);
        Ok(self.finish().await?.status)
    }

    /// Lets the child run on its own. It is still reaped when it exits, but neither the end of the
    /// loop nor a signal that ends this process is passed on to it.
    ///
    /// While the loop runs, its timeout holds and is reported to the exception handler, its input
    /// is still fed, and output on pipes that were not taken is dropped. After that, those pipes
    /// are closed.
    pub fn detach(self) {
        self.job().detach();
        if let Some(event_loop) = EventLoop::try_current() {
            let reaper = event_loop.spawn(async { self.discard_output().await.map(drop) });
            reaper.named("detached command").detach();
        }
    }

    fn poll_capture(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            self.taps.iter_mut().for_each(Tap::capture_unseen);
            if !ready!(self.poll_fill(cx)) {
                return Poll::Ready(());
            }
        }
    }

    /// Reads once from each output pipe that is ready. Gives `false` if none was left to read.
    pub(super) fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        let job = &self.owner.job;
        let (mut progressed, mut waiting) = (false, false);
        let pipes = [("stdout", &mut self.stdout), ("stderr", &mut self.stderr)];
        for ((stream, slot), tap) in pipes.into_iter().zip(&mut self.taps) {
            if let Some(limit) = tap.passed_limit() {
                let message = format!("{} wrote more than {limit} bytes to {stream}", job.name());
                let error = Error::new(Reason::TooMuchOutput, io::ErrorKind::FileTooLarge, message);
                job.fail(error.with_note("`capture()` raises the limit, or keeps only both ends"));
                *slot = None;
            }
            let Some(pipe) = slot else { continue };
            let read = pipe.poll_receive(cx, |pipe, cx| {
                tap.make_room()?;
                pipe.poll_append(cx, &mut tap.bytes)
            });
            progressed |= read.is_ready();
            match read {
                Poll::Pending => waiting = true,
                Poll::Ready(Ok(0)) => *slot = None,
                Poll::Ready(Ok(bytes)) => tap.record_read(bytes),
                Poll::Ready(Err(error)) => {
                    let action = format!("cannot read the {stream} of {}", job.name());
                    job.fail(Error::during(action, error));
                    *slot = None;
                }
            }
        }
        if waiting && !progressed { Poll::Pending } else { Poll::Ready(progressed) }
    }
}

impl fmt::Debug for Child {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Child({}, {})", self.id(), self.job().name())
    }
}

/// What `communicate` has yet to send. A drop hands it over to the child's feeder.
struct Unsent<'a> {
    stdin: Option<ChildStdin>,
    rest: &'a [u8],
    child: &'a mut Child,
}

impl Drop for Unsent<'_> {
    fn drop(&mut self) {
        if let Some(stdin) = self.stdin.take()
            && !self.rest.is_empty()
            && !self.child.job().is_finished()
            && let Some(event_loop) = EventLoop::try_current()
        {
            self.child.start_feeder(&event_loop, Cursor::new(self.rest.to_vec()), stdin);
        }
    }
}
