//! What a stream reads from and writes to. Sockets are held as they are; all else is boxed.

use std::any::Any;
use std::pin::Pin;

use futures::{AsyncRead, AsyncWrite};

use super::socket::Socket;
use crate::net::{TcpStream, UnixStream};

pub(super) trait Duplex: AsyncRead + AsyncWrite {}

impl<T: AsyncRead + AsyncWrite> Duplex for T {}

pub(super) enum Endpoint {
    Tcp(TcpStream),
    Unix(UnixStream),
    Duplex(Pin<Box<dyn Duplex>>),
    Source(Pin<Box<dyn AsyncRead>>),
    Sink(Pin<Box<dyn AsyncWrite>>),
    Closed,
}

impl Endpoint {
    pub(super) fn duplex(io: impl AsyncRead + AsyncWrite + 'static) -> Self {
        Self::from_socket(io).unwrap_or_else(|io| Self::Duplex(Box::pin(io)))
    }

    /// A socket keeps its input even here, because closing it gracefully means reading it.
    pub(super) fn sink(io: impl AsyncWrite + 'static) -> Self {
        Self::from_socket(io).unwrap_or_else(|io| Self::Sink(Box::pin(io)))
    }

    fn from_socket<T: 'static>(io: T) -> Result<Self, T> {
        cast(io).map(Self::Tcp).or_else(|io| cast(io).map(Self::Unix))
    }

    pub(super) fn socket(&self) -> Option<Socket<'_>> {
        match self {
            Self::Tcp(socket) => Some(Socket::Tcp(socket)),
            Self::Unix(socket) => Some(Socket::Unix(socket)),
            _ => None,
        }
    }

    pub(super) fn reader(&mut self) -> Option<Pin<&mut dyn AsyncRead>> {
        match self {
            Self::Tcp(socket) => Some(Pin::new(socket) as _),
            Self::Unix(socket) => Some(Pin::new(socket) as _),
            Self::Duplex(io) => Some(io.as_mut()),
            Self::Source(io) => Some(io.as_mut()),
            Self::Sink(_) | Self::Closed => None,
        }
    }

    pub(super) fn writer(&mut self) -> Option<Pin<&mut dyn AsyncWrite>> {
        match self {
            Self::Tcp(socket) => Some(Pin::new(socket) as _),
            Self::Unix(socket) => Some(Pin::new(socket) as _),
            Self::Duplex(io) => Some(io.as_mut()),
            Self::Sink(io) => Some(io.as_mut()),
            Self::Source(_) | Self::Closed => None,
        }
    }
}

/// Gives `value` as a `U` if that is its type, and otherwise gives it back.
fn cast<T: 'static, U: 'static>(value: T) -> Result<U, T> {
    let mut slot = Some(value);
    let cast = (&mut slot as &mut dyn Any).downcast_mut::<Option<U>>().and_then(Option::take);
    cast.ok_or_else(|| slot.expect("a failed cast takes nothing"))
}
