//! Other people's libraries on this runtime.
//!
//! - A library written for the `futures` I/O traits, such as `futures-rustls` or
//!   `async-tungstenite`, needs nothing from here.
//! - The feature `hyper` adds all that hyper 1 and axum ask of a runtime: `HyperExecutor`,
//!   `HyperTimer`, `HyperStream` for a server's connections, and `HyperIo` for any other stream.
//! - The feature `tokio-io` gives this crate's sockets, pipes, files and streams tokio's I/O traits,
//!   for libraries such as `tokio-util`'s codecs. It brings in no tokio runtime.

#[cfg(feature = "hyper")]
mod hyper_io;
#[cfg(feature = "hyper")]
mod hyper_rt;
#[cfg(feature = "hyper")]
mod hyper_stream;
#[cfg(feature = "tokio-io")]
mod tokio_io;

#[cfg(feature = "hyper")]
pub use hyper_io::HyperIo;
#[cfg(feature = "hyper")]
pub use hyper_rt::{HyperExecutor, HyperTimer};
#[cfg(feature = "hyper")]
pub use hyper_stream::HyperStream;
