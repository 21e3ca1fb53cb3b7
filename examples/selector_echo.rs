//! An echo server on `selectors` alone: no callbacks, no futures.
//!
//! Each client is in one of two states. With nothing unsent it has read interest. With bytes unsent
//! it has write interest only, so a client that does not read is not read from, and costs one
//! buffer and no CPU.

use std::error::Error;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use selectors::{EVENT_READ, EVENT_WRITE, Events, Ready, Selector};
use signal_hook::consts::{SIGINT, SIGTERM};

const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// What the selector holds. The data of a client's key is its unsent bytes.
enum Source<'a> {
    Listener(&'a TcpListener),
    Signals(UnixStream),
    Client(TcpStream),
}

impl AsFd for Source<'_> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Source::Listener(listener) => listener.as_fd(),
            Source::Signals(signals) => signals.as_fd(),
            Source::Client(client) => client.as_fd(),
        }
    }
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("selector_echo: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> =
        std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    let addr = match &args[..] {
        [] => "127.0.0.1:1234",
        [addr] if !addr.starts_with('-') => addr,
        _ => return Err("usage: selector_echo [ADDR]".into()),
    };
    let listener =
        TcpListener::bind(addr).map_err(|error| format!("cannot bind {addr}: {error}"))?;
    listener.set_nonblocking(true)?;

    // A signal writes a byte to this socket, and so becomes an event like any other.
    let (signals, handler_end) = UnixStream::pair()?;
    for signal in [SIGINT, SIGTERM] {
        signal_hook::low_level::pipe::register(signal, handler_end.try_clone()?)?;
    }

    let mut selector = match std::env::var("SELIO_SELECTOR") {
        Ok(name) if !name.is_empty() => Selector::with_backend(name.parse()?)?,
        _ => Selector::new()?,
    };
    selector.register(Source::Signals(signals), EVENT_READ, Vec::new()).map_err(io::Error::from)?;
    println!("listening on {}", listener.local_addr()?);
    Ok(serve(&listener, selector)?)
}

fn serve<'a>(
    listener: &'a TcpListener,
    mut selector: Selector<Source<'a>, Vec<u8>>,
) -> io::Result<()> {
    let (mut ready, mut buffer) = (Ready::new(), vec![0; 64 * 1024]);
    let mut listen_at = Some(Instant::now());
    let mut failing = false;
    loop {
        if listen_at.take_if(|at| *at <= Instant::now()).is_some() {
            selector.register(Source::Listener(listener), EVENT_READ, Vec::new())?;
        }
        selector.select(&mut ready, listen_at.map(|at| at - Instant::now()))?;
        while let Some((fd, _)) = ready.next(&selector) {
            match selector.get_mut(fd) {
                Some((Source::Client(client), unsent)) => match echo(client, unsent, &mut buffer) {
                    Ok(Some(interest)) => selector.modify(fd, interest)?,
                    // Dropping the key closes the socket. A reset concerns no other client.
                    Ok(None) | Err(_) => drop(selector.unregister(fd)?),
                },
                Some((Source::Listener(_), _)) => match accept(listener, &mut selector) {
                    Ok(()) => failing = false,
                    // Out of descriptors, the listener would stay ready and the loop would spin:
                    // look away a while.
                    Err(error) => {
                        if !std::mem::replace(&mut failing, true) {
                            eprintln!("selector_echo: cannot accept: {error}");
                        }
                        selector.unregister(fd)?;
                        listen_at = Some(Instant::now() + ACCEPT_PAUSE);
                    }
                },
                Some((Source::Signals(_), _)) | None => return Ok(()),
            }
        }
    }
}

/// Takes every waiting connection.
fn accept(listener: &TcpListener, selector: &mut Selector<Source, Vec<u8>>) -> io::Result<()> {
    loop {
        match listener.accept() {
            Ok((client, _)) => {
                client.set_nonblocking(true)?;
                client.set_nodelay(true)?;
                selector.register(Source::Client(client), EVENT_READ, Vec::new())?;
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
            Err(error) => return Err(error),
        }
    }
}

// ANCHOR: echo
/// Moves what can be moved without blocking. Returns what to wait for next, or `None` when the
/// client is done.
fn echo(
    mut client: &TcpStream,
    unsent: &mut Vec<u8>,
    buffer: &mut [u8],
) -> io::Result<Option<Events>> {
    let bytes = if unsent.is_empty() {
        match client.read(buffer) {
            // We read only when nothing is unsent, so a client that half-closes has been sent its
            // whole echo.
            Ok(0) => return Ok(None),
            Ok(count) => &buffer[..count],
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(Some(EVENT_READ)),
            Err(error) => return Err(error),
        }
    } else {
        &unsent[..]
    };
    let sent = match client.write(bytes) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
        result => result?,
    };
    *unsent = bytes[sent..].to_vec();
    Ok(Some(if unsent.is_empty() { EVENT_READ } else { EVENT_WRITE }))
}
// ANCHOR_END: echo
