//! Paths as addresses of Unix sockets. Binding removes a file only if it is a socket that no
//! process holds any more.

use std::future::poll_fn;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::{fs, io};

use socket2::{Domain, SockAddr, Socket, Type};

use super::open::open;
use crate::error::Context;
use crate::poll_budget;

/// The address that `path` names. A NUL first makes it one of Linux's abstract names.
pub(super) fn address(path: &Path) -> io::Result<SockAddr> {
    let invalid = |reason| io::Error::new(io::ErrorKind::InvalidInput, reason);
    match path.as_os_str().as_bytes() {
        [] => Err(invalid("the path is empty")),
        // The system would use the part before the NUL, and say nothing.
        [1..=u8::MAX, rest @ ..] if rest.contains(&0) => Err(invalid("the path has a NUL in it")),
        _ => SockAddr::unix(path).map_err(|_| invalid("the path is too long for a Unix socket")),
    }
}

/// What was being done, for an error. An abstract name is shown after an `@`, as `ss` shows it.
pub(super) fn cannot(verb: &str, path: &Path) -> String {
    format!("cannot {verb} {}", path.to_string_lossy().replace('\0', "@"))
}

/// A new socket of this kind, configured and then bound to `path`.
pub(super) async fn bind(
    path: &Path,
    kind: Type,
    configure: impl FnOnce(&Socket) -> io::Result<()>,
) -> io::Result<Socket> {
    poll_fn(poll_budget).await;
    let bind = || {
        let address = address(path)?;
        let socket = open(Domain::UNIX, kind)?;
        configure(&socket)?;
        match socket.bind(&address) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse && is_stale(path, &address) => {
                fs::remove_file(path)?;
                socket.bind(&address)?;
            }
            bound => bound?,
        }
        Ok(socket)
    };
    bind().context(|| cannot("bind", path))
}

/// Whether `path` is the file of a socket that has been closed.
///
/// The probe is a datagram socket, which is refused only if nothing is bound there. A stream would
/// show up as a client of a live server, and be refused by one that is bound but not yet listening.
fn is_stale(path: &Path, address: &SockAddr) -> bool {
    fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket())
        && open(Domain::UNIX, Type::DGRAM)
            .and_then(|probe| probe.connect(address))
            .is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}
