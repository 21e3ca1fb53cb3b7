//! The loads that are not plain echoes. Each runs on the load's core, and checks every byte.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use harness::{Core, Result, Server, nanos_each, percentile, pin, sample_time};

/// The line that asks for an endless download.
pub const DOWNLOAD: &str = "download";
const LINE: usize = 64;
/// A server that answers nothing for this long has failed.
const STALL_LIMIT: Duration = Duration::from_secs(20);

/// A mebibyte of numbered lines. Bulk data is this block, over and over.
pub fn block() -> &'static [u8] {
    static BLOCK: LazyLock<String> =
        LazyLock::new(|| (0..(1 << 20) / LINE).map(|number| format!("{number:063}\n")).collect());
    BLOCK.as_bytes()
}

pub fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    let socket = TcpStream::connect(address)?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(STALL_LIMIT))?;
    Ok(socket)
}

fn expect(mut socket: &TcpStream, expected: &[u8]) -> Result<()> {
    let bytes = &mut [0; 16 * LINE][..expected.len()];
    socket.read_exact(bytes)?;
    if bytes == expected { Ok(()) } else { Err("the server sent the wrong bytes".into()) }
}

/// The receiving end of bulk data.
struct Sink {
    inbox: Vec<u8>,
    received: usize,
    /// What the sender repeats.
    pattern: &'static [u8],
}

impl Sink {
    fn new(most_at_once: usize) -> Self {
        Self { inbox: vec![0; most_at_once], received: 0, pattern: block() }
    }

    fn read(&mut self, mut socket: &TcpStream) -> io::Result<()> {
        let expected = &self.pattern[self.received % self.pattern.len()..];
        let room = self.inbox.len().min(expected.len());
        let count = socket.read(&mut self.inbox[..room])?;
        if count == 0 || self.inbox[..count] != expected[..count] {
            return Err(io::Error::other("the bulk data was cut short or changed"));
        }
        self.received += count;
        Ok(())
    }
}

/// The nanoseconds of CPU that a proxy spends on a KiB. `proxy` lacks only its upstream's address.
pub fn relay_cost(proxy: &mut Command, mebibytes: usize) -> Result<f64> {
    let upstream = TcpListener::bind("127.0.0.1:0")?;
    let proxy = Server::start(proxy.arg(upstream.local_addr()?.to_string()))?;
    let _pinned = pin(Core::Load);
    let (mut source, (socket, _)) = (connect(proxy.addr)?, upstream.accept()?);
    socket.set_read_timeout(Some(STALL_LIMIT))?;
    let (mut sink, before) = (Sink::new(256 << 10), proxy.cpu_time()?);
    let sending = thread::spawn(move || (0..mebibytes).try_for_each(|_| source.write_all(block())));
    while sink.received < mebibytes << 20 {
        sink.read(&socket)?;
    }
    sending.join().expect("the sender does not panic")?;
    // The kernel books a process's time when it stops running, or at a tick, which is too seldom.
    thread::sleep(Duration::from_millis(5));
    Ok(nanos_each(proxy.cpu_time()? - before, mebibytes << 10))
}

/// The nanoseconds of CPU that `sender` spends on a KiB, as it sends `length` bytes over and over.
pub fn send_cost(sender: &mut Command, length: usize) -> Result<f64> {
    let sender = Server::start(sender.arg(length.to_string()))?;
    let _pinned = pin(Core::Load);
    let pattern = &block()[..length.min(block().len())];
    let mut sink = Sink { pattern, ..Sink::new(256 << 10) };
    let (start, before, socket) = (Instant::now(), sender.cpu_time()?, connect(sender.addr)?);
    while sink.received < length || start.elapsed() < sample_time() {
        sink.read(&socket)?;
    }
    Ok(nanos_each(sender.cpu_time()? - before, sink.received >> 10))
}

