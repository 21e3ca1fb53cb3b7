//! The two kinds of listener that a server takes, as one type.

use std::io;

use crate::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use crate::stream::{StreamReader, StreamWriter, split};

/// A socket that a [`Server`](super::Server) accepts from.
#[derive(Debug)]
#[non_exhaustive]
pub enum Listener {
    /// A TCP listener.
    Tcp(TcpListener),
    /// A Unix listener.
    Unix(UnixListener),
}

impl Listener {
    pub(super) async fn accept(&self) -> io::Result<(StreamReader, StreamWriter)> {
        Ok(match self {
            Self::Tcp(listener) => split(listener.accept().await?.0),
            Self::Unix(listener) => split(listener.accept().await?.0),
        })
    }

    /// Takes a client that has connected already, without waiting.
    pub(super) fn accept_now(&self) -> io::Result<(StreamReader, StreamWriter)> {
        Ok(match self {
            Self::Tcp(listener) => split(TcpStream::from_std(listener.get_ref().accept()?.0)?),
            Self::Unix(listener) => split(UnixStream::from_std(listener.get_ref().accept()?.0)?),
        })
    }
}

impl From<TcpListener> for Listener {
    fn from(listener: TcpListener) -> Self {
        Self::Tcp(listener)
    }
}

impl From<UnixListener> for Listener {
    fn from(listener: UnixListener) -> Self {
        Self::Unix(listener)
    }
}
