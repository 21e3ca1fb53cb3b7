//! UDP sockets. A call moves one whole datagram or none, so every one of them is cancel-safe.

use std::io;
use std::net::{self, SocketAddr};

use socket2::{Domain, Socket, Type};

use super::address::{Target, ToSocketAddrs};
use super::delegate::delegate_socket;
use super::open::{adopt, open};
use crate::error::Context;
use crate::io::Async;

/// A UDP socket. Any number of tasks may send and receive on it at once.
///
/// ```
/// use runtime::net::UdpSocket;
///
/// runtime::block_on(async {
///     let server = UdpSocket::bind("127.0.0.1:0").await?;
///     let client = UdpSocket::bind("127.0.0.1:0").await?;
///     client.send_to(b"ping", server.local_addr()?).await?;
///
///     let mut buffer = [0; 1500];
///     let (length, sender) = server.recv_from(&mut buffer).await?;
///     assert_eq!((&buffer[..length], sender), (&b"ping"[..], client.local_addr()?));
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
///
/// As in std, the part of a datagram that does not fit the buffer is dropped; 65,536 bytes hold
/// any. Broadcast and multicast are set up through [`options`](Self::options).
pub struct UdpSocket {
    io: Async<net::UdpSocket>,
}

impl UdpSocket {
    /// Binds to the first address of `address` that can be bound; port 0 asks for a free port.
    ///
    /// The error names each address that was tried. Cancel-safe.
    pub async fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        Self::bind_with(address, |_| Ok(())).await
    }

    /// As [`bind`](Self::bind), but `configure` gets each socket before it is bound.
    pub async fn bind_with(
        address: impl ToSocketAddrs,
        configure: impl Fn(&Socket) -> io::Result<()>,
    ) -> io::Result<Self> {
        let bind = |address| {
            let socket = open(Domain::for_address(address), Type::DGRAM)?;
            configure(&socket)?;
            socket.bind(&address.into())?;
            Ok(Self { io: adopt(socket) })
        };
        address.to_target()?.try_each("bind", bind).await
    }

    /// Takes over std's socket and makes it non-blocking. Needs no loop.
    pub fn from_std(socket: net::UdpSocket) -> io::Result<Self> {
        Ok(Self { io: Async::new(socket)? })
    }

    /// Makes the first usable address of `address` the peer: [`send`](Self::send) goes there, and
    /// only its datagrams are received. Nothing is sent, so success does not mean that anyone
    /// listens. If nobody does, the next `recv` or `send` after a datagram bounces fails with
    /// `ConnectionRefused`, once, and the socket goes on working.
    ///
    /// The error names each address that was tried. Cancel-safe.
    pub async fn connect(&self, address: impl ToSocketAddrs) -> io::Result<()> {
        address.to_target()?.try_each("connect to", |peer| self.get_ref().connect(peer)).await
    }

    /// The address that this socket is connected to, or `NotConnected`.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.get_ref().peer_addr()
    }

    /// Sends `bytes` to the peer as one datagram, and gives its length. Fails if there is no peer
    /// or the datagram is too large. Cancel-safe.
    pub async fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        self.io.write_with(|socket| socket.send(bytes)).await
    }

    /// Sends `bytes` to `address` as one datagram, and gives its length. Of several addresses it
    /// takes the first of this socket's family. A host name is looked up at each call:
    /// [`resolve`](super::resolve) it once to send many. The error names the address. Cancel-safe.
    pub async fn send_to(&self, bytes: &[u8], address: impl ToSocketAddrs) -> io::Result<usize> {
        let address = match address.to_target()? {
            Target::One(address) => address,
            several => {
                let (addresses, ipv6) = (several.resolve().await?, self.local_addr()?.is_ipv6());
                *addresses.iter().find(|found| found.is_ipv6() == ipv6).unwrap_or(&addresses[0])
            }
        };
        let sent = self.io.write_with(|socket| socket.send_to(bytes, address)).await;
        sent.context(|| format!("cannot send to {address}"))
    }

    /// Waits for a datagram and gives its length. Zero is an empty datagram, not an end.
    /// [`connect`](Self::connect) tells when this fails. Cancel-safe.
    pub async fn recv(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.io.read_with(|socket| socket.recv(buffer)).await
    }

    /// As [`recv`](Self::recv), and gives the sender too.
    pub async fn recv_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.io.read_with(|socket| socket.recv_from(buffer)).await
    }

    /// As [`recv_from`](Self::recv_from), but leaves the datagram to be received again.
    pub async fn peek_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.io.read_with(|socket| socket.peek_from(buffer)).await
    }
}

delegate_socket!(UdpSocket, net::UdpSocket, SocketAddr);
