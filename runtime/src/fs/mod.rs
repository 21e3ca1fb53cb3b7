//! Files, without holding the loop up.
//!
//! No selector can wait for a disk, so whatever might takes a turn on a thread. A write that has
//! been accepted is finished even if its caller is cancelled or `block_on` ends. For the rest of
//! `std::fs`, use [`spawn_blocking`](crate::spawn_blocking).
//!
//! ```
//! # fn main() -> std::io::Result<()> {
//! let path = std::env::temp_dir().join(format!("greeting-{}", std::process::id()));
//! runtime::block_on(async {
//!     runtime::fs::write(&path, "hello").await?;
//!     assert_eq!(runtime::fs::read(&path).await?, b"hello");
//!     std::fs::remove_file(&path)
//! })
//! # }
//! ```

mod file;
mod offload;
mod reader;
mod writer;

use std::io;
use std::path::Path;

pub use file::File;
pub(crate) use offload::Source;
pub(crate) use reader::{Reader, read_to_end, read_to_text};
pub(crate) use writer::Writer;

use crate::error::Context;
use offload::{pool, to_completion};

/// Reads a whole file. An error names the path. Cancel-safe.
pub async fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    let path = path.as_ref().to_owned();
    pool().run(move || std::fs::read(&path).context(|| cannot("read", &path))).await
}

/// Reads a whole file of UTF-8 text. An error names the path. Cancel-safe.
pub async fn read_to_string(path: impl AsRef<Path>) -> io::Result<String> {
    let path = path.as_ref().to_owned();
    pool().run(move || std::fs::read_to_string(&path).context(|| cannot("read", &path))).await
}

/// Makes `contents` the whole of a file, which is created if need be. An error names the path.
///
/// It takes a copy of `contents`; a [`File`] holds only a few mebibytes at a time. Once polled, the
/// write is finished even if this is cancelled, and an error then goes to the exception handler.
pub async fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let (path, contents) = (path.as_ref().to_owned(), contents.as_ref().to_owned());
    to_completion(cannot("write", &path), move || std::fs::write(path, contents)).await
}

fn cannot(verb: &str, path: &Path) -> String {
    format!("cannot {verb} {}", path.display())
}
