//! A handle that watches and ends a stream from outside its reader and writer.

use std::fmt;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::rc::Rc;

use super::delivery::Shared;
use super::socket::Socket;
use crate::error::duplicate;
use crate::net::TcpStream;

/// The connection under a [`StreamReader`](super::StreamReader) and a
/// [`StreamWriter`](super::StreamWriter).
///
/// It can be cloned and kept anywhere on the loop's thread, and does not keep the connection open.
/// [`Server`](crate::server::Server) builds its limits and its shutdown on this handle.
#[derive(Clone)]
pub struct Connection(pub(super) Rc<Shared>);

impl Connection {
    /// The address of the peer. Fails unless this is an open TCP connection.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.with_tcp(TcpStream::peer_addr)
    }

    /// The address of this end. Fails unless this is an open TCP connection.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.with_tcp(TcpStream::local_addr)
    }

    fn with_tcp<T>(&self, ask: impl FnOnce(&TcpStream) -> io::Result<T>) -> io::Result<T> {
        let state = self.0.state();
        match state.endpoint.socket() {
            Some(Socket::Tcp(socket)) => ask(socket),
            _ if state.is_closed() => {
                Err(io::Error::new(ErrorKind::NotConnected, "the stream is closed"))
            }
            _ => Err(io::Error::new(ErrorKind::Unsupported, "the stream is not a TCP socket")),
        }
    }

    /// A number that changes whenever the reader receives a byte or the peer takes one. Two equal
    /// readings mean that the connection was idle in between.
    pub fn activity(&self) -> u32 {
        self.0.state().activity()
    }

    /// The error that writes, or else reads, now give.
    pub fn error(&self) -> Option<io::Error> {
        let state = self.0.state();
        state.write_error().or(state.read_error()).map(duplicate)
    }

    /// Closes at once, and makes reads and writes fail with `error`.
    ///
    /// A peer that may be missing part of a reply gets a reset. It gets a plain end if all output
    /// was sent and the reader was waiting for more input. Lost output is reported like a failed
    /// write.
    pub fn fail(&self, error: io::Error) {
        self.0.state().cut(error);
        self.0.report_loss();
    }

    /// Closes at once with a reset, and drops what was not sent. Reads and writes then fail with
    /// [`ErrorKind::ConnectionAborted`].
    pub fn abort(&self) {
        self.0.state().abort();
    }

    /// Whether the descriptor, or whatever the stream was made of, has been dropped.
    pub fn is_closed(&self) -> bool {
        self.0.state().is_closed()
    }

    /// Waits until [`is_closed`](Self::is_closed). Cancel-safe.
    pub async fn closed(&self) {
        if !self.is_closed() {
            let closed = self.0.state().extras().closed.get_or_insert_default().clone();
            closed.wait().await;
        }
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("peer", &self.peer_addr().ok())
            .field("closed", &self.is_closed())
            .finish_non_exhaustive()
    }
}
