//! Files, without holding the loop up.
//!
//! No selector can wait for a disk, so whatever might takes a turn on a thread. A write that has
//! been accepted is finished even if its caller is cancelled or `block_on` ends, and later calls
//! on the same path come after it. For the rest of `std::fs`, use
//! [`spawn_blocking`](crate::spawn_blocking).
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

mod by_path;
mod file;
mod finish;
mod offload;
mod reader;
mod turn;
mod writer;

pub use by_path::{read, read_to_string, write};
pub use file::File;
pub(crate) use offload::{Kind, Source};
pub(crate) use reader::{Reader, read_to_end, read_to_text};
pub(crate) use writer::Writer;
