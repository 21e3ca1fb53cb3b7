//! The descriptor behind a `Wakeup` on Unix: an eventfd, or a pipe. We hold both ends and neither
//! blocks, so the only way for a write to fail is that the reader is readable already.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};

use super::check;

#[derive(Debug)]
pub struct Channel {
    pub reader: File,
    /// An eventfd has none: it is both ends.
    writer: Option<File>,
}

impl Channel {
    #[cfg(target_os = "linux")]
    pub fn new() -> io::Result<Channel> {
        use std::os::fd::FromRawFd;
        // SAFETY: the call takes no pointer, and the descriptor that it returns is new, so we own
        // it.
        let reader = unsafe {
            File::from_raw_fd(check(libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK))?)
        };
        Ok(Channel { reader, writer: None })
    }

    #[cfg(not(target_os = "linux"))]
    pub fn new() -> io::Result<Channel> {
        Channel::portable()
    }

    pub fn portable() -> io::Result<Channel> {
        let (reader, writer) = io::pipe()?;
        Ok(Channel {
            reader: nonblocking(reader.into())?,
            writer: Some(nonblocking(writer.into())?),
        })
    }

    // ANCHOR: wake
    pub fn wake(&self) {
        // An eventfd adds these eight bytes to its counter. To a pipe they are just bytes.
        _ = self.writer.as_ref().unwrap_or(&self.reader).write(&1u64.to_ne_bytes());
    }

    pub fn drain(&self) {
        let mut bytes = [0; 512];
        while (&self.reader).read(&mut bytes).is_ok_and(|count| count == bytes.len()) {}
    }
    // ANCHOR_END: wake
}

fn nonblocking(end: OwnedFd) -> io::Result<File> {
    // SAFETY: the call takes no pointer. A new pipe has no other status flag to keep.
    check(unsafe { libc::fcntl(end.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) })?;
    Ok(end.into())
}
