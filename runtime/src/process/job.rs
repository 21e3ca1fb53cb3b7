//! The processes of one command or pipeline, and what their handle, their pipes and their timeout
//! share. A group's leader is reaped only after the last signal that the group can get.

use std::cell::{Cell, OnceCell, RefCell};
use std::future::poll_fn;
use std::io::{self, PipeReader};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::ExitStatus;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker};

use futures::future::select;

use super::error::Error;
use super::exit::Process;
use crate::io::Async;
use crate::signal::Signal;
use crate::sys::process::{self as sys, Pid};
use crate::sys::signal::GroupGuard;
use crate::{ClockHold, EventLoop};

/// Whether a job has a process group of its own, and why.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Grouping {
    /// It stays in ours.
    Foreground,
    /// For its timeout. The group is let go as soon as the job has finished.
    ForTimeout,
    /// Because the caller asked. The group can be signalled for as long as the job exists.
    Requested,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Normal,
    /// The timeout has struck, and the grace is running.
    Expiring,
    /// We have killed the job. Its pipes give what is in them, and no more.
    Killed,
    /// The same, but some process would not die, and nobody waits for it any longer.
    Unkillable,
}

/// Those who may wait for a change of [`Phase`]. There is at most one of each.
#[derive(Clone, Copy)]
pub(super) enum Watcher {
    Stdin,
    Stdout,
    Stderr,
    Exit,
}

pub(super) struct Member {
    pub(super) process: Process,
    pub(super) command: String,
    pub(super) merged: bool,
}

pub(super) struct Job {
    /// Comes before `members`, so that forwarding stops before the leader is reaped.
    forwarding: Cell<Option<GroupGuard>>,
    /// Never empty. The first leads the group, if there is one.
    pub(super) members: Vec<Member>,
    grouping: Grouping,
    output_pipes: RefCell<Vec<Weak<Async<PipeReader>>>>,
    /// The first reason that we had for ending the job.
    fault: OnceCell<Error>,
    phase: Cell<Phase>,
    watchers: [Cell<Option<Waker>>; 4],
    /// Whether a drop leaves the processes alone: they were waited for, or detached.
    let_go: Cell<bool>,
    real_time: Cell<Option<ClockHold>>,
}

impl Job {
    pub(super) fn new(members: Vec<Member>, grouping: Grouping, guard: Option<GroupGuard>) -> Self {
        Self {
            forwarding: Cell::new(guard),
            members,
            grouping,
            output_pipes: RefCell::default(),
            fault: OnceCell::new(),
            phase: Cell::new(Phase::Normal),
            watchers: Default::default(),
            let_go: Cell::new(false),
            real_time: Cell::new(Some(EventLoop::current().hold_clock())),
        }
    }

    /// The command line, in backquotes.
    pub(super) fn name(&self) -> String {
        let stages: Vec<&str> = self.members.iter().map(|member| &*member.command).collect();
        format!("`{}`", stages.join(" | "))
    }

    pub(super) fn processes(&self) -> impl Iterator<Item = &Process> {
        self.members.iter().map(|member| &member.process)
    }

    /// The job's own group, for as long as its number is sure to mean that group.
    pub(super) fn group(&self) -> Option<Pid> {
        let leader = &self.members[0].process;
        (self.grouping != Grouping::Foreground && leader.is_ours()).then_some(leader.pid)
    }

    /// Sends `signal` to the group if there is one, and to each stage that is not in it.
    pub(super) fn signal_all(&self, signal: Signal) -> io::Result<()> {
        let group = self.group();
        let sent = group.map_or(Ok(()), |group| sys::kill(-group, signal.as_raw()));
        // Some systems refuse to signal a group that holds only zombies.
        let sent = sent.or_else(|error| if self.has_exited() { Ok(()) } else { Err(error) });
        sent.and(self.signal_outside(group, signal))
    }

    /// Sends `signal` to each stage that is not in `group`.
    fn signal_outside(&self, group: Option<Pid>, signal: Signal) -> io::Result<()> {
        let outside =
            |process: &&Process| group.is_none() || sys::group_of(process.pid).ok() != group;
        let sent = self.processes().filter(outside).map(|process| process.signal(signal));
        // One refusal must not spare the later stages.
        sent.reduce(Result::and).unwrap_or(Ok(()))
    }

    /// Records why the job is being ended, unless there is a reason already.
    pub(super) fn blame(&self, fault: Error) {
        self.fault.get_or_init(|| fault);
    }

    /// Kills the job for `fault`, which its pipes and its waiter then report.
    pub(super) fn fail(&self, fault: Error) {
        self.blame(fault);
        if !self.is_killed() {
            let _ = self.signal_all(Signal::KILL);
            self.enter(Phase::Killed);
        }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let Some(fault) = self.fault.get().cloned() else { return Ok(()) };
        Err(match self.phase.get() {
            Phase::Unkillable => fault.with_note("it could not be killed, and is still running"),
            _ => fault,
        })
    }

