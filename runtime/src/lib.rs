//! asyncio's selector event loop, in Rust: one thread, tasks that need not be `Send`, and defaults
//! that make the obvious code the fast and the safe code.
//!
//! One rule covers cancellation: **dropping a task, child or stream ends it, and bytes that were
//! accepted are still delivered.**
//!
//! | to | use |
//! |---|---|
//! | run futures | [`block_on`], [`spawn`], [`TaskGroup`], [`spawn_blocking`], [`time`], [`sync`] |
//! | run callbacks | [`EventLoop`], [`protocol`] |
//! | talk over the network | [`server`], [`stream`], [`net`] |
//! | run programs | [`process`], [`signal`] |
//! | use pipes, files and other descriptors | [`io`], [`fs`] |
//! | use more cores | `pool` and `prefork`, with the feature `pool` |
//! | use hyper, axum or tokio's codecs | [`compat`], with the features `hyper` and `tokio-io` |
#![cfg(unix)] // Elsewhere, `build.rs` stops the build with one clear error.

// The modules, floor by floor. None imports from a floor after its own.

// 0: system calls and small tools
mod budget;
mod burst;
mod current;
mod error;
mod exception;
mod linger;
mod scratch;
mod sys;
mod table;

// 1: tasks and wakers; deadlines; descriptors and masks
mod reactor;
mod scheduler;
mod timers;

// 2: the loop
mod event_loop;

// 3: things to await
mod async_fd;
mod blocking;
pub mod sync;
mod task;
mod task_group;
pub mod time;

// 4: things to read and write
mod copy;
pub mod fs;
pub mod net;
pub mod signal;
mod stdio;
pub mod stream;

// 5: whole jobs
pub mod compat;
pub mod process;
pub mod protocol;
pub mod server;

// 6: processes that work for this one
#[cfg(feature = "pool")]
pub mod pool;
#[cfg(feature = "pool")]
pub mod prefork;
#[cfg(feature = "pool")]
mod worker;

pub use selectors::{Backend, EVENT_READ, EVENT_WRITE, Events};

pub use self::blocking::{BlockingCall, ThreadPool, spawn_blocking};
pub use self::budget::{budgeted, poll_budget};
pub use self::event_loop::{
    Builder, ClockHold, Counters, EndOfTick, EventLoop, Handle, LoopClosed, Remote, TaskInfo,
    block_on,
};
pub use self::exception::Exception;
pub use self::task::{Detachable, RemoteTask, Task, spawn, yield_now};
pub use self::task_group::TaskGroup;

/// Descriptors, pipes, the standard streams, and copying between them.
pub mod io {
    pub use crate::async_fd::Async;
    pub use crate::copy::{copy, copy_bidirectional, sendfile};
    pub use crate::stdio::{Stderr, Stdin, Stdout, pipe, stderr, stdin, stdout};
}
