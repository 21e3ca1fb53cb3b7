//! One process: seeing its exit, and reaping it. Seeing and reaping are separate steps, and a
//! process is signalled only between its spawn and its reaping, while its number is still ours.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use crate::io::Async;
use crate::signal::{Signal, Signals};
use crate::sys::process::{self as sys, Pid};
use crate::{EventLoop, time};

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    Zombie(ExitStatus),
    Reaped(ExitStatus),
    /// Someone else reaped it: the kernel, if `SIGCHLD` is ignored, or a `waitpid(-1)`.
    Lost,
}

/// A child of this process. It is reaped after a drop too, whenever it exits.
pub(super) struct Process {
    pub(super) pid: Pid,
    state: Cell<State>,
    /// Whether a drop may make the loop's shutdown wait for the exit.
    awaited_at_shutdown: Cell<bool>,
}

impl Process {
    pub(super) fn new(pid: Pid) -> Self {
        Self { pid, state: Cell::new(State::Running), awaited_at_shutdown: Cell::new(true) }
    }

    /// Keeps shutdown from waiting for this process.
    pub(super) fn detach(&self) {
        self.awaited_at_shutdown.set(false);
    }

    fn state(&self) -> State {
        if self.state.get() == State::Running {
            self.state.set(match sys::peek_exit(self.pid) {
                Ok(status) => status.map_or(State::Running, State::Zombie),
                Err(_) => State::Lost,
            });
        }
        self.state.get()
    }

    pub(super) fn is_running(&self) -> bool {
        self.state() == State::Running
    }

    /// Whether the number still names this process, and the group that it may lead.
    pub(super) fn is_ours(&self) -> bool {
        matches!(self.state(), State::Running | State::Zombie(_))
    }

    /// The exit status, or `None` while the process runs.
    pub(super) fn status(&self) -> io::Result<Option<ExitStatus>> {
        match self.state() {
            State::Running => Ok(None),
            State::Zombie(status) | State::Reaped(status) => Ok(Some(status)),
            State::Lost => Err(io::Error::other(
                "its status is lost, because SIGCHLD is ignored or other code waits for any child",
            )),
        }
    }

    /// Sends `signal`, unless the process has exited.
    pub(super) fn signal(&self, signal: Signal) -> io::Result<()> {
        if self.is_running() { sys::kill(self.pid, signal.as_raw()) } else { Ok(()) }
    }

    /// Releases the number, if the process has exited.
    pub(super) fn reap(&self) {
        if let State::Zombie(status) = self.state() {
            sys::reap(self.pid);
            self.state.set(State::Reaped(status));
        }
    }

    // ANCHOR: exited
    /// Waits for the exit, without reaping. It cannot fail: each way of waiting has a humbler one
    /// behind it.
    pub(super) async fn exited(&self) {
        if !self.is_running() {
            return;
        }
        let event_loop = EventLoop::current();
        let _real_time = event_loop.hold_clock();
        if !event_loop.is_portable() && self.watch_pidfd().await.is_ok() {
            return;
        }
        // Listening starts before the next look, so that no exit can fall between the two.
        let mut exits = Signals::new([Signal::CHLD]);
        while self.is_running() {
            match &mut exits {
                Ok(exits) => {
                    exits.recv().await;
                    while exits.try_recv().is_some() {}
                }
                Err(_out_of_descriptors) => time::sleep(Duration::from_millis(10)).await,
            }
        }
    }

    async fn watch_pidfd(&self) -> io::Result<()> {
        let pidfd = Async::new_nonblocking(sys::pidfd_open(self.pid)?);
        let look =
            |_: &_| if self.is_running() { Err(io::ErrorKind::WouldBlock.into()) } else { Ok(()) };
        poll_fn(|cx| {
            let exit = pidfd.poll_read_with(cx, look);
            // No further look until the event, whatever else the task is woken for.
            pidfd.mark_drained();
            exit
        })
        .await
    }
    // ANCHOR_END: exited
}

impl Drop for Process {
    fn drop(&mut self) {
        self.reap();
        if self.state.get() != State::Running {
            return;
        }
        let pid = self.pid;
        match EventLoop::try_current().filter(|_| self.awaited_at_shutdown.get()) {
            Some(event_loop) => {
                // If the loop closes first, the heir's own drop takes the other branch.
                let heir = Process::new(pid);
                heir.detach();
                event_loop.spawn_cleanup(async move { heir.exited().await });
            }
            None => {
                let reaper = std::thread::Builder::new().name("selio-reaper".into());
                // With no thread to be had either, the zombie stays until this process exits.
                let _ = reaper.stack_size(64 << 10).spawn(move || sys::reap(pid));
            }
        }
    }
}
