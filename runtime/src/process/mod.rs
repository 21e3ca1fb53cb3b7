//! Running other programs: timeouts that end whole trees, pipelines, and output that is captured,
//! live, or both.
//!
//! ```
//! use runtime::process::Command;
//! use std::time::Duration;
//!
//! runtime::block_on(async {
//!     let mut sort = Command::new("sort");
//!     let output = sort.timeout(Duration::from_secs(60)).communicate(b"b\na\n").await?.check()?;
//!     assert_eq!(output.stdout, b"a\nb\n");
//!
//!     let mut child = Command::shell("echo one; echo two >&2").live()?;
//!     while let Some(line) = child.next_line().await? {
//!         println!("{:?}: {line}", line.source);
//!     }
//!     child.finish().await?.check()?;
//!     std::io::Result::Ok(())
//! })?;
//! # std::io::Result::Ok(())
//! ```
//!
//! Dropping a [`Child`], or a future that runs one, kills and reaps it. Only children that were
//! started here are ever reaped or signalled.
//!
//! On Linux an exit is seen through a pidfd. Elsewhere, and where `pidfd_open` is refused, it is
//! seen through `SIGCHLD`, and each exit then costs one system call for every child being awaited.

mod capture;
mod child;
mod command;
mod deadline;
mod diagnose;
mod error;
mod exit;
mod input;
mod job;
mod launch;
mod live;
mod output;
mod owner;
mod pipeline;
mod pipes;
mod redirect;
mod stage;

pub use capture::Capture;
pub use child::Child;
pub use command::Command;
pub use error::{Error, Reason};
pub use job::Signaller;
pub use live::{Piece, Source};
pub use output::{Output, describe};
pub use pipeline::Pipeline;
pub use pipes::{ChildOutput, ChildStderr, ChildStdin, ChildStdout};
pub use std::process::{ExitStatus, Stdio};