    pub(super) fn is_killed(&self) -> bool {
        matches!(self.phase.get(), Phase::Killed | Phase::Unkillable)
    }

    pub(super) fn enter(&self, phase: Phase) {
        self.phase.set(phase);
        self.watchers.iter().filter_map(Cell::take).for_each(Waker::wake);
    }

    /// Wakes the task at the next change of phase.
    pub(super) fn watch(&self, watcher: Watcher, cx: &Context<'_>) {
        self.watchers[watcher as usize].set(Some(cx.waker().clone()));
    }

    async fn until(&self, reached: fn(Phase) -> bool) {
        poll_fn(|cx| {
            if reached(self.phase.get()) {
                return Poll::Ready(());
            }
            self.watch(Watcher::Exit, cx);
            Poll::Pending
        })
        .await
    }

    pub(super) fn add_output_pipe(&self, pipe: &Rc<Async<PipeReader>>) {
        self.output_pipes.borrow_mut().push(Rc::downgrade(pipe));
    }

    pub(super) fn has_exited(&self) -> bool {
        !self.processes().any(Process::is_running)
    }

    /// Whether every stage has exited, and no descendant can write to a pipe that we still read.
    pub(super) fn is_finished(&self) -> bool {
        let pipes = self.output_pipes.borrow();
        let mut open = pipes.iter().filter_map(Weak::upgrade);
        self.has_exited() && open.all(|pipe| sys::is_hung_up(pipe.as_fd()))
    }

    pub(super) async fn exited(&self) {
        for process in self.processes() {
            process.exited().await;
        }
    }

    /// Waits until [`statuses`](Self::statuses) has an answer.
    pub(super) async fn ended(&self) {
        select(pin!(self.exited()), pin!(self.until(|phase| phase == Phase::Unkillable))).await;
        self.until(|phase| phase != Phase::Expiring).await;
    }

    /// The status of each stage, once there is nothing left to wait for.
    pub(super) fn statuses(&self) -> Result<Option<Vec<ExitStatus>>, Error> {
        let unkilled = match self.phase.get() {
            Phase::Expiring => return Ok(None),
            Phase::Unkillable => Some(ExitStatus::from_raw(libc::SIGKILL)),
            Phase::Normal | Phase::Killed => None,
        };
        let statuses = self.processes().map(|process| Ok(process.status()?.or(unkilled)));
        let statuses: io::Result<Option<Vec<_>>> = statuses.collect();
        if matches!(statuses, Ok(Some(_))) {
            self.settle();
        }
        statuses.map_err(|error| Error::during(format!("cannot wait for {}", self.name()), error))
    }

    /// Lets go of a job whose end the caller has learnt.
    fn settle(&self) {
        self.let_go.set(true);
        self.real_time.take();
        let group_is_needed = match self.grouping {
            Grouping::Foreground => false,
            Grouping::ForTimeout => !self.is_finished(),
            Grouping::Requested => true,
        };
        if !group_is_needed {
            self.forwarding.take();
            self.processes().for_each(Process::reap);
        }
    }

    /// Lets the job outlive its handle and its loop, and a signal that ends this process.
    pub(super) fn detach(&self) {
        self.let_go.set(true);
        self.forwarding.take();
        self.processes().for_each(Process::detach);
    }

    /// Kills the job, unless it has been waited for or detached and is not in its timeout's grace.
    pub(super) fn abandon(&self) {
        if !self.let_go.get() || self.phase.get() == Phase::Expiring {
            let _ = self.signal_all(Signal::KILL);
        }
    }
}

/// Signals a [`Child`](super::Child) while another task is waiting for it or reading from it.
///
/// It does not keep the child alive, and does nothing once the child has gone. Its methods are
/// those of `Child`, with the same errors.
#[derive(Clone, Debug)]
pub struct Signaller(pub(super) Weak<Job>);

impl Signaller {
    /// See [`Child::signal`](super::Child::signal).
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        self.send(signal, |job, signal| job.signal_outside(None, signal))
    }

    /// See [`Child::signal_group`](super::Child::signal_group).
    pub fn signal_group(&self, signal: Signal) -> io::Result<()> {
        self.send(signal, |job, signal| {
            if job.grouping == Grouping::Foreground {
                let message = "it has no group of its own; start it with `process_group()`";
                return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
            }
            job.signal_all(signal)
        })
    }

    /// See [`Child::kill`](super::Child::kill).
    pub fn kill(&self) -> io::Result<()> {
        self.send(Signal::KILL, Job::signal_all)
    }

    fn send(&self, signal: Signal, how: fn(&Job, Signal) -> io::Result<()>) -> io::Result<()> {
        let Some(job) = self.0.upgrade() else { return Ok(()) };
        let action = || format!("cannot send {signal} to {}", job.name());
        how(&job, signal).map_err(|error| Error::during(action(), error).into())
    }
}
