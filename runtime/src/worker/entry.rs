//! The worker's side of the start: how a process learns that it is a worker, and meets its parent.
//! A process that is one never returns to `main`.

use std::error::Error;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::panic::AssertUnwindSafe;
use std::{process, thread};

use futures::FutureExt;
use futures::io::AllowStdIo;
use serde::de::DeserializeOwned;

use super::{Channel, Role, Socket, codec, program};
use crate::exception::panic_message;
use crate::sys::signal::shrug_off;
use crate::sys::worker as sys;

/// Runs `work` and exits, if this process was started in `role`. Otherwise notes that it could be.
pub(crate) fn enter(role: Role, work: impl FnOnce(Parent) -> io::Result<()>) {
    program::note();
    let Some(seat) = role.offer() else { return };
    program::take_name();
    let outcome = Parent::meet(seat).and_then(|parent| {
        let mut socket = parent.channel.socket().get_ref().try_clone()?;
        let outcome = work(parent);
        // A parent's death ends our input just as its dismissal does, and exiting would forestall
        // the lifeline. Only a living parent's socket takes a byte, which is less than a message.
        if socket.write_all(&[0]).is_err() {
            sys::kill_own_group();
        }
        outcome
    });
    if let Err(error) = outcome {
        eprintln!("{role}: {error}");
        process::exit(1);
    }
    process::exit(0);
}

/// The parent, as a worker sees it. Its methods block: they are `async` only so that both sides
/// can share [`Channel`].
pub(crate) struct Parent {
    pub(crate) channel: Channel<AllowStdIo<UnixStream>>,
    /// The descriptor that all workers of this parent share.
    pub(crate) resource: OwnedFd,
    pub(crate) seat: usize,
}

impl Parent {
    fn meet(seat: usize) -> io::Result<Self> {
        // `killall` sends these to every process of the program. They are the parent's to act on.
        shrug_off(libc::SIGINT)?;
        shrug_off(libc::SIGHUP)?;
        let socket = UnixStream::from(sys::take_stdin()?);
        let mut lifeline = PipeReader::from(sys::receive_descriptor(socket.as_fd())?);
        let resource = sys::receive_descriptor(socket.as_fd())?;
        // A thread notices the parent's death even while a job runs. `PR_SET_PDEATHSIG` would
        // fire when the thread that spawned us ends, and only Linux has it.
        thread::Builder::new().name("lifeline".into()).spawn(move || {
            let _ = lifeline.read_exact(&mut [0]);
            sys::kill_own_group()
        })?;
        Ok(Self { channel: Channel::new(AllowStdIo::new(socket)), resource, seat })
    }

    /// Runs `init` on the parent's configuration, and tells the parent how that went: an empty
    /// message, or the reason for failing. Gives `None` if it failed.
    pub(crate) async fn initialize<C: DeserializeOwned + 'static, W>(
        &mut self,
        init: impl AsyncFnOnce(C) -> Result<W, Box<dyn Error>>,
    ) -> io::Result<Option<W>> {
        let config = self.channel.receive().await?;
        let attempt = async {
            let config = codec::decode(config)
                .map_err(|error| format!("cannot decode its configuration: {error}"))?;
            init(config).await.map_err(|error| format!("its initializer failed: {error}"))
        };
        let outcome = AssertUnwindSafe(attempt).catch_unwind().await.unwrap_or_else(|panic| {
            Err(format!("its initializer panicked: {}", panic_message(&*panic)))
        });
        self.channel.send(outcome.as_ref().err().map(String::as_bytes)).await?;
        if outcome.is_err() {
            // If we exited now, the parent might see the exit before the reason.
            self.channel.has_message().await?;
        }
        Ok(outcome.ok())
    }

    /// Gives the resource, and the channel in a form that waits on a loop.
    pub(crate) fn into_async(self) -> io::Result<(OwnedFd, Channel<Socket>)> {
        let socket = Socket::new(self.channel.into_socket().into_inner())?;
        Ok((self.resource, Channel::new(socket)))
    }
}
