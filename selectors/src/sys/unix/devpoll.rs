//! /dev/poll, on illumos. Writing `pollfd`s to the device edits the kernel's interest list, and an
//! `ioctl` waits. A write can only add directions to an entry, so a change removes the entry first.

use std::ffi::{c_int, c_short};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::time::Duration;

use libc::pollfd;

use super::{check, millis, poll_entry, poll_events};
use crate::events::Events;
use crate::sys::{Entries, Poller, Refusal};

// From <sys/devpoll.h> and <sys/poll.h>, since the `libc` crate lacks them.
const DP_POLL: c_int = (0xD0 << 8) | 1;
const POLLREMOVE: c_short = 0x0800;

#[repr(C)]
struct Request {
    dp_fds: *mut pollfd,
    dp_nfds: libc::nfds_t,
    dp_timeout: c_int,
}

struct Devpoll {
    device: File,
    /// Where the kernel writes its answer. It has room for every descriptor.
    answers: Vec<pollfd>,
    watched: usize,
}

pub fn open() -> io::Result<Box<dyn Poller>> {
    let device = File::options().read(true).write(true).open("/dev/poll")?;
    Ok(Box::new(Devpoll { device, answers: Vec::new(), watched: 0 }))
}

impl Devpoll {
    /// Writes one entry at a time, so that none is ever half done.
    fn write(&self, entry: pollfd) -> io::Result<()> {
        loop {
            // SAFETY: the pointer and the length are those of `entry`.
            let written = unsafe {
                libc::write(self.device.as_raw_fd(), (&raw const entry).cast(), size_of::<pollfd>())
            };
            match check(written as c_int) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result.map(drop),
            }
        }
    }

    fn remove(&self, fd: RawFd) -> io::Result<()> {
        self.write(pollfd { fd, events: POLLREMOVE, revents: 0 })
    }
}

impl Poller for Devpoll {
    fn add(&mut self, fd: RawFd, events: Events) -> Result<(), Refusal> {
        // The kernel may keep an entry even though its driver refused to be polled.
        self.write(poll_entry(fd, events)).inspect_err(|_| _ = self.remove(fd))?;
        self.watched += 1;
        self.answers.reserve(self.watched);
        Ok(())
    }

    fn change(&mut self, fd: RawFd, old: Events, new: Events) -> io::Result<()> {
        if !new.contains(old) {
            self.remove(fd)?;
        }
        self.write(poll_entry(fd, new))
            .inspect_err(|_| _ = self.remove(fd).and(self.write(poll_entry(fd, old))))
    }

    fn delete(&mut self, fd: RawFd, _old: Events) {
        _ = self.remove(fd);
        self.watched -= 1;
    }

    fn wait(&mut self, ready: &mut Entries, timeout: Option<Duration>) -> io::Result<()> {
        // We ask for `watched` answers, not for as many as fit: the kernel refuses a count that
        // reaches the process's limit on descriptors. Asked for none, it sleeps.
        let (dp_fds, dp_nfds) = (self.answers.as_mut_ptr(), self.watched as libc::nfds_t);
        let mut request = Request { dp_fds, dp_nfds, dp_timeout: millis(timeout) };
        // SAFETY: `request` outlives the call, and `answers` has room for `watched` entries.
        let count =
            check(unsafe { libc::ioctl(self.device.as_raw_fd(), DP_POLL as _, &raw mut request) })?;
        // SAFETY: the kernel has written `count` entries.
        let answers =
            unsafe { self.answers.spare_capacity_mut()[..count as usize].assume_init_ref() };
        ready.extend(answers.iter().map(poll_events));
        Ok(())
    }

    fn fileno(&self) -> Option<BorrowedFd<'_>> {
        Some(self.device.as_fd())
    }
}
