//! Unix stream sockets. They accept, connect, read and write by the same code as TCP's.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::{self, SocketAddr};
use std::path::Path;

use futures::Stream;
use socket2::{Domain, Socket, Type};

use super::accept::{Pace, accept, incoming};
use super::connect::connect;
use super::delegate::{delegate_io, delegate_socket};
use super::open::{adopt, fast_path, open};
use super::unix_path::{self, cannot};
use crate::error::Context;
use crate::io::Async;
use crate::sys;

/// A Unix socket that listens for connections.
///
/// ```
/// use futures::AsyncWriteExt;
/// use runtime::net::{UnixListener, UnixStream};
///
/// let path = std::env::temp_dir().join(format!("greeter-{}.sock", std::process::id()));
/// runtime::block_on(async {
///     let listener = UnixListener::bind(&path).await?;
///     UnixStream::connect(&path).await?.write_all(b"hello").await?;
///
///     let mut text = String::new();
///     listener.accept().await?.0.read_to_string(&mut text).await?;
///     assert_eq!(text, "hello");
///     std::fs::remove_file(&path)
/// })?;
/// # std::io::Result::Ok(())
/// ```
pub struct UnixListener {
    io: Async<net::UnixListener>,
    pace: Pace,
}

impl UnixListener {
    /// Listens at `path`, with the largest backlog that the system allows. On Linux, a path that
    /// starts with a NUL is an abstract name, which has no file.
    ///
    /// The file outlives the listener. A later `bind` replaces it, so a server can restart, but
    /// fails with `AddrInUse` if the socket is still open or the file is not a socket. The error
    /// names the path. Cancel-safe.
    pub async fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::bind_with(path, |_| Ok(())).await
    }

    /// As [`bind`](Self::bind), but `configure` gets the socket before it is bound.
    pub async fn bind_with(
        path: impl AsRef<Path>,
        configure: impl FnOnce(&Socket) -> io::Result<()>,
    ) -> io::Result<Self> {
        let socket = unix_path::bind(path.as_ref(), Type::STREAM, configure).await?;
        sys::net::listen(&socket).context(|| cannot("listen at", path.as_ref()))?;
        Ok(Self { io: adopt(socket), pace: Pace::default() })
    }

    /// Takes over std's listener and makes it non-blocking. Needs no loop.
    pub fn from_std(listener: net::UnixListener) -> io::Result<Self> {
        Ok(Self { io: Async::new(listener)?, pace: Pace::default() })
    }

    /// Waits for a connection, and gives it with the address of its peer, which is mostly
    /// unnamed. It is cancel-safe and treats errors as
    /// [`TcpListener::accept`](super::TcpListener::accept) does.
    pub async fn accept(&self) -> io::Result<(UnixStream, SocketAddr)> {
        accept(&self.io, &self.pace, |listener| {
            let (socket, peer) = sys::net::accept(listener, fast_path())?;
            let stream = UnixStream { io: adopt(socket) };
            // std cannot be handed a raw address, but the usual one needs no system call.
            let named = if peer.is_unnamed() { None } else { stream.peer_addr().ok() };
            Ok((stream, named.map_or_else(|| SocketAddr::from_pathname(""), Ok)?))
        })
        .await
    }

    /// What [`accept`](Self::accept) gives, as a stream that never ends.
    pub fn incoming(&self) -> impl Stream<Item = io::Result<UnixStream>> + Unpin {
        incoming(|| self.accept())
    }
}

delegate_socket!(UnixListener, net::UnixListener, SocketAddr);

/// A connection between Unix sockets. It is read, written, shared and closed as a
/// [`TcpStream`](super::TcpStream) is. [`UnixListener`] has an example.
pub struct UnixStream {
    io: Async<net::UnixStream>,
}

impl UnixStream {
    /// Connects to the listener at `path`. While its queue is full this waits, with no limit, on
    /// Linux; other systems refuse the connection.
    ///
    /// The error names the path. Cancel-safe.
    pub async fn connect(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::connect_with(path, |_| Ok(())).await
    }

    /// As [`connect`](Self::connect), but `configure` gets the socket before it connects.
    pub async fn connect_with(
        path: impl AsRef<Path>,
        configure: impl FnOnce(&Socket) -> io::Result<()>,
    ) -> io::Result<Self> {
        let path = path.as_ref();
        let attempt = async {
            let address = unix_path::address(path)?;
            let socket = open(Domain::UNIX, Type::STREAM)?;
            configure(&socket)?;
            Ok(Self { io: connect(socket, &address).await? })
        };
        // A task is as large as its largest await, for life, so the attempt is kept in a box.
        Box::pin(attempt).await.context(|| cannot("connect to", path))
    }

    /// Two unnamed sockets that are connected to each other. Needs no loop.
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = net::UnixStream::pair()?;
        Ok((Self::from_std(one)?, Self::from_std(other)?))
    }

    /// Takes over std's stream and makes it non-blocking. Needs no loop.
    pub fn from_std(stream: net::UnixStream) -> io::Result<Self> {
        Ok(Self { io: Async::new(stream)? })
    }

    /// The address of the other end.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.get_ref().peer_addr()
    }

    /// Ends reading, writing or both. After `Shutdown::Write` the peer reads to the end of what
    /// was sent, and can still reply.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.get_ref().shutdown(how)
    }
}

delegate_socket!(UnixStream, net::UnixStream, SocketAddr);
delegate_io!(UnixStream);
