//! Buffered streams that are fast and safe when used the obvious way.
//!
//! A [`StreamReader`] reads lines and frames, within a limit and without losing a byte to
//! cancellation. A [`StreamWriter`] joins the writes of one tick into one send, so there is no
//! `flush` to forget. Neither holds a buffer while it has no bytes. Dropping both closes the
//! connection gracefully: what was written is still delivered.
//!
//! ```
//! use runtime::{net::UnixStream, stream};
//!
//! runtime::block_on(async {
//!     let (near, far) = UnixStream::pair()?;
//!     let (_, mut writer) = stream::split(near);
//!     writer.write("one\r\ntwo").await?;
//!     drop(writer);
//!
//!     let (mut reader, _) = stream::split(far);
//!     assert_eq!(reader.read_line().await?.as_deref(), Some("one"));
//!     assert_eq!(reader.read_line().await?.as_deref(), Some("two"));
//!     assert_eq!(reader.read_line().await?, None);
//!     std::io::Result::Ok(())
//! })?;
//! # std::io::Result::Ok(())
//! ```

mod accept;
mod advance;
pub(crate) mod buffer;
mod connection;
mod delivery;
mod endpoint;
mod reader;
pub(crate) mod socket;
mod state;
mod writer;

use std::io;
use std::path::Path;

use futures::{AsyncRead, AsyncWrite};

pub use self::connection::Connection;
use self::delivery::Shared;
use self::endpoint::Endpoint;
pub use self::reader::{Lines, StreamReader};
pub use self::writer::StreamWriter;
use crate::net::{TcpStream, ToSocketAddrs, UnixStream};

/// Makes a reader and a writer of anything that goes both ways, such as a socket or a TLS stream.
///
/// The connection closes once both are dropped. Dropping only the writer ends the output, as
/// [`StreamWriter::write_eof`] does.
pub fn split(io: impl AsyncRead + AsyncWrite + 'static) -> (StreamReader, StreamWriter) {
    let shared = Shared::new(Endpoint::duplex(io));
    (StreamReader::attach(shared.clone()), StreamWriter::attach(shared))
}

/// Connects over TCP, and [`split`]s the socket.
///
/// Fails as [`TcpStream::connect`] does. Cancelling it closes the attempt.
pub async fn open_connection(
    address: impl ToSocketAddrs,
) -> io::Result<(StreamReader, StreamWriter)> {
    TcpStream::connect(address).await.map(split)
}

/// Connects to a Unix socket, and [`split`]s it.
///
/// Fails as [`UnixStream::connect`] does. Cancelling it closes the attempt.
pub async fn open_unix_connection(
    path: impl AsRef<Path>,
) -> io::Result<(StreamReader, StreamWriter)> {
    UnixStream::connect(path).await.map(split)
}
