//! A server that runs a task for each connection, with limits and a graceful stop.
//!
//! ```
//! use runtime::server::{Server, Shutdown};
//!
//! runtime::block_on(async {
//!     let shutdown = Shutdown::new();
//!     let server = Server::bind("127.0.0.1:0").await?.max_connections(100).shutdown_on(&shutdown);
//!     let address = server.local_addr()?;
//!     let serving = runtime::spawn(server.serve(|mut reader, mut writer| async move {
//!         while let Some(line) = reader.read_line().await? {
//!             writer.write_line(line.to_uppercase()).await?;
//!         }
//!         Ok(())
//!     }));
//!
//!     let (mut reader, mut writer) = runtime::stream::open_connection(address).await?;
//!     writer.write_line("hello").await?;
//!     assert_eq!(reader.read_line().await?.as_deref(), Some("HELLO"));
//!     writer.close().await?;
//!
//!     shutdown.trigger();
//!     serving.await
//! })?;
//! # std::io::Result::Ok(())
//! ```

mod clients;
mod listener;
mod shutdown;

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use futures::future::{Either, select};

use self::clients::Clients;
pub use self::listener::Listener;
pub use self::shutdown::Shutdown;
use crate::net::{TcpListener, ToSocketAddrs, UnixListener};
use crate::stream::{StreamReader, StreamWriter};
use crate::time::timeout;

/// The most clients that are taken from the backlog at a shutdown: new ones may never stop coming.
const MOST_LATECOMERS: usize = 4096;

/// A listener and the limits to serve it with. See the [module](self) for an example.
#[derive(Debug)]
#[must_use = "a server accepts nobody until `serve` is awaited"]
pub struct Server {
    listener: Listener,
    max_connections: usize,
    idle_timeout: Option<Duration>,
    grace_period: Duration,
    shutdown: Shutdown,
}

impl Server {
    /// Listens on a TCP address. Fails as [`TcpListener::bind`] does.
    pub async fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        TcpListener::bind(address).await.map(Self::from_listener)
    }

    /// Listens on a Unix socket. Fails as [`UnixListener::bind`] does.
    pub async fn bind_unix(path: impl AsRef<Path>) -> io::Result<Self> {
        UnixListener::bind(path).await.map(Self::from_listener)
    }

    /// Serves a [`TcpListener`] or a [`UnixListener`] that was set up or inherited elsewhere.
    pub fn from_listener(listener: impl Into<Listener>) -> Self {
        Self {
            listener: listener.into(),
            max_connections: usize::MAX,
            idle_timeout: None,
            grace_period: Duration::from_secs(10),
            shutdown: Shutdown::new(),
        }
    }

    /// The address that is listened on, with the real port. Fails for a Unix socket.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        match &self.listener {
            Listener::Tcp(listener) => listener.local_addr(),
            Listener::Unix(_) => {
                Err(io::Error::new(ErrorKind::Unsupported, "a Unix socket has no IP address"))
            }
        }
    }

    /// Serves at most `limit` connections at a time. Later clients wait in the listener's backlog.
    /// A connection counts until it has closed and its handler has ended. The default is no limit.
    ///
    /// # Panics
    /// If `limit` is zero.
    #[track_caller]
    pub fn max_connections(mut self, limit: usize) -> Self {
        assert!(limit > 0, "a server with max_connections(0) would serve nobody");
        self.max_connections = limit;
        self
    }

    /// Closes a connection on which no byte has moved either way for `limit`: never sooner, and
    /// about a sixteenth later at most. A stop of the whole loop, however long, counts as only a
    /// sixteenth. The default is to leave it open.
    ///
    /// Its reads and writes then fail with [`ErrorKind::TimedOut`]. A handler that is still running
    /// after as long again is cancelled.
    pub fn idle_timeout(mut self, limit: Duration) -> Self {
        self.idle_timeout = Some(limit);
        self
    }

    /// Stops gracefully when `shutdown` is triggered.
    pub fn shutdown_on(mut self, shutdown: &Shutdown) -> Self {
        self.shutdown = shutdown.clone();
        self
    }

    /// How long connections may go on after a shutdown is triggered. The default is 10 seconds.
    pub fn grace_period(mut self, period: Duration) -> Self {
        self.grace_period = period;
        self
    }

    /// Runs `handler` in a task of its own for each connection, until a shutdown.
    ///
    /// A handler's error or panic ends only its own connection, and goes to the loop's exception
    /// handler. The exception is an error that only says that this client has gone or timed out,
    /// which is a server's daily life. What the handler wrote is delivered and ends as usual: if a
    /// reply must not look whole, [`abort`](StreamWriter::abort) it. Running out of descriptors
    /// pauses accepting.
    ///
    /// At a shutdown, clients that have connected already are still taken, as far as
    /// [`max_connections`](Self::max_connections) allows, and the listener is closed. Connections
    /// get the [grace period](Self::grace_period) to end. Those that remain are then cut off, and
    /// their handlers cancelled.
    ///
    /// # Errors
    /// The listener broke. Its connections first get the same grace period.
    ///
    /// # Cancel safety
    /// Dropping this future cancels the handlers. What they wrote is still delivered.
    pub async fn serve<F>(
        self,
        mut handler: impl FnMut(StreamReader, StreamWriter) -> F,
    ) -> io::Result<()>
    where
        F: Future<Output = io::Result<()>> + 'static,
    {
        let Self { listener, max_connections, idle_timeout, grace_period, shutdown } = self;
        let clients = Clients::new();
        let serving = async {
            let accepting = async {
                loop {
                    clients.fewer_than(max_connections).await;
                    clients.admit(listener.accept().await?, &mut handler);
                }
            };
            let outcome = shutdown.interrupt(accepting).await.unwrap_or(Ok(()));
            // Closing the listener would reset those who have connected and wait in its backlog.
            let room = MOST_LATECOMERS.min(max_connections - clients.count());
            for halves in (0..room).map_while(|_| listener.accept_now().ok()) {
                clients.admit(halves, &mut handler);
            }
            drop(listener);

            let ended = timeout(grace_period, clients.fewer_than(1));
            select(pin!(ended), pin!(shutdown.hurried())).await;
            clients.cut_off();
            outcome
        };
        match select(pin!(serving), pin!(clients.close_idle(idle_timeout))).await {
            Either::Left((outcome, _)) => outcome,
        }
    }
}
