//! POSIX `select`: one set of bits a direction, of fixed size. No descriptor at or above
//! `FD_SETSIZE` gets past `add`, because setting its bit would write outside the set.

use std::time::Duration;
use std::{io, mem, ptr};

use libc::{FD_CLR, FD_ISSET, FD_SET, FD_SETSIZE, fd_set, pollfd};

use super::poll::poll;
use super::{RawFd, check, index, or_null, poll_entry, timespec};
use crate::events::{EVENT_READ, EVENT_WRITE, Events};
use crate::sys::{Entries, Poller, Refusal};

#[allow(clippy::unnecessary_cast, reason = "its type differs among platforms")]
const LIMIT: usize = FD_SETSIZE as usize;

/// Linux's `select` tells of a hang-up only in the read set, so the writer of a full Unix socket
/// would never hear that it was shut down. `poll` is asked about writers after each wait, and while
/// there are any, no wait is longer than this.
const LONGEST_DEAFNESS: Duration = Duration::from_secs(1);

struct Select {
    interest: Sets,
    /// One more than the highest watched descriptor.
    end: RawFd,
    /// On Linux, those with write interest. It has room for all that are watched.
    writers: Vec<pollfd>,
}

#[derive(Clone)]
struct Sets {
    read: fd_set,
    write: fd_set,
}

pub fn open() -> io::Result<Box<dyn Poller>> {
    // SAFETY: an `fd_set` is an array of integers, and all zeroes is the empty set.
    let interest = unsafe { Sets { read: mem::zeroed(), write: mem::zeroed() } };
    let mut select = Select { interest, end: 0, writers: Vec::new() };
    select.wait(&mut Vec::new(), Some(Duration::ZERO))?;
    Ok(Box::new(select))
}

impl Sets {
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

impl Select {
    fn set(&mut self, fd: RawFd, events: Events) {
        self.interest.set(fd, events);
        if cfg!(target_os = "linux") {
            self.writers.retain(|writer| writer.fd != fd);
            self.writers.reserve(index(self.end) - self.writers.len());
            self.writers.extend(events.contains(EVENT_WRITE).then(|| poll_entry(fd, EVENT_WRITE)));
        }
    }
}

impl Poller for Select {
    fn add(&mut self, fd: RawFd, events: Events) -> Result<(), Refusal> {
        if index(fd) >= LIMIT {
            return Err(Refusal::OutOfRange { limit: LIMIT });
        }
        self.end = self.end.max(fd + 1);
        self.set(fd, events);
        Ok(())
    }

    fn change(&mut self, fd: RawFd, _old: Events, new: Events) -> io::Result<()> {
        self.set(fd, new);
        Ok(())
    }

    fn delete(&mut self, fd: RawFd, _old: Events) {
        self.set(fd, Events::NONE);
        while self.end > 0 && self.interest.get(self.end - 1).is_empty() {
            self.end -= 1;
        }
    }

    fn wait(&mut self, ready: &mut Entries, mut timeout: Option<Duration>) -> io::Result<()> {
        if !self.writers.is_empty() {
            timeout = Some(timeout.unwrap_or(Duration::MAX).min(LONGEST_DEAFNESS));
        }
        // The kernel overwrites the sets with its answer, so it gets a copy.
        let mut answer = self.interest.clone();
        let (Sets { read, write }, timeout) = (&mut answer, timeout.map(timespec));
        // SAFETY: `end` is within the sets, and they and `timeout` outlive the call.
        let mut found = check(unsafe {
            libc::pselect(self.end, read, write, ptr::null_mut(), or_null(&timeout), ptr::null())
        })?;
        // A sandbox may forbid `poll`, and then the answer of `select` has to do.
        if !self.writers.is_empty() && poll(&mut self.writers, Some(Duration::ZERO)).is_ok() {
            for writer in self.writers.iter().filter(|writer| writer.revents != 0) {
                answer.set(writer.fd, answer.get(writer.fd) | EVENT_WRITE);
                found += 1;
            }
        }
        let entries = (0..self.end).map(|fd| (fd, answer.get(fd)));
        ready.extend(entries.filter(|(_, events)| !events.is_empty()).take(found as usize));
        Ok(())
    }
}
