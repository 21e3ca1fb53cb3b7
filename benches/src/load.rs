//! The load generator for servers that give back what they get. Each connection sends a batch of
//! messages and waits for all of it before the next; every byte that returns is compared.

use std::io::{ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};

use crate::{Core, Result, Server, nanos_each, pin, sample_time};

/// A server that answers nobody for this long has failed.
const STALL_LIMIT: Duration = Duration::from_secs(20);
/// Connections made before waiting for their answers: fewer than any listener's backlog.
const CONNECT_AT_ONCE: usize = 64;
/// Batches start at this many different places in the text, so that a stale reply, or another
/// connection's, does not pass for the right one.
const VARIANTS: usize = 251;

/// The shape of the traffic.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    connections: usize,
    message_bytes: usize,
    in_flight: usize,
    lines: bool,
}

/// What a run of [`Clients`] got through.
#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    /// Messages that came back whole.
    pub messages: usize,
    /// From the first byte sent to the last received.
    pub elapsed: Duration,
}

impl Traffic {
    /// Messages a second.
    pub fn rate(&self) -> f64 {
        self.messages as f64 / self.elapsed.as_secs_f64()
    }
}

impl Load {
    /// `connections` that each keep one message of `message_bytes` in flight.
    pub fn new(connections: usize, message_bytes: usize) -> Self {
        assert!(connections > 0 && message_bytes > 0, "a load needs connections and bytes");
        Self { connections, message_bytes, in_flight: 1, lines: false }
    }

    /// Sends `messages` at a time on each connection.
    pub fn in_flight(self, messages: usize) -> Self {
        assert!(messages > 0, "a load needs a message in flight");
        Self { in_flight: messages, ..self }
    }

    /// Makes the last byte of each message a line feed. The others are letters in any case.
    pub fn lines(self) -> Self {
        Self { lines: true, ..self }
    }

    /// Opens the connections and exchanges one batch on each, which leaves them warm and idle.
    pub fn connect(self, addr: SocketAddr) -> Result<Clients> {
        let mut clients = Clients {
            script: Script::new(self),
            poll: Poll::new()?,
            connections: Vec::with_capacity(self.connections),
            inbox: vec![0; 256 * 1024],
        };
        for first in (0..self.connections).step_by(CONNECT_AT_ONCE) {
            for _ in first..self.connections.min(first + CONNECT_AT_ONCE) {
                clients.add(addr)?;
            }
            clients.run(first, |_| false)?;
        }
        Ok(clients)
    }

    /// One sample of the messages a second that `server` gives back.
    pub fn rate(self, server: &Server) -> Result<f64> {
        Ok(self.connect(server.addr)?.run_for(sample_time())?.rate())
    }

    /// One sample of the nanoseconds of CPU that `server` spends on a message.
    pub fn cpu_per_message(self, server: &Server) -> Result<f64> {
        let mut clients = self.connect(server.addr)?;
        let before = server.cpu_time()?;
        let traffic = clients.run_for(sample_time())?;
        Ok(nanos_each(server.cpu_time()? - before, traffic.messages))
    }
}

/// The text from which batches are cut.
struct Script {
    load: Load,
    text: Vec<u8>,
    /// The distance between one variant and the next. Lines have to stay whole.
    stride: usize,
}

impl Script {
    fn new(load: Load) -> Self {
        let stride = if load.lines { load.message_bytes } else { 1 };
        let length = load.message_bytes * load.in_flight + VARIANTS * stride;
        let mut state = 1_u32;
        let letters = (1..=length).map(|position| {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            let ends_line = load.lines && position % load.message_bytes == 0;
            if ends_line { b'\n' } else { b'a' + (state >> 24) as u8 % 26 }
        });
        Self { load, text: letters.collect(), stride }
    }

    fn batch(&self, variant: usize) -> &[u8] {
        &self.text[variant % VARIANTS * self.stride..]
            [..self.load.message_bytes * self.load.in_flight]
    }
}

struct Connection {
    stream: TcpStream,
    variant: usize,
    sent: usize,
    received: usize,
}

impl Connection {
    fn begin_batch(&mut self, script: &Script) -> Result<()> {
        (self.variant, self.sent, self.received) = (self.variant + 1, 0, 0);
        self.send(script.batch(self.variant))
    }

