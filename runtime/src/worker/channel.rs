//! Whole messages over a socket, one frame each. The socket may wait on a loop, or block.

use std::io::{self, IoSlice};
use std::os::unix::net::UnixStream;

use futures::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::codec::{HEADER, trim};
use crate::io::Async;

/// A socket that waits on a loop.
pub(crate) type Socket = Async<UnixStream>;

pub(crate) struct Channel<S> {
    socket: BufReader<S>,
    gathered: Vec<u8>,
    received: Vec<u8>,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Channel<S> {
    pub(super) fn new(socket: S) -> Self {
        Self { socket: BufReader::new(socket), gathered: Vec::new(), received: Vec::new() }
    }

    pub(super) fn socket(&self) -> &S {
        self.socket.get_ref()
    }

    pub(super) fn into_socket(self) -> S {
        self.socket.into_inner()
    }

    /// Sends `parts`, joined, as one message. Not cancel-safe.
    pub(crate) async fn send(&mut self, parts: impl IntoIterator<Item = &[u8]>) -> io::Result<()> {
        // Small parts are gathered. Only the last can be large, and it is spared the copy.
        let mut last: &[u8] = &[];
        self.gathered.clear();
        for part in parts {
            self.gathered.extend_from_slice(last);
            last = part;
        }
        let len = u32::try_from(self.gathered.len() + last.len()).map_err(io::Error::other)?;
        let header = len.to_le_bytes();
        let mut unsent = &mut [&header, &self.gathered[..], last].map(IoSlice::new)[..];
        while !unsent.is_empty() {
            match self.socket.write_vectored(unsent).await? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                sent => IoSlice::advance_slices(&mut unsent, sent),
            }
        }
        Ok(())
    }

    /// Waits until a message begins to arrive, and gives `false` if the other side closed instead.
    /// Cancel-safe.
    pub(crate) async fn has_message(&mut self) -> io::Result<bool> {
        Ok(!self.socket.fill_buf().await?.is_empty())
    }

    /// Reads the next message. Not cancel-safe.
    pub(crate) async fn receive(&mut self) -> io::Result<&[u8]> {
        let mut header = [0; HEADER];
        self.socket.read_exact(&mut header).await?;
        let len = u32::from_le_bytes(header) as usize;
        if len > self.received.len() {
            // Fresh memory comes zeroed, where growing would copy the old bytes and fill the rest.
            self.received = vec![0; len];
        }
        self.received.truncate(len);
        self.socket.read_exact(&mut self.received).await?;
        Ok(&self.received)
    }

    /// Gives back the memory that the last message took, if it was much.
    pub(crate) fn trim(&mut self) {
        trim(&mut self.received);
    }
}
