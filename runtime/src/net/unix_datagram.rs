//! Unix datagram sockets. They lose nothing: a sender waits, without spinning, while the
//! receiver's queue is full.

use std::future::poll_fn;
use std::io;
use std::os::unix::net::{self, SocketAddr};
use std::path::Path;
use std::pin::pin;

use futures::future::{Either, select};
use socket2::{Domain, SockAddr, Socket, Type};

use super::delegate::delegate_socket;
use super::open::{adopt, fast_path, open};
use super::unix_path::{self, cannot};
use crate::error::Context;
use crate::io::Async;
use crate::time::Backoff;
use crate::{poll_budget, sys};

/// A Unix socket for datagrams. Any number of tasks may send and receive on it at once.
///
/// ```
/// runtime::block_on(async {
///     let (one, other) = runtime::net::UnixDatagram::pair()?;
///     one.send(b"ping").await?;
///
///     let mut buffer = [0; 64];
///     let length = other.recv(&mut buffer).await?;
///     assert_eq!(&buffer[..length], b"ping");
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
///
/// As in std, the part of a datagram that does not fit the buffer is dropped.
pub struct UnixDatagram {
    io: Async<net::UnixDatagram>,
}

impl UnixDatagram {
    /// Binds to `path`, which it treats as [`UnixListener::bind`](super::UnixListener::bind) does.
    /// The error names the path. Cancel-safe.
    pub async fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::bind_with(path, |_| Ok(())).await
    }

    /// As [`bind`](Self::bind), but `configure` gets the socket before it is bound.
    pub async fn bind_with(
        path: impl AsRef<Path>,
        configure: impl FnOnce(&Socket) -> io::Result<()>,
    ) -> io::Result<Self> {
        Ok(Self { io: adopt(unix_path::bind(path.as_ref(), Type::DGRAM, configure).await?) })
    }

    /// A socket with no address: it can send, but cannot be replied to. Needs no loop.
    pub fn unbound() -> io::Result<Self> {
        Ok(Self { io: adopt(open(Domain::UNIX, Type::DGRAM)?) })
    }

    /// Two unnamed sockets that are connected to each other. Needs no loop.
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = net::UnixDatagram::pair()?;
        Ok((Self::from_std(one)?, Self::from_std(other)?))
    }

    /// Takes over std's socket and makes it non-blocking. Needs no loop.
    pub fn from_std(socket: net::UnixDatagram) -> io::Result<Self> {
        Ok(Self { io: Async::new(socket)? })
    }

    /// Makes the socket at `path` the peer: [`send`](Self::send) goes there, and only its
    /// datagrams are received. The error names the path. Cancel-safe.
    pub async fn connect(&self, path: impl AsRef<Path>) -> io::Result<()> {
        poll_fn(poll_budget).await;
        let connected =
            unix_path::address(path.as_ref()).and_then(|to| self.options().connect(&to));
        connected.context(|| cannot("connect to", path.as_ref()))
    }

    /// The address that this socket is connected to, or `NotConnected`.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.get_ref().peer_addr()
    }

    /// Sends `bytes` to the peer as one datagram, once there is room, and gives its length. Fails
    /// if there is no peer, or it has gone, or the datagram is too large. Cancel-safe.
    pub async fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        self.deliver(bytes, None).await
    }

    /// As [`send`](Self::send), but to the socket at `path`. The error names the path.
    pub async fn send_to(&self, bytes: &[u8], path: impl AsRef<Path>) -> io::Result<usize> {
        let path = path.as_ref();
        let sent = async { self.deliver(bytes, Some(&unix_path::address(path)?)).await };
        sent.await.context(|| cannot("send to", path))
    }

    /// As [`send_to`](Self::send_to), but to an address, such as [`recv_from`](Self::recv_from)
    /// gives. Fails with `InvalidInput` if that is unnamed.
    pub async fn send_to_addr(&self, bytes: &[u8], address: &SocketAddr) -> io::Result<usize> {
        let unnamed =
            || io::Error::new(io::ErrorKind::InvalidInput, "cannot send to an unnamed socket");
        self.send_to(bytes, sys::net::unix_path(address).ok_or_else(unnamed)?).await
    }

    /// Waits for a datagram and gives its length. Zero is an empty datagram. Cancel-safe.
    pub async fn recv(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.io.read_with(|socket| socket.recv(buffer)).await
    }

    /// As [`recv`](Self::recv), and gives the sender too.
    pub async fn recv_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.io.read_with(|socket| socket.recv_from(buffer)).await
    }

    async fn deliver(&self, bytes: &[u8], target: Option<&SockAddr>) -> io::Result<usize> {
        poll_fn(poll_budget).await;
        let mut backoff = super::backoff();
        let mut stalled = false;
        loop {
            match sys::net::send(&self.options(), bytes, target) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                sent => return sent,
            }
            // The first pause is one turn of the loop: enough for a receiver that keeps up.
            match (stalled && fast_path(), target) {
                (false, _) => backoff.pause().await,
                (true, None) => self.io.writable().await?,
                (true, Some(target)) => self.wait_for_room(target, &mut backoff).await,
            }
            stalled = true;
        }
    }

    /// Waits until `target` can be sent to or, where no event tells, for a pause.
    ///
    /// This socket's own readiness ignores the queue of `target`, so a second socket connects, just
    /// to wait. And it counts what other receivers have left unread, so it may never come.
    async fn wait_for_room(&self, target: &SockAddr, backoff: &mut Backoff) {
        let (writable, pause) = (pin!(self.io.writable()), pin!(backoff.pause()));
        let Either::Left((_, pause)) = select(writable, pause).await else { return };
        let probed = async {
            let probe = Self::unbound()?;
            probe.options().connect(target)?;
            probe.io.writable().await
        };
        if probed.await.is_err() {
            pause.await;
        }
    }
}

delegate_socket!(UnixDatagram, net::UnixDatagram, SocketAddr);
