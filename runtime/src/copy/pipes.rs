//! The pipes that splicing goes through. A relay borrows one only while it has bytes in it.
//!
//! The busy relays of a loop share one bounded set, which is closed when the last of them ends.

use std::cell::{Cell, RefCell};
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd};
use std::rc::{Rc, Weak};

use crate::EventLoop;
use crate::net::fast_path;
use crate::sys::process::PipeGrowth;
use crate::sys::splice::splice;

/// Past this many pipes, relays copy: pipes cost descriptors, and count against a limit a user.
const MOST_PIPES: usize = 32;
/// The most empty pipes that are kept.
const MOST_SPARE: usize = 4;
/// The most that one splice takes.
const CHUNK: usize = PipeGrowth::SIZE;

#[derive(Default)]
pub(super) struct Pipes {
    spare: RefCell<Vec<Pipe>>,
    lent: Cell<usize>,
}

struct Pipe {
    reader: PipeReader,
    writer: PipeWriter,
    _growth: Option<PipeGrowth>,
}

impl Pipes {
    /// The set of the current loop, if it splices.
    pub(super) fn shared() -> Option<Rc<Self>> {
        let current = EventLoop::try_current().filter(|_| fast_path())?;
        let slot = current.local::<RefCell<Weak<Self>>>();
        let pipes = slot.borrow().upgrade().unwrap_or_default();
        slot.replace(Rc::downgrade(&pipes));
        Some(pipes)
    }

    /// Moves what `socket` has into a pipe. `None` if no pipe is to be had, or nothing came.
    pub(super) fn load(self: &Rc<Self>, socket: BorrowedFd<'_>) -> io::Result<Option<Load>> {
        let spare = self.spare.borrow_mut().pop();
        let Some(pipe) = spare.or_else(|| self.open()) else { return Ok(None) };
        let moved = splice(socket, pipe.writer.as_fd(), CHUNK);
        self.lent.update(|lent| lent + 1);
        let mut load = Load { pipes: self.clone(), pipe: Some(pipe), length: 0 };
        match moved {
            Ok(length) => load.length = length,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        Ok(Some(load).filter(|load| load.length > 0))
    }

    fn open(&self) -> Option<Pipe> {
        if self.lent.get() == MOST_PIPES {
            return None;
        }
        let (reader, writer) = io::pipe().ok()?;
        Some(Pipe { _growth: PipeGrowth::grow(writer.as_fd()), reader, writer })
    }
}

/// Bytes in a borrowed pipe.
pub(super) struct Load {
    pipes: Rc<Pipes>,
    /// Taken only by `drop`.
    pipe: Option<Pipe>,
    length: usize,
}

impl Load {
    pub(super) fn len(&self) -> usize {
        self.length
    }

    /// Whether it is less than was asked for.
    pub(super) fn is_short(&self) -> bool {
        self.length < CHUNK
    }

    /// Moves as much as `socket` takes, and says how much that was.
    pub(super) fn unload(&mut self, socket: BorrowedFd<'_>) -> io::Result<usize> {
        let pipe = self.pipe.as_ref().expect("a load has its pipe until it is dropped");
        splice(pipe.reader.as_fd(), socket, self.length).inspect(|count| self.length -= count)
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.pipes.lent.update(|lent| lent - 1);
        let mut spare = self.pipes.spare.borrow_mut();
        // A pipe with bytes left in it would give them to another connection.
        if self.length == 0 && spare.len() < MOST_SPARE {
            spare.extend(self.pipe.take());
        }
    }
}