    fn send(&mut self, batch: &[u8]) -> Result<()> {
        while self.sent < batch.len() {
            match self.stream.write(&batch[self.sent..]) {
                Ok(count) => self.sent += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Reads and checks what has come, and says whether that completed the batch.
    fn receive(&mut self, batch: &[u8], inbox: &mut [u8]) -> Result<bool> {
        loop {
            let count = match self.stream.read(inbox) {
                Ok(0) => return Err("the server closed a connection".into()),
                Ok(count) => count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
                Err(error) => return Err(error.into()),
            };
            if !batch[self.received..self.sent].starts_with(&inbox[..count]) {
                return Err("the server's reply differs from what was sent".into());
            }
            self.received += count;
            // A short read has drained the socket, so more bytes will bring another event.
            if self.received == batch.len() || count < inbox.len() {
                return Ok(self.received == batch.len());
            }
        }
    }
}

/// Open connections, idle between runs. They run on [`Core::Load`].
pub struct Clients {
    script: Script,
    poll: Poll,
    connections: Vec<Connection>,
    inbox: Vec<u8>,
}

impl Clients {
    /// Keeps every connection busy for `length`, then lets the batches in flight come back.
    pub fn run_for(&mut self, length: Duration) -> Result<Traffic> {
        let start = Instant::now();
        self.run(0, |_| start.elapsed() < length)
    }

    /// Exchanges `batches` in all, and at least one on each connection.
    pub fn run_batches(&mut self, batches: usize) -> Result<Traffic> {
        self.run(0, |begun| begun < batches)
    }

    fn add(&mut self, addr: SocketAddr) -> Result<()> {
        let stream = std::net::TcpStream::connect(addr)?;
        stream.set_nodelay(true)?;
        stream.set_nonblocking(true)?;
        let mut stream = TcpStream::from_std(stream);
        let index = self.connections.len();
        let both = Interest::READABLE | Interest::WRITABLE;
        self.poll.registry().register(&mut stream, Token(index), both)?;
        self.connections.push(Connection { stream, variant: index, sent: 0, received: 0 });
        Ok(())
    }

    /// Drives the connections from `first` on. Each that completes a batch begins another if
    /// `go_on` says so, given how many have been begun.
    fn run(&mut self, first: usize, go_on: impl Fn(usize) -> bool) -> Result<Traffic> {
        let _pinned = pin(Core::Load);
        let mut events = Events::with_capacity(1024);
        let start = Instant::now();
        let (mut begun, mut completed) = (0, 0);
        for connection in &mut self.connections[first..] {
            connection.begin_batch(&self.script)?;
            begun += 1;
        }
        while completed < begun {
            match self.poll.poll(&mut events, Some(STALL_LIMIT)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                outcome => outcome?,
            }
            if events.is_empty() {
                return Err(format!("the server answered nobody for {STALL_LIMIT:?}").into());
            }
            for event in &events {
                let connection = &mut self.connections[event.token().0];
                let batch = self.script.batch(connection.variant);
                connection.send(batch)?;
                if event.is_readable() && connection.receive(batch, &mut self.inbox)? {
                    completed += 1;
                    if go_on(begun) {
                        connection.begin_batch(&self.script)?;
                        begun += 1;
                    }
                }
            }
        }
        Ok(Traffic { messages: completed * self.script.load.in_flight, elapsed: start.elapsed() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Serves one connection, passing what it reads through `alter`.
    fn server(alter: fn(&mut [u8])) -> SocketAddr {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let addr = listener.local_addr().unwrap();
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept()?;
            let mut buffer = [0; 4096];
            while let count @ 1.. = stream.read(&mut buffer)? {
                alter(&mut buffer[..count]);
                stream.write_all(&buffer[..count])?;
            }
            std::io::Result::Ok(())
        });
        addr
    }

    #[test]
    fn a_faithful_echo_is_counted_in_messages() {
        let mut clients = Load::new(1, 64).in_flight(3).lines().connect(server(|_| {})).unwrap();
        assert_eq!(clients.run_batches(10).unwrap().messages, 30);
    }

    #[test]
    fn a_message_larger_than_the_socket_buffers_gets_through() {
        let mut clients = Load::new(1, 16 << 20).connect(server(|_| {})).unwrap();
        assert_eq!(clients.run_batches(1).unwrap().messages, 1);
    }

    #[test]
    fn one_wrong_byte_fails_the_run() {
        let error = Load::new(1, 64).connect(server(|bytes| bytes[0] ^= 1)).err().unwrap();
        assert!(error.to_string().contains("differs"), "{error}");
    }
}
