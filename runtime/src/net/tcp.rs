//! TCP listeners and streams. Every stream starts with `TCP_NODELAY`, wherever it came from.

use std::cell::Cell;
use std::io;
use std::net::{self, Shutdown, SocketAddr};

use futures::Stream;
use socket2::{Domain, Socket, Type};

use super::accept::{Pace, accept, incoming};
use super::address::{Target, ToSocketAddrs};
use super::connect::{connect, stagger};
use super::delegate::{delegate_io, delegate_socket};
use super::open::{adopt, fast_path, open};
use crate::io::Async;
use crate::sys;

/// A TCP socket that listens for connections. The [module](super) has an example.
pub struct TcpListener {
    io: Async<net::TcpListener>,
    pace: Pace,
    /// Whether the queue may hold connections that came before `TCP_NODELAY` was set here, and so
    /// did not inherit it.
    has_older: Cell<bool>,
}

impl TcpListener {
    /// Listens on the first address of `address` that can be bound; port 0 asks for a free port.
    /// It sets `SO_REUSEADDR`, so a server can restart at once, and takes the largest backlog
    /// that the system allows.
    ///
    /// The error names each address that was tried. Cancel-safe.
    pub async fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        Self::bind_with(address, |_| Ok(())).await
    }

    /// As [`bind`](Self::bind), but `configure` gets each socket after the defaults are set and
    /// before it is bound. Accepted streams inherit most options.
    pub async fn bind_with(
        address: impl ToSocketAddrs,
        configure: impl Fn(&Socket) -> io::Result<()>,
    ) -> io::Result<Self> {
        let listen = |address| {
            let socket = open_tcp(address)?;
            socket.set_reuse_address(true)?;
            configure(&socket)?;
            socket.bind(&address.into())?;
            sys::net::listen(&socket)?;
            Ok(Self { io: adopt(socket), pace: Pace::default(), has_older: Cell::new(false) })
        };
        address.to_target()?.try_each("bind", listen).await
    }

    /// Takes over std's listener, makes it non-blocking and sets `TCP_NODELAY`. Needs no loop.
    pub fn from_std(listener: net::TcpListener) -> io::Result<Self> {
        socket2::SockRef::from(&listener).set_tcp_nodelay(true)?;
        Ok(Self { io: Async::new(listener)?, pace: Pace::default(), has_older: Cell::new(true) })
    }

    /// Waits for a connection, and gives it with the address of its peer. Any number of tasks
    /// may wait at once.
    ///
    /// An error means that the listener itself is broken. A connection that was aborted in the
    /// queue is skipped, or fails at its first read. When descriptors run out, this tells the
    /// loop's exception handler once and keeps trying, with pauses, while clients wait.
    ///
    /// Cancel-safe: a connection leaves the queue only as it is returned.
    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        accept(&self.io, &self.pace, |_| self.take_connection()).await
    }

    /// What [`accept`](Self::accept) gives, as a stream that never ends.
    pub fn incoming(&self) -> impl Stream<Item = io::Result<TcpStream>> + Unpin {
        incoming(|| self.accept())
    }

    fn take_connection(&self) -> io::Result<(TcpStream, SocketAddr)> {
        let (socket, peer) = sys::net::accept(self, fast_path()).inspect_err(|error| {
            if error.kind() == io::ErrorKind::WouldBlock {
                self.has_older.set(false);
            }
        })?;
        // Linux copies the option from the listener, which saves a call for each connection.
        if self.has_older.get() || !fast_path() {
            // This fails only on a connection that is reset already, which its first read tells.
            let _ = socket.set_tcp_nodelay(self.options().tcp_nodelay()?);
        }
        // The BSDs give no address for a connection that was aborted in the queue.
        let peer = peer.as_socket().ok_or(io::ErrorKind::ConnectionAborted)?;
        Ok((TcpStream { io: adopt(socket) }, peer))
    }
}

delegate_socket!(TcpListener, net::TcpListener, SocketAddr);

/// A TCP connection. The [module](super) has an example.
///
/// It is read and written through futures' `AsyncRead` and `AsyncWrite`, with no buffer of its
/// own. `read` and `write` are cancel-safe, and a write to a closed peer is an error, never
/// SIGPIPE. `close` ends only the writing half. `&TcpStream` has the same traits, so one task can
/// read while another writes: share the stream in an `Rc`.
///
/// Dropping it closes it as the system does, which resets the connection if input is unread and
/// may lose the reply in flight. [`StreamWriter`](crate::stream::StreamWriter) closes with care.
pub struct TcpStream {
    io: Async<net::TcpStream>,
}

impl TcpStream {
    /// Connects to `address`. If that names several, IPv6 and IPv4 take turns, a new attempt
    /// starts whenever one fails or 250 ms pass, and the first to succeed wins (RFC 8305).
    ///
    /// The error names each address that was tried. Only the system limits how long this takes;
    /// [`timeout`](crate::time::timeout) sets a limit of your own. Cancelling closes every attempt.
    pub async fn connect(address: impl ToSocketAddrs) -> io::Result<Self> {
        Self::connect_with(address, |_| Ok(())).await
    }

    /// As [`connect`](Self::connect), but `configure` gets each attempt's socket after the
    /// defaults are set and before it connects. It may also bind it to a local address.
    pub async fn connect_with(
        address: impl ToSocketAddrs,
        configure: impl Fn(&Socket) -> io::Result<()>,
    ) -> io::Result<Self> {
        let attempt = async |address| {
            let socket = open_tcp(address)?;
            configure(&socket)?;
            Ok(Self { io: connect(socket, &address.into()).await? })
        };
        let target = address.to_target()?;
        // A task is as large as its largest await, for life, so the attempts are kept in a box.
        match target {
            Target::One(address) => Box::pin(attempt(address))
                .await
                .or_else(|error| target.fail("connect to", vec![(address, error)])),
            _ => Box::pin(stagger(&target, attempt)).await,
        }
    }

    /// Takes over std's stream, makes it non-blocking and sets `TCP_NODELAY`. Needs no loop.
    pub fn from_std(stream: net::TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self { io: Async::new(stream)? })
    }

    /// The address of the other end. Fails once the connection is reset.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.get_ref().peer_addr()
    }

    /// Waits for input and copies it to `buffer`, leaving it there for the next read. Gives 0 at
    /// the end of the input. Cancel-safe.
    pub async fn peek(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.io.read_with(|stream| stream.peek(buffer)).await
    }

    /// Ends reading, writing or both. After `Shutdown::Write` the peer reads to the end of what
    /// was sent, and can still reply.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.get_ref().shutdown(how)
    }

    /// Whether small writes go out at once (`TCP_NODELAY`).
    pub fn nodelay(&self) -> io::Result<bool> {
        self.get_ref().nodelay()
    }

    /// With `false`, lets the system hold small writes back to join them.
    pub fn set_nodelay(&self, nodelay: bool) -> io::Result<()> {
        self.get_ref().set_nodelay(nodelay)
    }
}

delegate_socket!(TcpStream, net::TcpStream, SocketAddr);
delegate_io!(TcpStream);

/// Without `TCP_NODELAY`, two writes and then a read stall for the peer's delayed acknowledgement.
fn open_tcp(address: SocketAddr) -> io::Result<Socket> {
    let socket = open(Domain::for_address(address), Type::STREAM)?;
    socket.set_tcp_nodelay(true)?;
    Ok(socket)
}
