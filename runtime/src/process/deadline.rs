//! Ends a command that has outlasted its timeout, or is stopped for good. That is a task of its own,
//! so it strikes whether or not anyone is waiting, and it never waits for a pipe, so a descendant
//! that has left the group cannot delay it.

use std::fs::File;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use super::error::{Error, Reason};
use super::job::{Job, Phase};
use super::owner::Duty;
use crate::signal::Signal;
use crate::sys::process::{self as sys, Pid};
use crate::{EventLoop, Task, time};

/// How long we wait for a process to die of `SIGKILL`. It may be stuck in a driver, or belong to
/// another user by now.
const KILL_PATIENCE: Duration = Duration::from_secs(2);

/// What the rest of a group gets after its stages have exited, where we cannot see who is in it.
const BLIND_GRACE: Duration = Duration::from_millis(100);

/// A pidfd tells of no stop, so we look for one this often.
const LOOK_FOR_STOP: Duration = Duration::from_secs(1);

const STOPPED: &str =
    "was stopped for using the terminal from the background, which `foreground()` allows";

/// Ends `job` if it has not finished after `limit`, or if the loop ends first.
pub(super) fn enforce(job: Rc<Job>, limit: Duration, grace: Duration) -> Task<()> {
    let expiry = time::sleep(limit);
    let mut duty = Duty(Some(job.clone()));
    let task = crate::spawn(async move {
        expiry.await;
        if !job.is_finished() {
            expire(&job, limit, grace).await;
        }
        duty.done();
    });
    task.named("command timeout")
}

/// Kills `job` if it uses the terminal from its own group, because nobody would ever continue it.
pub(super) fn watch_terminal(job: Rc<Job>) -> Task<()> {
    let lacks_terminal =
        || File::open("/dev/tty").is_err_and(|error| error.raw_os_error() == Some(libc::ENXIO));
    let task = crate::spawn(async move {
        loop {
            time::sleep(LOOK_FOR_STOP).await;
            // With no terminal, whoever sent such a stop may also end it.
            if job.has_exited() || lacks_terminal() {
                return;
            }
            if is_stopped_by_terminal(&job) {
                let message = format!("{} {STOPPED}", job.name());
                return job.fail(Error::new(Reason::Other, io::ErrorKind::Other, message));
            }
        }
    });
    task.named("command in the background")
}

// ANCHOR: expire
async fn expire(job: &Job, limit: Duration, grace: Duration) {
    let _real_time = EventLoop::current().hold_clock();
    job.blame(timed_out(job, limit));
    job.enter(Phase::Expiring);

    // A stopped process acts on TERM only once it is continued.
    let _ = job.signal_all(Signal::TERM);
    let _ = job.signal_all(Signal::CONT);
    let _ = time::timeout(grace, all_gone(job, BLIND_GRACE)).await;

    let _ = job.signal_all(Signal::KILL);
    let _ = time::timeout(KILL_PATIENCE, all_gone(job, Duration::ZERO)).await;

    job.enter(if job.has_exited() { Phase::Killed } else { Phase::Unkillable });
}
// ANCHOR_END: expire

/// Waits for the stages and then for the rest of their group, because a shell dies of `SIGTERM` at
/// once while its children may still be cleaning up.
async fn all_gone(job: &Job, if_blind: Duration) {
    job.exited().await;
    // Those others are not our children, so no event tells of their exits.
    let mut backoff = time::Backoff::new(Duration::from_millis(1), Duration::from_millis(50));
    while let Some(group) = job.group() {
        match group_is_running(group) {
            Some(false) => return,
            Some(true) => backoff.pause().await,
            None => return time::sleep(if_blind).await,
        }
    }
}

fn group_is_running(group: Pid) -> Option<bool> {
    if EventLoop::current().is_portable() { None } else { sys::group_is_running(group).ok() }
}

fn timed_out(job: &Job, limit: Duration) -> Error {
    let message = format!("{} timed out after {limit:?}", job.name());
    let error = Error::new(Reason::TimedOut, io::ErrorKind::TimedOut, message);
    if job.has_exited() {
        error.with_note("it had exited, but a descendant was holding its output open")
    } else if is_stopped_by_terminal(job) {
        error.with_note(&format!("it {STOPPED}"))
    } else {
        error
    }
}

fn is_stopped_by_terminal(job: &Job) -> bool {
    job.processes().any(|process| process.is_running() && sys::is_stopped_by_terminal(process.pid))
}
