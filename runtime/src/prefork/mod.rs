//! One server on many cores: worker processes that accept from one listener, each on its own loop.
//!
//! The parent only supervises. It replaces a worker that dies, after a growing pause if they keep
//! dying. `SIGHUP` replaces all the workers and loses no request; `SIGTERM` or `SIGINT` lets open
//! connections finish, up to a deadline.
//!
//! Despite the traditional name nothing is forked. As in a [`pool`](crate::pool), a worker is this
//! same build executed again, [`worker_entry`] is where it turns off, and it dies with its parent.
//! So a reload reads settings again, but does not pick up a new binary.
//!
//! ```standalone_crate
//! use std::io;
//!
//! use runtime::net::TcpListener;
//! use runtime::prefork::{self, Post, Prefork, Service};
//!
//! struct Greeter(String);
//!
//! impl Service for Greeter {
//!     const NAME: &'static str = "greeter";
//!     type Config = String;
//!
//!     async fn init(greeting: String) -> Result<Self, Box<dyn std::error::Error>> {
//!         Ok(Greeter(greeting))
//!     }
//!
//!     async fn serve(self, post: Post) -> io::Result<()> {
//!         let greet = move |_reader, mut writer: runtime::stream::StreamWriter| {
//!             let greeting = self.0.clone();
//!             async move { writer.write_line(greeting).await }
//!         };
//!         post.into_server().serve(greet).await
//!     }
//! }
//!
//! fn main() -> io::Result<()> {
//!     prefork::worker_entry::<Greeter>();
//!     runtime::block_on(async {
//!         let listener = TcpListener::bind("127.0.0.1:0").await?;
//!         let addr = listener.local_addr()?;
//!         let server = Prefork::<Greeter>::builder("hello".into()).start(listener).await?;
//!
//!         let (mut reader, _) = runtime::stream::open_connection(addr).await?;
//!         assert_eq!(reader.read_line().await?.as_deref(), Some("hello"));
//!         drop(reader);
//!         server.stop().await; // a real server awaits `server.run()` instead
//!         Ok(())
//!     })
//! }
//! ```

mod builder;
mod crew;
mod service;

use std::marker::PhantomData;
use std::pin::pin;
use std::rc::Rc;
use std::{fmt, io, mem};

use futures::future::{Either, pending, select};

pub use builder::Builder;
pub use service::{Post, Service, worker_entry};

use crate::exception::{Exception, report};
use crate::signal::{Signal, Signals};
use crate::worker::Launcher;
use crew::Crew;

/// A running pre-fork server. The [module](self) has an example.
///
/// Dropping it kills its workers; [`run`](Self::run) and [`stop`](Self::stop) let them finish.
#[must_use = "dropping a `Prefork` kills its workers"]
pub struct Prefork<S> {
    launcher: Rc<Launcher>,
    /// The generation of workers that serves, and those that drain.
    crew: Crew,
    retired: Vec<Crew>,
    reloads: Option<Signals>,
    stops: Option<Signals>,
    service: PhantomData<fn() -> S>,
}

impl<S: Service> Prefork<S> {
    /// Begins a server whose workers will each be given `config` in [`Service::init`].
    pub fn builder(config: S::Config) -> Builder<S> {
        Builder::new(config)
    }

    /// [Reloads](Self::reload) at each `SIGHUP`, until `SIGTERM` or `SIGINT` comes, and then
    /// [stops](Self::stop). A further `SIGINT` kills the workers at once. A reload that fails
    /// goes to the loop's exception handler.
    ///
    /// Cancelling this kills the workers.
    ///
    /// # Errors
    ///
    /// No worker is left, and for some seconds none could be started.
    pub async fn run(mut self) -> io::Result<()> {
        let mut stops = self.stops.take();
        let reloading = self.reload_on_demand();
        let outcome = match select(pin!(next(&mut stops)), pin!(reloading)).await {
            Either::Left(_) => Ok(()),
            Either::Right((failure, _)) => Err(failure),
        };
        let impatience = async { while next(&mut stops).await != Signal::INT {} };
        select(pin!(self.stop()), pin!(impatience)).await;
        outcome
    }

    /// Ends only if the server fails.
    async fn reload_on_demand(&mut self) -> io::Error {
        loop {
            if let Either::Left((failure, _)) =
                select(pin!(self.crew.failure()), pin!(next(&mut self.reloads))).await
            {
                return failure;
            }
            if let Err(error) = self.reload().await {
                let doing = "reloading a pre-fork server, whose old workers stay";
                report(Exception::new(doing, error));
            }
        }
    }

    /// Starts a new set of workers. Once all are ready, they take over, and the old ones stop
    /// accepting and finish their connections: see [`Builder::handover_period`].
    ///
    /// Cancel-safe: the old workers stay.
    ///
    /// # Errors
    ///
    /// A new worker failed to start. None of them has accepted anything, and the old ones stay.
    // ANCHOR: reload
    pub async fn reload(&mut self) -> io::Result<()> {
        // The listener stays open throughout, so a connection that comes in between only waits.
        let new = Crew::start(&self.launcher, self.crew.workers(), self.crew.periods()).await?;
        let old = mem::replace(&mut self.crew, new);
        old.retire();
        self.retired.retain(|crew| !crew.is_gone());
        self.retired.push(old);
        Ok(())
    }
    // ANCHOR_END: reload

    /// Stops accepting, tells the handlers, and waits until the workers have exited: see
    /// [`Builder::grace_period`].
    ///
    /// Cancelling this kills the workers.
    pub async fn stop(mut self) {
        // With the last copy of the listener closed, new clients are refused and not left waiting.
        self.launcher.close();
        self.retired.push(self.crew);
        self.retired.iter().for_each(Crew::stop);
        for crew in self.retired {
            crew.gone().await;
        }
    }
}

async fn next(signals: &mut Option<Signals>) -> Signal {
    match signals {
        Some(signals) => signals.recv().await,
        None => pending().await,
    }
}

impl<S: Service> fmt::Debug for Prefork<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prefork")
            .field("service", &S::NAME)
            .field("workers", &self.crew.workers())
            .finish_non_exhaustive()
    }
}
