//! kqueue, on macOS and FreeBSD. The kernel keeps a filter for each direction of a descriptor, so a
//! change touches only the filter that differs, and the answers of the two are merged into one
//! entry.

use std::ffi::c_int;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::time::Duration;
use std::{io, mem, ptr};

use libc::{EV_ADD, EV_DELETE, EVFILT_READ, EVFILT_WRITE, kevent};

use super::{check, or_null, timespec};
use crate::events::{EVENT_READ, EVENT_WRITE, Events};
use crate::sys::{Entries, Poller, Refusal, merge};

struct Kqueue {
    kqueue: OwnedFd,
    /// Where the kernel writes its answer. It has room for every filter, and is never of size zero:
    /// `kevent` would then return at once, whatever the timeout.
    answers: Vec<kevent>,
    watched: usize,
    /// FreeBSD makes no write filter for a pipe that has lost its reader. We list those as writable
    /// ourselves.
    broken_pipes: Vec<RawFd>,
}

// SAFETY: only the pointer in a `kevent` stands in the way, and we neither set nor read it.
unsafe impl Send for Kqueue {}
// SAFETY: as above.
unsafe impl Sync for Kqueue {}

pub fn open() -> io::Result<Box<dyn Poller>> {
    // SAFETY: the call takes no pointer, and the descriptor that it returns is new, so we own it.
    let kqueue = unsafe { OwnedFd::from_raw_fd(check(libc::kqueue())?) };
    // SAFETY: the call takes no pointer. No child inherits a kqueue, so only an `exec` of our own
    // needs this.
    check(unsafe { libc::fcntl(kqueue.as_raw_fd(), libc::F_SETFD, libc::FD_CLOEXEC) })?;
    Ok(Box::new(Kqueue {
        kqueue,
        answers: Vec::with_capacity(8),
        watched: 0,
        broken_pipes: Vec::new(),
    }))
}

impl Kqueue {
    fn control(&self, fd: RawFd, direction: Events, action: u16) -> io::Result<()> {
        // SAFETY: a `kevent` is integers and a pointer that may be null. Its fields differ among
        // platforms.
        let mut change: kevent = unsafe { mem::zeroed() };
        change.ident = fd as usize;
        change.filter = if direction == EVENT_READ { EVFILT_READ } else { EVFILT_WRITE };
        change.flags = action;
        // SAFETY: `change` outlives the call. With no room for answers, it does not wait, and an
        // error goes to `errno`.
        check(unsafe {
            libc::kevent(self.kqueue.as_raw_fd(), &change, 1, ptr::null_mut(), 0, ptr::null())
        })
        .map(drop)
    }

    fn add_filters(&mut self, fd: RawFd, events: Events) -> io::Result<()> {
        if events.contains(EVENT_READ) {
            self.control(fd, EVENT_READ, EV_ADD)?;
        }
        if events.contains(EVENT_WRITE) {
            match self.control(fd, EVENT_WRITE, EV_ADD) {
                Ok(()) => {}
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                    self.broken_pipes.push(fd)
                }
                Err(error) => {
                    self.delete_filters(fd, events - EVENT_WRITE);
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    /// Deleting fails only if the kernel has no such filter, which is the state we want.
    fn delete_filters(&mut self, fd: RawFd, events: Events) {
        if events.contains(EVENT_READ) {
            _ = self.control(fd, EVENT_READ, EV_DELETE);
        }
        if events.contains(EVENT_WRITE) {
            _ = self.control(fd, EVENT_WRITE, EV_DELETE);
            self.broken_pipes.retain(|&broken| broken != fd);
        }
    }
}

impl Poller for Kqueue {
    fn add(&mut self, fd: RawFd, events: Events) -> Result<(), Refusal> {
        // kqueue would take a regular file, but never call it readable at its end, and its reader
        // would hang there.
        if is_regular_file(fd)? {
            return Err(Refusal::NotPollable);
        }
        self.add_filters(fd, events)?;
        self.watched += 1;
        self.answers.reserve(2 * self.watched);
        Ok(())
    }

    // ANCHOR: change
    fn change(&mut self, fd: RawFd, old: Events, new: Events) -> io::Result<()> {
        // Adding goes first because it can fail.
        self.add_filters(fd, new - old)?;
        self.delete_filters(fd, old - new);
        Ok(())
    }
    // ANCHOR_END: change

    fn delete(&mut self, fd: RawFd, old: Events) {
        self.delete_filters(fd, old);
        self.watched -= 1;
    }

    fn wait(&mut self, ready: &mut Entries, timeout: Option<Duration>) -> io::Result<()> {
        let timeout =
            if self.broken_pipes.is_empty() { timeout } else { Some(Duration::ZERO) }.map(timespec);
        let (kqueue, answers, room) =
            (self.kqueue.as_raw_fd(), self.answers.as_mut_ptr(), self.answers.capacity());
        // SAFETY: `answers` has room for `room` events, and `timeout` outlives the call.
        let count = check(unsafe {
            libc::kevent(kqueue, ptr::null(), 0, answers, room as c_int, or_null(&timeout))
        })?;
        // SAFETY: the kernel has written `count` events.
        let answers =
            unsafe { self.answers.spare_capacity_mut()[..count as usize].assume_init_ref() };

        // Each filter fires by itself when its direction hangs up or fails.
        let direction =
            |answer: &kevent| if answer.filter == EVFILT_READ { EVENT_READ } else { EVENT_WRITE };
        ready.reserve(2 * self.watched);
        ready.extend(answers.iter().map(|answer| (answer.ident as RawFd, direction(answer))));
        ready.extend(self.broken_pipes.iter().map(|&fd| (fd, EVENT_WRITE)));
        merge(ready);
        Ok(())
    }

    fn fileno(&self) -> Option<BorrowedFd<'_>> {
        Some(self.kqueue.as_fd())
    }
}

fn is_regular_file(fd: RawFd) -> io::Result<bool> {
    let mut status = mem::MaybeUninit::uninit();
    // SAFETY: `status` is a place for one `stat`, which the kernel has filled if the call succeeds.
    let status =
        unsafe { check(libc::fstat(fd, status.as_mut_ptr())).map(|_| status.assume_init())? };
    Ok(status.st_mode & libc::S_IFMT == libc::S_IFREG)
}
