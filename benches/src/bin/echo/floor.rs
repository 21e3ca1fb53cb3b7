//! The least that an echo server can do: level-triggered epoll, one read and one write an event.
//! Its writes block, which only a client that always reads makes safe.
#![allow(unsafe_code)]

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::fd::{AsRawFd, RawFd};

use harness::{Result, listen};

use crate::BUFFER;

/// With a `timeout` of 0 it spins, and with -1 it sleeps.
pub fn serve(timeout: i32) -> Result<()> {
    let listener = listen()?;
    // SAFETY: it takes no pointers. The descriptor lasts as long as the process.
    let epoll = check(unsafe { libc::epoll_create1(0) })?;
    watch(epoll, listener.as_raw_fd())?;

    let mut streams: Vec<Option<TcpStream>> = Vec::new();
    let mut events = [libc::epoll_event { events: 0, u64: 0 }; 1024];
    let mut buffer = vec![0; BUFFER];
    loop {
        // SAFETY: the kernel writes no more events than the array holds.
        let ready =
            unsafe { libc::epoll_wait(epoll, events.as_mut_ptr(), events.len() as _, timeout) };
        for event in &events[..check(ready)? as usize] {
            let fd = event.u64 as usize;
            if let Some(Some(stream)) = streams.get_mut(fd) {
                let count = stream.read(&mut buffer).unwrap_or(0);
                if count == 0 || stream.write_all(&buffer[..count]).is_err() {
                    streams[fd] = None;
                }
            } else {
                let (stream, _) = listener.accept()?;
                watch(epoll, stream.as_raw_fd())?;
                let fd = stream.as_raw_fd() as usize;
                streams.resize_with(streams.len().max(fd + 1), || None);
                streams[fd] = Some(stream);
            }
        }
    }
}

fn watch(epoll: RawFd, fd: RawFd) -> io::Result<i32> {
    let mut event = libc::epoll_event { events: libc::EPOLLIN as u32, u64: fd as u64 };
    // SAFETY: the pointer is to a live event.
    check(unsafe { libc::epoll_ctl(epoll, libc::EPOLL_CTL_ADD, fd, &mut event) })
}

fn check(status: i32) -> io::Result<i32> {
    if status == -1 { Err(io::Error::last_os_error()) } else { Ok(status) }
}
