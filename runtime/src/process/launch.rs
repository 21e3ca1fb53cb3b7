//! Starts a command or a pipeline, which is the same thing with more stages. Either every stage
//! starts, or those that did are killed and reaped.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use super::capture::{Capture, Tap};
use super::child::Child;
use super::deadline;
use super::diagnose::command_line;
use super::error::Error;
use super::exit::Process;
use super::job::{Grouping, Job, Member, Watcher};
use super::owner::Owner;
use super::pipes::{ChildOutput, ChildStdin};
use super::redirect::{Redirect, Stream};
use super::stage::Stage;
use crate::EventLoop;
use crate::sys::signal::GroupGuard;

const DEFAULT_GRACE: Duration = Duration::from_secs(2);
const DEFAULT_LINE_LIMIT: usize = 64 << 10;

/// The settings that hold for a whole job rather than for one stage.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Options {
    pub(super) timeout: Option<Duration>,
    pub(super) grace: Option<Duration>,
    pub(super) grouping: Option<Grouping>,
    pub(super) capture: Option<Capture>,
    pub(super) line_limit: Option<usize>,
    pub(super) tee: bool,
}

impl Options {
    /// These settings, with the gaps filled from `other`, and the shorter of the timeouts.
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            timeout: self.timeout.into_iter().chain(other.timeout).min(),
            grace: self.grace.or(other.grace),
            grouping: self.grouping.or(other.grouping),
            capture: self.capture.or(other.capture),
            line_limit: self.line_limit.or(other.line_limit),
            tee: self.tee || other.tee,
        }
    }
}

/// Where the streams go that the caller has not set.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Defaults {
    Inherit,
    /// No input, and pipes for the output.
    PipeOutput,
    PipeAll,
}

#[track_caller]
pub(super) fn launch(
    stages: &mut [&mut Stage],
    options: Options,
    defaults: Defaults,
) -> Result<Child, Error> {
    // With no loop, this panics before anything has been started.
    EventLoop::current();
    if stages.is_empty() {
        return Err(Error::misuse("cannot run a pipeline with no commands".to_owned()));
    }
    let implied = options.timeout.map_or(Grouping::Foreground, |_| Grouping::ForTimeout);
    let grouping = options.grouping.unwrap_or(implied);

    let mut members = Vec::with_capacity(stages.len());
    let mut ends = Ends::default();
    let mut start = |own_group| start_stages(stages, own_group, defaults, &mut ends, &mut members);
    let (started, guard) = match grouping {
        Grouping::Foreground => (start(false), None),
        _ => match GroupGuard::start(|| Ok(((), start(true)?))) {
            Ok(((), guard)) => (Ok(0), Some(guard)),
            Err(error) => (Err(error), None),
        },
    };
    let failed_stage = members.len().min(stages.len() - 1);
    let job = (!members.is_empty()).then(|| Rc::new(Job::new(members, grouping, guard)));
    if let Err(error) = started {
        job.inspect(|job| job.abandon());
        let action = format!("cannot run `{}`", command_line(&stages[failed_stage].command));
        return Err(error.downcast().unwrap_or_else(|error| Error::during(action, error)));
    }

    let job = job.expect("every stage has started");
    let grace = options.grace.unwrap_or(DEFAULT_GRACE);
    let watchdog = match options.timeout {
        Some(limit) => Some(deadline::enforce(job.clone(), limit, grace)),
        None => (grouping == Grouping::Requested).then(|| deadline::watch_terminal(job.clone())),
    };
    let _presence = Rc::new(());
    let owner = Owner::new(job, &_presence, watchdog);
    let tap = || Tap::new(options.capture.unwrap_or_default(), options.tee);
    let output = |pipe, watcher| ChildOutput::new(pipe, watcher, owner.clone());
    Ok(Child {
        stdin: ends.stdin.map(|pipe| ChildStdin::new(pipe, owner.clone())).transpose()?,
        stdout: ends.stdout.map(|pipe| output(pipe, Watcher::Stdout)).transpose()?,
        stderr: ends.stderr.map(|pipe| output(pipe, Watcher::Stderr)).transpose()?,
        taps: [tap(), tap()],
        line_limit: options.line_limit.unwrap_or(DEFAULT_LINE_LIMIT),
        _presence,
        owner,
    })
}

