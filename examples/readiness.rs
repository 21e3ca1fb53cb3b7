//! Three ways to wait for a byte that comes after 100 ms, and how many reads each one makes.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use selectors::{EVENT_READ, Ready, Selector};

// ANCHOR: blocking
fn blocking(mut socket: &UnixStream) -> io::Result<u64> {
    socket.read_exact(&mut [0])?; // The thread sleeps here, deaf to every other socket.
    Ok(1)
}
// ANCHOR_END: blocking

// ANCHOR: spinning
fn spinning(socket: &UnixStream) -> io::Result<u64> {
    socket.set_nonblocking(true)?;
    let mut reads = 1;
    while !try_read(socket)? {
        reads += 1;
    }
    Ok(reads)
}

fn try_read(mut socket: &UnixStream) -> io::Result<bool> {
    match socket.read(&mut [0]) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
        result => result.map(|_| true),
    }
}
// ANCHOR_END: spinning

// ANCHOR: selecting
fn selecting(socket: &UnixStream) -> io::Result<u64> {
    socket.set_nonblocking(true)?;
    let mut selector = Selector::new()?;
    selector.register(socket, EVENT_READ, ()).map_err(io::Error::from)?;
    let mut reads = 0;
    loop {
        selector.select(&mut Ready::new(), None)?; // The thread sleeps here, for all its sockets.
        reads += 1;
        if try_read(socket)? {
            return Ok(reads);
        }
    }
}
// ANCHOR_END: selecting

fn show(name: &str, wait: fn(&UnixStream) -> io::Result<u64>) -> io::Result<()> {
    let (socket, mut peer) = UnixStream::pair()?;
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(100));
        peer.write_all(b"x")
    });
    println!("{name:<9} reads: {}", wait(&socket)?);
    Ok(())
}

fn main() -> io::Result<()> {
    show("blocking", blocking)?;
    show("spinning", spinning)?;
    show("selecting", selecting)
}
