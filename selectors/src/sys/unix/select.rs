//! POSIX `select`: one set of bits a direction, of fixed size. No descriptor at or above
//! `FD_SETSIZE` gets past `add`, because setting its bit would write outside the set.

use std::time::Duration;
use std::{io, mem, ptr};

use libc::{FD_CLR, FD_ISSET, FD_SET, FD_SETSIZE, fd_set};

use super::{RawFd, check, index, or_null, timespec};
use crate::events::{EVENT_READ, EVENT_WRITE, Events};
use crate::sys::{Poller, Refusal};

#[allow(clippy::unnecessary_cast, reason = "its type differs among platforms")]
const LIMIT: usize = FD_SETSIZE as usize;

#[derive(Clone)]
struct Select {
    read: fd_set,
    write: fd_set,
    /// One more than the highest watched descriptor.
    end: RawFd,
}

pub fn open() -> io::Result<Box<dyn Poller>> {
    // SAFETY: an `fd_set` is an array of integers, and all zeroes is the empty set.
    let empty = unsafe { mem::zeroed() };
    let mut select = Select { read: empty, write: empty, end: 0 };
    select.wait(&mut Vec::new(), Some(Duration::ZERO))?;
    Ok(Box::new(select))
}

impl Select {
    fn get(&self, fd: RawFd) -> Events {
        assert!(index(fd) < LIMIT);
        // SAFETY: `fd` is within the sets.
        unsafe { Events::new(FD_ISSET(fd, &self.read), FD_ISSET(fd, &self.write)) }
    }

    fn set(&mut self, fd: RawFd, events: Events) {
        assert!(index(fd) < LIMIT);
        for (set, direction) in [(&mut self.read, EVENT_READ), (&mut self.write, EVENT_WRITE)] {
            // SAFETY: `fd` is within the set.
            unsafe { if events.contains(direction) { FD_SET(fd, set) } else { FD_CLR(fd, set) } }
        }
    }
}

impl Poller for Select {
    fn add(&mut self, fd: RawFd, events: Events) -> Result<(), Refusal> {
        if index(fd) >= LIMIT {
            return Err(Refusal::OutOfRange { limit: LIMIT });
        }
        self.set(fd, events);
        self.end = self.end.max(fd + 1);
        Ok(())
    }

    fn change(&mut self, fd: RawFd, _old: Events, new: Events) -> io::Result<()> {
        self.set(fd, new);
        Ok(())
    }

    fn delete(&mut self, fd: RawFd, _old: Events) {
        self.set(fd, Events::NONE);
        while self.end > 0 && self.get(self.end - 1).is_empty() {
            self.end -= 1;
        }
    }

    fn wait(
        &mut self,
        ready: &mut Vec<(RawFd, Events)>,
        timeout: Option<Duration>,
    ) -> io::Result<()> {
        // The kernel overwrites the sets with its answer, so it gets a copy.
        let mut answer = self.clone();
        let Select { read, write, end } = &mut answer;
        let timeout = timeout.map(timespec);
        // SAFETY: `end` is within the sets, and they and `timeout` outlive the call.
        let bits = check(unsafe {
            libc::pselect(*end, read, write, ptr::null_mut(), or_null(&timeout), ptr::null())
        })?;
        let entries = (0..answer.end).map(|fd| (fd, answer.get(fd)));
        ready.extend(entries.filter(|(_, events)| !events.is_empty()).take(bits as usize));
        Ok(())
    }
}
