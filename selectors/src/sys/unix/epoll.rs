//! Linux's epoll, level-triggered. The kernel keeps the interest list, so a wait costs only what is
//! ready.

use std::ffi::c_int;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::time::Duration;
use std::{io, ptr};

use libc::{
    EPOLL_CTL_ADD, EPOLL_CTL_DEL, EPOLL_CTL_MOD, EPOLLERR, EPOLLHUP, EPOLLIN, EPOLLOUT, epoll_event,
};

use super::{check, millis};
use crate::events::{EVENT_READ, EVENT_WRITE, Events};
use crate::sys::{Entries, Poller, Refusal, is_missing};

struct Epoll {
    epoll: OwnedFd,
    /// Where the kernel writes its answer. It has room for every descriptor, and is never of size
    /// zero.
    answers: Vec<epoll_event>,
    watched: usize,
    /// The most answers to ask for. The kernel gives the others first the next time.
    batch: usize,
    /// Whether `epoll_pwait2` (Linux 5.11) is there, which counts in nanoseconds where `epoll_wait`
    /// has milliseconds.
    precise: bool,
}

pub fn open() -> io::Result<Box<dyn Poller>> {
    // SAFETY: the call takes no pointer, and the descriptor that it returns is new, so we own it.
    let epoll = unsafe { OwnedFd::from_raw_fd(check(libc::epoll_create1(libc::EPOLL_CLOEXEC))?) };
    Ok(Box::new(Epoll {
        epoll,
        answers: Vec::with_capacity(8),
        watched: 0,
        batch: usize::MAX,
        precise: true,
    }))
}

impl Epoll {
    fn control(&self, operation: c_int, fd: RawFd, events: Events) -> io::Result<()> {
        let read = if events.contains(EVENT_READ) { EPOLLIN } else { 0 };
        let write = if events.contains(EVENT_WRITE) { EPOLLOUT } else { 0 };
        let mut event = epoll_event { events: (read | write) as u32, u64: fd as u64 };
        // SAFETY: `event` outlives the call.
        check(unsafe { libc::epoll_ctl(self.epoll.as_raw_fd(), operation, fd, &mut event) })
            .map(drop)
    }

    /// Has the kernel write into the spare capacity of `answers`, and returns how many it wrote.
    #[inline]
    fn ask(&mut self, timeout: Option<Duration>) -> io::Result<c_int> {
        let (epoll, answers, room) = (
            self.epoll.as_raw_fd(),
            self.answers.as_mut_ptr(),
            self.answers.capacity().min(self.batch) as c_int,
        );
        if let Some(timeout) = timeout.filter(|timeout| self.precise && !timeout.is_zero()) {
            // The kernel's own timespec, whose fields have 64 bits on every architecture.
            let timeout = [timeout.as_secs() as i64, i64::from(timeout.subsec_nanos())];
            let no_mask = ptr::null::<libc::sigset_t>();
            // SAFETY: `answers` has room for `room` events, and `timeout` outlives the call.
            let count = unsafe {
                libc::syscall(
                    libc::SYS_epoll_pwait2,
                    epoll,
                    answers,
                    room,
                    &timeout,
                    no_mask,
                    0usize,
                )
            };
            match check(count as c_int) {
                Err(error) if is_missing(&error) => self.precise = false,
                result => return result,
            }
        }
        // SAFETY: `answers` has room for `room` events.
        check(unsafe { libc::epoll_wait(epoll, answers, room, millis(timeout)) })
    }
}

impl Poller for Epoll {
    fn add(&mut self, fd: RawFd, events: Events) -> Result<(), Refusal> {
        match self.control(EPOLL_CTL_ADD, fd, events) {
            Err(error) if error.raw_os_error() == Some(libc::EPERM) => {
                return Err(Refusal::NotPollable);
            }
            result => result?,
        }
        self.watched += 1;
        self.answers.reserve(self.watched);
        Ok(())
    }

    fn change(&mut self, fd: RawFd, _old: Events, new: Events) -> io::Result<()> {
        self.control(EPOLL_CTL_MOD, fd, new)
    }

    fn delete(&mut self, fd: RawFd, old: Events) {
        _ = self.control(EPOLL_CTL_DEL, fd, old);
        self.watched -= 1;
    }

    // ANCHOR: wait
    fn wait(&mut self, ready: &mut Entries, timeout: Option<Duration>) -> io::Result<()> {
        let count = self.ask(timeout)? as usize;
        // SAFETY: the kernel has written `count` events.
        let answers = unsafe { self.answers.spare_capacity_mut()[..count].assume_init_ref() };
        ready.extend(answers.iter().map(|answer| {
            let any = |bits| answer.events & (bits | EPOLLHUP | EPOLLERR) as u32 != 0;
            (answer.u64 as RawFd, Events::new(any(EPOLLIN), any(EPOLLOUT)))
        }));
        Ok(())
    }
    // ANCHOR_END: wait

    fn limit_batch(&mut self, most: usize) {
        self.batch = most;
    }

    fn fileno(&self) -> Option<BorrowedFd<'_>> {
        Some(self.epoll.as_fd())
    }
}
