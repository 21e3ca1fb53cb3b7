//! What a pre-fork worker process does: initialize, wait for the word, serve, and drain.
//!
//! It accepts nothing before [`SERVE`], so a set of workers that fails to start can be killed
//! without losing a request.

use std::error::Error;
use std::io;
use std::os::fd::OwnedFd;
use std::pin::pin;
use std::time::Duration;

use futures::future::{Either, select};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::block_on;
use crate::exception::{Exception, report};
use crate::net::{TcpListener, UnixListener};
use crate::server::{Listener, Server, Shutdown};
use crate::signal::{Signal, Signals};
use crate::time::sleep;
use crate::worker::{self, Channel, Parent, Role, Socket};

/// The parent's word to start accepting.
pub(super) const SERVE: &[u8] = b"serve";
/// The parent's word to stop accepting. The grace period begins only when the socket closes.
pub(super) const RETIRE: &[u8] = b"retire";
/// How long a worker has to exit once its grace period is over, before it is killed.
pub(super) const EXIT: Duration = Duration::from_millis(500);

/// What each process of a [`Prefork`](super::Prefork) server does, on a loop of its own.
pub trait Service: Sized + 'static {
    /// Tells this kind of worker from the program's others, and shows in `ps`.
    const NAME: &'static str;
    /// What every worker starts from. It travels as a [pool's](crate::pool::Worker) values do.
    type Config: Serialize + DeserializeOwned + 'static;

    /// Runs once in each new process, before it accepts anything. Read here whatever a reload
    /// should read again, such as settings and certificates.
    ///
    /// # Errors
    ///
    /// An error or a panic here fails the start or the reload. In a worker that replaces a dead
    /// one, it is tried again after growing pauses.
    fn init(config: Self::Config) -> impl Future<Output = Result<Self, Box<dyn Error>>>;

    /// Serves connections until told to stop, and returns once they have ended. It is cancelled if
    /// it outlasts the [`grace_period`](super::Builder::grace_period).
    ///
    /// # Errors
    ///
    /// An error is printed and ends this worker, which is then replaced.
    fn serve(self, post: Post) -> impl Future<Output = io::Result<()>>;
}

/// A worker's share of the server: the listener that all accept from, and the word to stop.
#[derive(Debug)]
pub struct Post {
    listener: Listener,
    shutdown: Shutdown,
}

impl Post {
    /// Triggered when this worker is to stop accepting, and to wind its connections up.
    pub fn shutdown(&self) -> Shutdown {
        self.shutdown.clone()
    }

    /// A server on the listener, which obeys [`shutdown`](Self::shutdown) and leaves the deadline
    /// to the parent.
    pub fn into_server(self) -> Server {
        Server::from_listener(self.listener).shutdown_on(&self.shutdown).grace_period(Duration::MAX)
    }

    /// The listener, for an accept loop of your own. Drop it at the [`shutdown`](Self::shutdown).
    pub fn into_listener(self) -> Listener {
        self.listener
    }
}

/// Becomes an `S` worker and never returns, if this process was started as one. Otherwise returns
/// at once.
///
/// Call it first in `main`, once for each [`Service`] type: whatever comes before it runs in every
/// worker too. If the service uses a pool, call the pool's entry before this one.
pub fn worker_entry<S: Service>() {
    worker::enter(role::<S>(), |parent| block_on(work::<S>(parent)));
}

pub(super) fn role<S: Service>() -> Role {
    Role::of::<S>("prefork", S::NAME)
}

async fn work<S: Service>(mut parent: Parent) -> io::Result<()> {
    // A service manager may signal every process of the server, not only the parent.
    let mut terminations = Signals::new([Signal::TERM])?;
    let init = async |(config, grace)| Ok((S::init(config).await?, grace));
    let Some((service, grace)) = parent.initialize(init).await? else { return Ok(()) };
    let (listener, mut orders) = parent.into_async()?;
    if !orders.has_message().await? || orders.receive().await? != SERVE {
        return Ok(());
    }

    let shutdown = Shutdown::new();
    let serving = service.serve(Post { listener: adopt(listener)?, shutdown: shutdown.clone() });
    let deadline = async {
        select(pin!(until_closed(&mut orders, &shutdown)), pin!(terminations.recv())).await;
        shutdown.trigger();
        sleep(grace).await;
        shutdown.hurry();
        sleep(EXIT / 5).await;
    };
    if let Either::Left((outcome, _)) = select(pin!(serving), pin!(deadline)).await {
        return outcome;
    }
    let cut = format!("it was still serving after {grace:?}, and was cancelled");
    let doing = format!("stopping {}", role::<S>());
    report(Exception::new(doing, cut));
    Ok(())
}

async fn until_closed(orders: &mut Channel<Socket>, shutdown: &Shutdown) {
    while let Ok(RETIRE) = orders.receive().await {
        shutdown.trigger();
    }
}

fn adopt(listener: OwnedFd) -> io::Result<Listener> {
    if socket2::SockRef::from(&listener).local_addr()?.is_unix() {
        Ok(UnixListener::from_std(listener.into())?.into())
    } else {
        Ok(TcpListener::from_std(listener.into())?.into())
    }
}
