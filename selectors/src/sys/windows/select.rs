//! WinSock's `select`. Its sets are counted arrays of sockets, of any length, so `FD_SETSIZE` sets
//! no limit here.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{io, ptr, thread};

use windows_sys::Win32::Networking::WinSock::{
    FD_SET, SOCKET, SOCKET_ERROR, TIMEVAL, WSAGetLastError, select,
};

use super::RawFd;
use crate::events::{EVENT_READ, EVENT_WRITE, Events};
use crate::sys::{Entries, Poller, Refusal, merge};

/// The directions that the read, write and exception sets stand for. A refused `connect` shows only
/// in the last.
const DIRECTIONS: [Events; 3] = [EVENT_READ, EVENT_WRITE, EVENT_WRITE];

#[derive(Default)]
struct Select {
    interest: BTreeMap<RawFd, Events>,
    sets: [Set; 3],
}

/// An `FD_SET` of any length: a word that holds the count, then the sockets.
#[derive(Default)]
struct Set(Vec<SOCKET>);

const _: () = assert!(
    cfg!(target_endian = "little") && std::mem::offset_of!(FD_SET, fd_array) == size_of::<SOCKET>()
);

impl Set {
    fn fill(&mut self, interest: &BTreeMap<RawFd, Events>, direction: Events) -> *mut FD_SET {
        self.0.clear();
        self.0.reserve(1 + interest.len());
        self.0.push(0);
        self.0.extend(
            interest
                .iter()
                .filter(|(_, events)| events.contains(direction))
                .map(|(&fd, _)| fd as SOCKET),
        );
        self.0[0] = self.0.len() - 1;
        if self.0[0] == 0 { ptr::null_mut() } else { self.0.as_mut_ptr().cast() }
    }

    fn sockets(&self) -> &[SOCKET] {
        &self.0[1..][..self.0[0]]
    }
}

pub fn open() -> io::Result<Box<dyn Poller>> {
    Ok(Box::new(Select::default()))
}

impl Poller for Select {
    fn add(&mut self, fd: RawFd, events: Events) -> Result<(), Refusal> {
        self.interest.insert(fd, events);
        Ok(())
    }

    fn change(&mut self, fd: RawFd, _old: Events, new: Events) -> io::Result<()> {
        self.interest.insert(fd, new);
        Ok(())
    }

    fn delete(&mut self, fd: RawFd, _old: Events) {
        self.interest.remove(&fd);
    }

    fn wait(&mut self, ready: &mut Entries, timeout: Option<Duration>) -> io::Result<()> {
        // WinSock refuses three empty sets. With a socket in hand, we also know that it has been
        // started.
        if self.interest.is_empty() {
            thread::sleep(timeout.unwrap_or(crate::sys::LONGEST_WAIT));
            return Ok(());
        }
        let [read, write, except] =
            [0, 1, 2].map(|set| self.sets[set].fill(&self.interest, DIRECTIONS[set]));
        // It counts in milliseconds, whatever its argument suggests, and would round down.
        let millis = timeout.map(|timeout| timeout.as_nanos().div_ceil(1_000_000) as i32);
        let timeout =
            millis.map(|millis| TIMEVAL { tv_sec: millis / 1000, tv_usec: millis % 1000 * 1000 });
        // SAFETY: each set is null or holds as many sockets as it says, and they and `timeout`
        // outlive the call.
        match unsafe {
            select(0, read, write, except, timeout.as_ref().map_or(ptr::null(), ptr::from_ref))
        } {
            // SAFETY: the call only reads this thread's last error.
            SOCKET_ERROR => return Err(io::Error::from_raw_os_error(unsafe { WSAGetLastError() })),
            0 => return Ok(()),
            _ => {}
        }
        ready.reserve(3 * self.interest.len());
        for (set, direction) in self.sets.iter().zip(DIRECTIONS) {
            ready.extend(set.sockets().iter().map(|&socket| (socket as RawFd, direction)));
        }
        merge(ready);
        Ok(())
    }
}
