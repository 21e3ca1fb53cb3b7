//! Making and accepting sockets that are non-blocking and close-on-exec, in one system call where
//! the system can, and sorting the errors of those calls.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::SocketAddr as UnixAddr;
use std::path::{Path, PathBuf};

use socket2::{Domain, SockAddr, SockRef, Socket, Type};

/// A new socket.
pub(crate) fn socket(domain: Domain, kind: Type, in_one_call: bool) -> io::Result<Socket> {
    if in_one_call {
        #[cfg(target_os = "linux")]
        return Socket::new(domain, kind.nonblocking(), None);
    }
    let socket = Socket::new(domain, kind, None)?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

/// The next connection in the queue of `listener`, and the address of its peer.
pub(crate) fn accept(listener: &impl AsFd, in_one_call: bool) -> io::Result<(Socket, SockAddr)> {
    let listener = SockRef::from(listener);
    if in_one_call {
        #[cfg(target_os = "linux")]
        return listener.accept4(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC);
    }
    let (socket, peer) = listener.accept()?;
    socket.set_nonblocking(true)?;
    Ok((socket, peer))
}

/// Listens with the largest backlog that the system allows: it lowers a larger one to its limit.
pub(crate) fn listen(socket: &Socket) -> io::Result<()> {
    socket.listen(i32::MAX)
}

/// Sends one Unix datagram, to `target` or else to the socket's peer, and never raises SIGPIPE.
/// A full receiver gives `WouldBlock`, also on the BSDs, where the call fails with `ENOBUFS`.
pub(crate) fn send(socket: &Socket, bytes: &[u8], target: Option<&SockAddr>) -> io::Result<usize> {
    let sent = match target {
        Some(target) => socket.send_to_with_flags(bytes, target, libc::MSG_NOSIGNAL),
        None => socket.send_with_flags(bytes, libc::MSG_NOSIGNAL),
    };
    sent.map_err(|error| match error.raw_os_error() {
        Some(libc::ENOBUFS) if !cfg!(target_os = "linux") => io::ErrorKind::WouldBlock.into(),
        _ => error,
    })
}

/// Whether this error of `connect` means that the handshake goes on in the background.
pub(crate) fn is_in_progress(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EINPROGRESS | libc::EINTR))
}

/// Whether this error of `accept` belongs to one connection, which is gone, and not to the
/// listener. accept(2) lists `EOPNOTSUPP` too, but a socket that cannot listen gives that for ever.
pub(crate) fn is_lost_connection(error: &io::Error) -> bool {
    match error.raw_os_error() {
        Some(libc::ECONNRESET | libc::ETIMEDOUT | libc::EPROTO | libc::ENOPROTOOPT) => true,
        Some(libc::ENETDOWN | libc::ENETUNREACH | libc::EHOSTDOWN | libc::EHOSTUNREACH) => true,
        #[cfg(target_os = "linux")]
        Some(libc::ENONET) => true,
        _ => error.kind() == io::ErrorKind::ConnectionAborted,
    }
}

/// Whether this error means that descriptors or buffers have run out for now.
pub(crate) fn is_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOBUFS | libc::ENOMEM))
}

/// The path that names `address`, with a NUL first if the name is abstract.
pub(crate) fn unix_path(address: &UnixAddr) -> Option<PathBuf> {
    #[cfg(target_os = "linux")]
    if let Some(name) = std::os::linux::net::SocketAddrExt::as_abstract_name(address) {
        use std::os::unix::ffi::OsStringExt;
        return Some(std::ffi::OsString::from_vec([b"\0", name].concat()).into());
    }
    address.as_pathname().map(Path::to_owned)
}
