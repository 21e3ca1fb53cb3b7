//! asyncio's selector event loop, in Rust.

mod blocking;
pub mod compat;
mod copy;
pub mod fs;
pub mod net;
#[cfg(feature = "pool")]
pub mod pool;
#[cfg(feature = "pool")]
pub mod prefork;
pub mod process;
pub mod protocol;
pub mod server;
pub mod signal;
mod stdio;
pub mod stream;
pub mod sync;
mod sys;
mod task_group;
#[cfg(feature = "pool")]
mod worker;
