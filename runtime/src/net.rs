//! TCP, UDP and Unix sockets. Each is a thin wrapper of an [`Async`](crate::io::Async) around
//! std's type of the same name.
//!
//! ```
//! use futures::AsyncWriteExt;
//! use runtime::net::{TcpListener, TcpStream};
//!
//! runtime::block_on(async {
//!     let listener = TcpListener::bind("127.0.0.1:0").await?;
//!     let mut client = TcpStream::connect(listener.local_addr()?).await?;
//!     let (mut server, _peer) = listener.accept().await?;
//!
//!     client.write_all(b"hello").await?;
//!     client.close().await?;
//!     let mut text = String::new();
//!     server.read_to_string(&mut text).await?;
//!     assert_eq!(text, "hello");
//!     std::io::Result::Ok(())
//! })?;
//! # std::io::Result::Ok(())
//! ```
//!
//! Socket options are [`socket2`]'s. The constructors whose names end in `_with` lend the socket
//! to a closure before it is bound or connected, and `options()` lends it afterwards.

mod accept;
mod address;
mod connect;
mod delegate;
mod open;
mod tcp;
mod udp;
mod unix;
mod unix_datagram;
mod unix_path;

use std::time::Duration;

pub use address::{ToSocketAddrs, resolve};
pub(crate) use open::fast_path;
pub use socket2;
pub use tcp::{TcpListener, TcpStream};
pub use udp::UdpSocket;
pub use unix::{UnixListener, UnixStream};
pub use unix_datagram::UnixDatagram;

use crate::time::Backoff;

/// The pauses of a socket that waits for something that no event tells of.
fn backoff() -> Backoff {
    Backoff::eager(Duration::from_millis(1), Duration::from_millis(100))
}
