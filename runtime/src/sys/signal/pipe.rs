//! The self-pipes through which the handler wakes each listening loop.
//!
//! A handler on another thread may be about to write to any of them, so none is ever closed: a
//! loop that has finished with its pipe leaves it for the next one.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use super::roster::Roster;
use crate::sys::io::set_nonblocking;

struct Pipe {
    reader: PipeReader,
    writer: PipeWriter,
    in_use: AtomicBool,
}

static PIPES: Roster<Pipe> = Roster::new();

/// Makes every pipe that is in use readable. Async-signal-safe.
pub(super) fn wake_all() {
    for pipe in PIPES.iter().filter(|pipe| pipe.in_use.load(SeqCst)) {
        // The write fails only on a full pipe, and that is readable already.
        let _ = (&pipe.writer).write(&[0]);
    }
}

/// A descriptor that turns readable whenever a signal with a listener arrives.
pub(crate) struct SelfPipe(&'static Pipe);

impl SelfPipe {
    pub(crate) fn new() -> io::Result<SelfPipe> {
        let pipe = PIPES.lend(|| {
            let (reader, writer) = io::pipe()?;
            set_nonblocking(reader.as_fd())?;
            set_nonblocking(writer.as_fd())?;
            Ok(Pipe { reader, writer, in_use: AtomicBool::new(false) })
        })?;
        pipe.in_use.store(true, SeqCst);
        Ok(SelfPipe(pipe))
    }

    /// Discards wake-ups. Any that are left over only keep the pipe readable for another round.
    pub(crate) fn drain(&self) {
        let _ = (&self.0.reader).read(&mut [0; 4096]);
    }
}

impl AsFd for SelfPipe {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.reader.as_fd()
    }
}

impl Drop for SelfPipe {
    fn drop(&mut self) {
        self.0.in_use.store(false, SeqCst);
        PIPES.give_back(self.0);
    }
}
