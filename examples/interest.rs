//! Interest is not readiness: one connection served rightly, and in the two classic wrong ways.
//!
//! A scripted client sends a request in two pieces, with pauses, and half-closes. The server then
//! sends a reply too large for one write, and closes. Both live on one thread and take turns, so
//! every run tells the same story.
//!
//! - `interest right` wants to write only while it has something to send, and acts only on this
//!   round's events.
//! - `interest stale` collects events in a set that it never clears. It is caught, and exits with
//!   status 1.
//! - `interest busy` wants to write from the start. It works, and counts the rounds that it wasted.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::RawFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use selectors::{EVENT_READ, EVENT_WRITE, Events, Ready, Selector};

/// The reply is the request this many times over.
const COPIES: usize = 50_000;
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Right,
    Stale,
    Busy,
}

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let mode = match &args[..] {
        [] => Mode::Right,
        [mode] if mode == "right" => Mode::Right,
        [mode] if mode == "stale" => Mode::Stale,
        [mode] if mode == "busy" => Mode::Busy,
        _ => {
            eprintln!("usage: interest [right|stale|busy]");
            return ExitCode::from(2);
        }
    };
    match run(mode) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("interest: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(mode: Mode) -> io::Result<()> {
    let (server, client) = UnixStream::pair()?;
    server.set_nonblocking(true)?;
    let mut client = Client::new(client)?;

    // ANCHOR: register
    // The mistake of `busy`: a socket with room is always writable, whether or not we have anything
    // to write.
    let interest = if mode == Mode::Busy { EVENT_READ | EVENT_WRITE } else { EVENT_READ };
    let mut selector = Selector::new()?;
    selector.register(server, interest, Exchange::default())?;
    // ANCHOR_END: register

    // ANCHOR: rounds
    let mut ready = Ready::new();
    // Java's `selectedKeys`: `select` adds to it, and clearing it is up to you.
    let mut selected = BTreeMap::new();
    let (mut round, mut wasted) = (0, 0);
    while !selector.is_empty() {
        round += 1;
        let timeout = client.take_turn()?;
        selector.select(&mut ready, timeout)?;
        if mode != Mode::Stale {
            selected.clear(); // The line that `stale` forgets.
        }
        selected.extend(std::iter::from_fn(|| ready.next(&selector)));

        for (&fd, &events) in &selected {
            match serve(&mut selector, fd, events) {
                Ok(Some(deed)) => println!("round {round}: ready for {events}: {deed}"),
                Ok(None) => wasted += 1,
                // A real server would shrug this off. Here nobody else reads the socket, so the
                // event was not true.
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    return Err(io::Error::other(format!(
                        "caught in round {round}: acted on a stale {events} event"
                    )));
                }
                Err(error) => return Err(error),
            }
        }
    }
    // ANCHOR_END: rounds

    println!("the client got all {} bytes", client.finish()?);
    println!("rounds: {round}, wasted: {wasted}, keys left: {}", selector.len());
    Ok(())
}

/// The server's side of one connection.
#[derive(Default)]
struct Exchange {
    request: Vec<u8>,
    unsent: Vec<u8>,
}

// ANCHOR: serve
/// Acts on one event and says what it did, or `None` if there was nothing to do.
fn serve(
    selector: &mut Selector<UnixStream, Exchange>,
    fd: RawFd,
    events: Events,
) -> io::Result<Option<String>> {
    let Some((mut socket, exchange)) = selector.get_mut(fd) else { return Ok(None) };
    if events.contains(EVENT_READ) {
        let mut buffer = [0; 1024];
        let count = socket.read(&mut buffer)?;
        if count > 0 {
            exchange.request.extend(&buffer[..count]);
            return Ok(Some(format!("read {count} bytes")));
        }
        // The end of a stream is readable for ever, so read interest must go now that write
        // interest comes.
        exchange.unsent = exchange.request.repeat(COPIES);
        selector.modify(fd, EVENT_WRITE)?;
        return Ok(Some("the client half-closed; interest is now WRITE".into()));
    }
    if exchange.unsent.is_empty() {
        return Ok(None);
    }
    let count = socket.write(&exchange.unsent)?;
    exchange.unsent.drain(..count);
    if !exchange.unsent.is_empty() {
        return Ok(Some(format!("wrote {count} bytes, {} to go", exchange.unsent.len())));
    }
    drop(selector.unregister(fd)?); // The key holds the socket, so this closes it.
    Ok(Some(format!("wrote the last {count} bytes and closed")))
}
// ANCHOR_END: serve

enum Step {
    Send(&'static str),
    Pause,
    HalfClose,
}

/// A client that does one step of its script in each turn, and after that reads the reply.
struct Client {
    socket: UnixStream,
    script: std::slice::Iter<'static, Step>,
    paused_until: Instant,
    request: Vec<u8>,
    reply: Vec<u8>,
}

impl Client {
    fn new(socket: UnixStream) -> io::Result<Client> {
        socket.set_nonblocking(true)?;
        let script =
            [Step::Send("hello, "), Step::Pause, Step::Send("world"), Step::Pause, Step::HalfClose]
                .iter();
        Ok(Client {
            socket,
            script,
            paused_until: Instant::now(),
            request: Vec::new(),
            reply: Vec::new(),
        })
    }

    /// Returns how long the server may sleep before the client's next turn.
    fn take_turn(&mut self) -> io::Result<Option<Duration>> {
        if let Some(left) = self.paused_until.checked_duration_since(Instant::now()) {
            return Ok(Some(left));
        }
        match self.script.next() {
            Some(Step::Send(text)) => {
                self.socket.write_all(text.as_bytes())?;
                self.request.extend(text.bytes());
            }
            Some(Step::Pause) => {
                self.paused_until = Instant::now() + PAUSE;
                return Ok(Some(PAUSE));
            }
            Some(Step::HalfClose) => self.socket.shutdown(Shutdown::Write)?,
            None => match self.socket.read_to_end(&mut self.reply) {
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                _ => {}
            },
        }
        Ok(None)
    }

    /// Reads to the end of the stream, checks the reply, and returns its length.
    fn finish(mut self) -> io::Result<usize> {
        self.socket.read_to_end(&mut self.reply)?;
        if self.reply != self.request.repeat(COPIES) {
            return Err(io::Error::other("the reply is wrong"));
        }
        Ok(self.reply.len())
    }
}
