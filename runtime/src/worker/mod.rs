//! The one way to start and watch a worker process, shared by `pool` and `prefork`.
//!
//! A worker is this same program, executed again with arguments that name its [`Role`]. It leads a
//! process group of its own, out of the terminal's reach, and its standard input is a socket:
//!
//! 1. The parent sends two descriptors. One is a lifeline: a pipe that only the parent can write
//!    to, whose end kills the worker. The other is the role's own: a listener, or shared memory.
//! 2. The parent sends the configuration. The worker runs its initializer and says how that went.
//! 3. The socket now belongs to the role. Shutting it down asks the worker to finish and exit.
//!
//! [`Seat`] is the parent's side of this, and [`Parent`] is the worker's.

mod channel;
pub(crate) mod codec;
mod entry;
mod launcher;
mod program;
mod role;
mod seat;
mod survey;

pub(crate) use channel::{Channel, Socket};
pub(crate) use entry::{Parent, enter};
pub(crate) use launcher::{Launcher, START_TIMEOUT};
pub(crate) use role::Role;
pub(crate) use seat::{Ending, Seat};
