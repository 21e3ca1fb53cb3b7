//! A place for one worker at a time: the parent's way to start it, watch it, and see it off.
//!
//! The process stays in the seat until it has been reaped, so any method may be cancelled and
//! followed by [`Seat::dismiss`] or [`Seat::kill`]. Dropping a seat kills its worker.

use std::fmt;
use std::io::{self, PipeWriter};
use std::net::Shutdown;
use std::pin::pin;
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures::future::{Either, join_all, select, try_join_all};

use super::{Channel, Launcher, Socket};
use crate::exception::{Exception, report};
use crate::process::{Child, describe};
use crate::time::{Backoff, sleep, timeout};

/// The pause before a start doubles from the first of these to the second.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How many starts in a row may fail before [`Seat::restart`] gives up: a few seconds' worth.
const ATTEMPTS: u32 = 8;
/// How long a worker whose socket has failed gets to exit with a status of its own.
const LAST_WORDS: Duration = Duration::from_secs(1);

pub(crate) struct Seat {
    launcher: Rc<Launcher>,
    index: usize,
    process: Option<Process>,
    /// When the latest worker finished its initializer, if it did.
    ready_at: Option<Instant>,
    backoff: Backoff,
}

struct Process {
    child: Child,
    channel: Channel<Socket>,
    _lifeline: PipeWriter,
}

/// How a worker ended.
pub(crate) struct Ending(pub(crate) io::Result<ExitStatus>);

impl Ending {
    pub(crate) fn is_clean(&self) -> bool {
        self.0.as_ref().is_ok_and(ExitStatus::success)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Ok(status) => write!(f, "it {}", describe(*status)),
            Err(error) => error.fmt(f),
        }
    }
}

impl Seat {
    /// Starts `count` workers side by side. If one fails, all are killed and reaped.
    pub(crate) async fn start_all(launcher: &Rc<Launcher>, count: usize) -> io::Result<Vec<Self>> {
        let empty = |index| Self {
            launcher: launcher.clone(),
            index,
            process: None,
            ready_at: None,
            backoff: Backoff::eager(SHORTEST_PAUSE, LONGEST_PAUSE),
        };
        let mut seats: Vec<_> = (0..count).map(empty).collect();
        if let Err(error) = try_join_all(seats.iter_mut().map(Self::start)).await {
            join_all(seats.iter_mut().map(Self::kill)).await;
            return Err(error);
        }
        Ok(seats)
    }

    /// Spawns a worker and waits for its initializer.
    async fn start(&mut self) -> io::Result<()> {
        let launcher = self.launcher.clone();
        let Launcher { role, start_timeout, .. } = *launcher;
        let (child, socket, _lifeline) =
            launcher.spawn(self.index).map_err(|error| role.cannot_start(error.kind(), error))?;
        let channel = Channel::new(socket);
        self.process = Some(Process { child, channel, _lifeline });

        let greeting = self.watch(async |channel| {
            channel.send([&launcher.config[..]]).await?;
            Ok(String::from_utf8_lossy(channel.receive().await?).into_owned())
        });
        let (kind, reason) = match timeout(start_timeout, greeting).await {
            Ok(Ok(complaint)) if complaint.is_empty() => {
                self.ready_at = Some(Instant::now());
                return Ok(());
            }
            Ok(Ok(complaint)) => (io::ErrorKind::Other, complaint),
            Ok(Err(ending)) => (io::ErrorKind::Other, format!("{ending} before it was ready")),
            Err(_) => (io::ErrorKind::TimedOut, format!("it was not ready in {start_timeout:?}")),
        };
        self.kill().await;
        Err(role.cannot_start(kind, reason))
    }

    /// Fills the empty seat: at once if the last worker `made_progress` or lasted a while,
    /// otherwise after a pause that grows. Reports the first start that fails, and gives the last
    /// if they all do.
    pub(crate) async fn restart(&mut self, made_progress: bool) -> io::Result<()> {
        let lasted = self.ready_at.take().is_some_and(|ready| ready.elapsed() > LONGEST_PAUSE);
        if made_progress || lasted {
            self.backoff.reset();
        }
        let mut failures = 0;
        loop {
            let pause = self.backoff.advance();
            if !pause.is_zero() {
                sleep(pause).await;
            }
            let Err(error) = self.start().await else { return Ok(()) };
            failures += 1;
            match failures {
                1 => self.report(error),
                ATTEMPTS => return Err(error),
                _ => {}
            }
        }
    }

    /// Whether the seat holds a worker that has finished starting.
    pub(crate) fn is_ready(&self) -> bool {
        self.process.is_some() && self.ready_at.is_some()
    }

    /// Runs `talk` on the worker's socket, unless the worker ends first. If `talk` fails, the
    /// worker is ended. Either way the seat is then empty.
    pub(crate) async fn watch<T>(
        &mut self,
        talk: impl AsyncFnOnce(&mut Channel<Socket>) -> io::Result<T>,
    ) -> Result<T, Ending> {
        let Process { child, channel, .. } = self.process.as_mut().expect("the seat is filled");
        // The socket alone would not do: a process that a job forked may be holding it open.
        let status = match select(pin!(talk(channel)), pin!(child.wait())).await {
            Either::Left((Ok(value), _)) => return Ok(value),
            Either::Left((Err(_), exit)) => timeout(LAST_WORDS, exit).await.ok(),
            Either::Right((status, _)) => Some(status),
        };
        // This also ends any programs that a dead worker has left running.
        let _ = child.kill();
        let status = match status {
            Some(status) => status,
            None => child.wait().await,
        };
        self.process = None;
        Err(Ending(status.map_err(Into::into)))
    }

    /// Asks the worker to finish, and kills it if that takes longer than `limit`. Reports anything
    /// but a clean exit. A worker that has not finished starting is just killed.
    pub(crate) async fn dismiss(&mut self, limit: Duration) {
        if self.is_ready()
            && let Some(Process { child, channel, .. }) = &mut self.process
        {
            // This fails only if the worker has gone already.
            let _ = channel.socket().get_ref().shutdown(Shutdown::Write);
            match timeout(limit, child.wait()).await {
                Ok(Ok(status)) if status.success() => self.process = None,
                Ok(status) => self.report(Ending(status.map_err(Into::into))),
                Err(_) => self.report("it did not finish in time, and was killed"),
            }
        }
        self.kill().await;
    }

    /// Kills the worker, if there is one, and reaps it.
    pub(crate) async fn kill(&mut self) {
        if let Some(Process { child, .. }) = &mut self.process
            && child.kill().is_ok()
        {
            let _ = child.wait().await;
        }
        self.process = None;
    }

    /// Tells the loop's exception handler of trouble that no caller will hear of.
    pub(crate) fn report(&self, trouble: impl fmt::Display) {
        let doing = format!("keeping {} running", self.launcher.role);
        report(Exception::new(doing, trouble));
    }
}
