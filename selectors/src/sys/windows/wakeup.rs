//! The socket behind a `Wakeup` on Windows: UDP on loopback, connected to itself, so that nobody
//! else can wake it. It never blocks, and a datagram is dropped only when others are waiting, which
//! keep it readable.

use std::io;
use std::net::{Ipv4Addr, UdpSocket};

#[derive(Debug)]
pub struct Channel {
    pub reader: UdpSocket,
}

impl Channel {
    pub fn new() -> io::Result<Channel> {
        Channel::portable()
    }

    pub fn portable() -> io::Result<Channel> {
        let reader = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        reader.connect(reader.local_addr()?)?;
        reader.set_nonblocking(true)?;
        Ok(Channel { reader })
    }

    pub fn wake(&self) {
        _ = self.reader.send(&[1]);
    }

    pub fn drain(&self) {
        while self.reader.recv(&mut [0]).is_ok() {}
    }
}
