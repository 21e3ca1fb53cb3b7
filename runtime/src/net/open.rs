//! Opens sockets. Each is non-blocking and close-on-exec before anything else sees it.

use std::io;
use std::os::fd::AsFd;

use socket2::{Domain, Socket, Type};

use crate::io::Async;
use crate::{EventLoop, sys};

/// Whether to use what only Linux promises: this is Linux, and no loop asks for the portable twins.
pub(crate) fn fast_path() -> bool {
    cfg!(target_os = "linux") && !EventLoop::try_current().is_some_and(|it| it.is_portable())
}

/// A new socket, neither bound nor connected.
pub(super) fn open(domain: Domain, kind: Type) -> io::Result<Socket> {
    sys::net::socket(domain, kind, fast_path())
}

/// Gives a socket that is already non-blocking one of std's types, and a way to wait.
pub(super) fn adopt<T: From<Socket> + AsFd + 'static>(socket: Socket) -> Async<T> {
    Async::new_nonblocking(socket.into())
}