/// The lines a second that come back as `PID LINE`, with `burst` in flight on each connection.
pub fn stamped(server: &Server, connections: usize, burst: usize) -> Result<f64> {
    let open = |_| connect(server.addr).map(BufReader::new);
    let mut sockets = (0..connections).map(open).collect::<io::Result<Vec<_>>>()?;
    let (start, mut count, mut answer) = (Instant::now(), 0, String::new());
    for lines in block().chunks(burst * LINE).cycle() {
        sockets.iter_mut().try_for_each(|socket| socket.get_mut().write_all(lines))?;
        for socket in &mut sockets {
            for line in lines.chunks(LINE) {
                answer.clear();
                socket.read_line(&mut answer)?;
                match answer.split_once(' ') {
                    Some((pid, rest)) if pid.parse::<u32>().is_ok() && rest.as_bytes() == line => {}
                    _ => return Err(format!("the server answered {answer:?}").into()),
                }
                count += 1;
            }
        }
        if start.elapsed() > sample_time() {
            break;
        }
    }
    Ok(f64::from(count) / start.elapsed().as_secs_f64())
}

/// The lines a second that reach `listeners`, from a speaker who waits after each `burst` for all.
pub fn fan_out(chat: &Server, listeners: usize, burst: usize) -> Result<f64> {
    let _pinned = pin(Core::Load);
    let room = (0..listeners).map(|_| connect(chat.addr)).collect::<io::Result<Vec<_>>>()?;
    // Clients are accepted in order, so all are in the room by the time the last is heard.
    let mut speaker = connect(chat.addr)?;
    let mut bursts = block().chunks(burst * LINE).cycle();
    let mut round = || {
        let lines = bursts.next().expect("a cycle has no end");
        speaker.write_all(lines)?;
        room.iter().try_for_each(|listener| expect(listener, lines))
    };
    round()?;
    let (start, mut rounds) = (Instant::now(), 0);
    while start.elapsed() < sample_time() {
        round()?;
        rounds += 1;
    }
    Ok((rounds * burst * listeners) as f64 / start.elapsed().as_secs_f64())
}

pub struct Churn {
    pub per_second: f64,
    pub cpu_each: f64,
}

/// Opens connections, a few at a time, has one line echoed on each, and closes them.
pub fn churn(server: &Server) -> Result<Churn> {
    const AT_ONCE: usize = 16;
    let _pinned = pin(Core::Load);
    let (start, before, mut count) = (Instant::now(), server.cpu_time()?, 0);
    let lines = || block().chunks(LINE).take(AT_ONCE);
    while start.elapsed() < sample_time() {
        let open = |line| {
            let mut socket = connect(server.addr)?;
            socket.write_all(line).map(|()| socket)
        };
        let sockets = lines().map(open).collect::<io::Result<Vec<_>>>()?;
        sockets.into_iter().zip(lines()).try_for_each(|(socket, line)| expect(&socket, line))?;
        count += AT_ONCE;
    }
    let per_second = count as f64 / start.elapsed().as_secs_f64();
    Ok(Churn { per_second, cpu_each: nanos_each(server.cpu_time()? - before, count) })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Bulk {
    /// Sends lines as fast as the server takes them, and reads their echo.
    Echo,
    /// Reads as fast as the server sends.
    Download,
}

/// The 99th percentile, in nanoseconds, of a small client's round trips during a bulk transfer.
///
/// One spinning thread plays both clients, in small steps, so that no scheduler stands between them.
pub fn latency(server: &Server, kind: Bulk) -> Result<f64> {
    const STEP: usize = 64 << 10;
    let _pinned = pin(Core::Load);
    let (mut small, mut bulk) = (connect(server.addr)?, connect(server.addr)?);
    if kind == Bulk::Download {
        writeln!(bulk, "{DOWNLOAD}")?;
    }
    bulk.set_nonblocking(true)?;
    small.set_nonblocking(true)?;
    let (mut sink, mut sent, mut trips) = (Sink::new(STEP), 0, Vec::new());
    let start = Instant::now();
    for line in block().chunks(LINE).cycle() {
        let asked = Instant::now();
        small.write_all(line)?;
        while unless_blocked(small.peek(&mut [0; LINE]))? != Some(LINE) {
            if kind == Bulk::Echo {
                let rest = &block()[sent % block().len()..];
                sent += unless_blocked(bulk.write(&rest[..rest.len().min(STEP)]))?.unwrap_or(0);
            }
            unless_blocked(sink.read(&bulk))?;
            if asked.elapsed() > STALL_LIMIT {
                return Err("the small client got no answer".into());
            }
        }
        trips.push(nanos_each(asked.elapsed(), 1));
        expect(&small, line)?;
        if start.elapsed() > 2 * sample_time() && sink.received > 0 {
            break;
        }
    }
    Ok(percentile(&trips, 99.0))
}

fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}
