//! A command's timeout. It is a task of its own, so it strikes whether or not anyone is waiting,
//! and it never waits for a pipe, so a descendant that has left the group cannot delay it.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use super::error::{Error, Reason};
use super::job::{Job, Phase};
use crate::signal::Signal;
use crate::sys::process::{self as sys, Pid};
use crate::{EventLoop, Task, time};

/// How long we wait for a process to die of `SIGKILL`. It may be stuck in a driver, or belong to
/// another user by now.
const KILL_PATIENCE: Duration = Duration::from_secs(2);

/// What the rest of a group gets after its stages have exited, where we cannot see who is in it.
const BLIND_GRACE: Duration = Duration::from_millis(100);

/// Ends `job` if it has not finished after `limit`.
pub(super) fn enforce(job: Rc<Job>, limit: Duration, grace: Duration) -> Task<()> {
    let expiry = time::sleep(limit);
    let mut unenforced = Unenforced(Some(job.clone()));
    let task = crate::spawn(async move {
        expiry.await;
        if !job.is_finished() {
            expire(&job, limit, grace).await;
        }
        unenforced.disarm();
    });
    task.named("command timeout")
}

/// Kills a job whose loop ends before its timeout, which could then never strike.
struct Unenforced(Option<Rc<Job>>);

impl Unenforced {
    fn disarm(&mut self) {
        self.0 = None;
    }
}

impl Drop for Unenforced {
    fn drop(&mut self) {
        self.0.iter().for_each(|job| job.abandon());
    }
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
    let mut running = job.processes().filter(|process| process.is_running()).peekable();
    if running.peek().is_none() {
        error.with_note("it had exited, but a descendant was holding its output open")
    } else if running.any(|process| sys::is_stopped_by_terminal(process.pid)) {
        error.with_note(
            "it was stopped for using the terminal from the background, which `foreground()` allows",
        )
    } else {
        error
    }
}