/// Our ends of the job's pipes.
#[derive(Default)]
struct Ends {
    stdin: Option<PipeWriter>,
    stdout: Option<PipeReader>,
    stderr: Option<PipeReader>,
}

/// Makes a pipe whose reading end is ours, and gives the other.
fn output_pipe(ours: &mut Option<PipeReader>) -> io::Result<PipeWriter> {
    let (reader, writer) = io::pipe()?;
    *ours = Some(reader);
    Ok(writer)
}

fn convert<T: From<OwnedFd>>(pipe: impl Into<OwnedFd>) -> T {
    pipe.into().into()
}

/// Adds each stage to `members` as it starts, and gives the id of the first.
fn start_stages(
    stages: &mut [&mut Stage],
    own_group: bool,
    defaults: Defaults,
    ends: &mut Ends,
    members: &mut Vec<Member>,
) -> io::Result<u32> {
    check_joints(stages)?;
    let is_piped = |redirect| match redirect {
        Redirect::Unset => defaults != Defaults::Inherit,
        redirect => redirect == Redirect::Piped,
    };
    let mut stdin = match (stages[0].redirect(Stream::Stdin), defaults) {
        (Redirect::Unset, Defaults::PipeOutput) => Some(Stdio::null()),
        (redirect, _) if is_piped(redirect) => {
            let (reader, writer) = io::pipe()?;
            ends.stdin = Some(writer);
            Some(reader.into())
        }
        _ => None,
    };
    let mut shared_stderr = None;
    let last = stages.len() - 1;
    for (index, stage) in stages.iter_mut().enumerate() {
        let (next_stdin, stdout) = if index < last {
            io::pipe().map(|(reader, writer)| (Some(reader.into()), Some(writer)))?
        } else if is_piped(stage.redirect(Stream::Stdout)) {
            (None, Some(output_pipe(&mut ends.stdout)?))
        } else {
            (None, None)
        };
        let stderr = if stage.merges_stderr {
            Some(stage.merged_stderr(stdout.as_ref())?)
        } else if is_piped(stage.redirect(Stream::Stderr)) {
            let pipe = shared_stderr.take().map_or_else(|| output_pipe(&mut ends.stderr), Ok)?;
            if index < last {
                shared_stderr = Some(pipe.try_clone()?);
            }
            Some(pipe.into())
        } else {
            None
        };
        let group = own_group.then(|| members.first().map_or(0, |leader| leader.process.pid));
        let child = stage.spawn([stdin, stdout.map(Stdio::from), stderr], group)?;
        members.push(Member {
            process: Process::new(child.id() as _),
            command: command_line(&stage.command),
            merged: stage.merges_stderr,
        });
        // std has made any pipe that it was asked for without our knowing.
        ends.stdin = ends.stdin.take().or(child.stdin.map(convert));
        ends.stdout = ends.stdout.take().or(child.stdout.map(convert));
        if child.stderr.is_some_and(|pipe| ends.stderr.replace(convert(pipe)).is_some()) {
            return Err(stage
                .misuse(Stream::Stderr, "is a pipe of std's, which cannot be shared")
                .into());
        }
        stdin = next_stdin;
    }
    Ok(members[0].process.pid as u32)
}

/// Refuses to overrule a stream that the caller has sent elsewhere.
fn check_joints(stages: &[&mut Stage]) -> Result<(), Error> {
    for pair in stages.windows(2) {
        for (stage, stream) in [(&pair[0], Stream::Stdout), (&pair[1], Stream::Stdin)] {
            if !matches!(stage.redirect(stream), Redirect::Unset | Redirect::Piped) {
                return Err(stage.misuse(stream, "is redirected, but the pipeline needs it"));
            }
        }
    }
    Ok(())
}
