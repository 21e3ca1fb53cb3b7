//! POSIX `poll`. We keep the interest list, without gaps, and the kernel reads all of it in every
//! round.

use std::ffi::c_int;
use std::io;
use std::time::Duration;

use libc::pollfd;

use super::{RawFd, check, index, poll_entry, poll_events};
use crate::events::Events;
use crate::sys::{Entries, Poller, Refusal};

#[derive(Default)]
struct Poll {
    list: Vec<pollfd>,
    /// For each watched descriptor, its place in `list`.
    places: Vec<u32>,
}

pub fn open() -> io::Result<Box<dyn Poller>> {
    poll(&mut [], Some(Duration::ZERO))?;
    Ok(Box::new(Poll::default()))
}

impl Poller for Poll {
    fn add(&mut self, fd: RawFd, events: Events) -> Result<(), Refusal> {
        if index(fd) >= self.places.len() {
            self.places.resize(index(fd) + 1, 0);
        }
        self.places[index(fd)] = self.list.len() as u32;
        self.list.push(poll_entry(fd, events));
        Ok(())
    }

    fn change(&mut self, fd: RawFd, _old: Events, new: Events) -> io::Result<()> {
        self.list[self.places[index(fd)] as usize] = poll_entry(fd, new);
        Ok(())
    }

    fn delete(&mut self, fd: RawFd, _old: Events) {
        let place = self.places[index(fd)];
        self.list.swap_remove(place as usize);
        if let Some(moved) = self.list.get(place as usize) {
            self.places[index(moved.fd)] = place;
        }
    }

    // ANCHOR: wait
    fn wait(&mut self, ready: &mut Entries, timeout: Option<Duration>) -> io::Result<()> {
        let count = poll(&mut self.list, timeout)? as usize;
        ready.extend(
            self.list.iter().filter(|entry| entry.revents != 0).take(count).map(poll_events),
        );
        Ok(())
    }
    // ANCHOR_END: wait
}

/// `ppoll` counts in nanoseconds.
#[cfg(any(target_os = "linux", target_os = "freebsd"))]
pub(super) fn poll(list: &mut [pollfd], timeout: Option<Duration>) -> io::Result<c_int> {
    let timeout = timeout.map(super::timespec);
    // SAFETY: the pointer and the length are those of one slice, and `timeout` outlives the call.
    check(unsafe {
        libc::ppoll(list.as_mut_ptr(), list.len() as _, super::or_null(&timeout), std::ptr::null())
    })
}

#[cfg(not(any(target_os = "linux", target_os = "freebsd")))]
pub(super) fn poll(list: &mut [pollfd], timeout: Option<Duration>) -> io::Result<c_int> {
    // SAFETY: the pointer and the length are those of one slice.
    check(unsafe { libc::poll(list.as_mut_ptr(), list.len() as _, super::millis(timeout)) })
}
