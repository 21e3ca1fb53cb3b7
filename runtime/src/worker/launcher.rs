//! Everything needed to spawn one more worker of a role. Having a launcher proves that `main` has
//! the entry for that role.

use std::cell::RefCell;
use std::env;
use std::io::{self, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::time::Duration;

use super::role::FLAG;
use super::{Role, Socket, codec, program};
use crate::EventLoop;
use crate::process::{Child, Command};
use crate::sys::worker::send_descriptor;

/// How long an initializer may take, unless the user says otherwise.
pub(crate) const START_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Launcher {
    pub(super) role: Role,
    pub(super) config: Vec<u8>,
    pub(super) start_timeout: Duration,
    resource: RefCell<Option<OwnedFd>>,
}

impl Launcher {
    /// Each worker will be given `config`, and a copy of `resource`.
    pub(crate) fn new<C: codec::Message>(
        role: Role,
        config: &C,
        resource: OwnedFd,
        start_timeout: Duration,
    ) -> io::Result<Self> {
        role.check_entered()?;
        let mut bytes = Vec::new();
        codec::encode(config, &mut bytes, codec::MAX_SIZE).map_err(|reason| {
            let reason = format!("cannot encode its configuration: {reason}");
            role.cannot_start(io::ErrorKind::InvalidInput, reason)
        })?;
        Ok(Self { role, config: bytes, start_timeout, resource: RefCell::new(Some(resource)) })
    }

    /// Closes the parent's copy of the resource. No worker can be spawned after this.
    pub(crate) fn close(&self) {
        self.resource.take();
    }

    /// Gives the new process, its socket, and our end of its lifeline.
    pub(super) fn spawn(&self, seat: usize) -> io::Result<(Child, Socket, PipeWriter)> {
        let (ours, theirs) = UnixStream::pair()?;
        let (watched, lifeline) = io::pipe()?;
        send_descriptor(ours.as_fd(), watched.as_fd())?;
        match &*self.resource.borrow() {
            Some(resource) => send_descriptor(ours.as_fd(), resource.as_fd())?,
            None => return Err(io::Error::other("its parent is stopping")),
        }
        let socket = Socket::new(ours)?;

        let mut command = Command::new(program::path(EventLoop::current().is_portable())?);
        if let Some(name) = env::args_os().next() {
            command.as_std_mut().arg0(name);
        }
        // The socket goes as standard input, because any other number would need a hook between
        // `fork` and `exec`, and forking a large parent is slow.
        command.args([FLAG, &self.role.argument(), &seat.to_string()]).stdin(OwnedFd::from(theirs));
        Ok((command.process_group().spawn()?, socket, lifeline))
    }
}
