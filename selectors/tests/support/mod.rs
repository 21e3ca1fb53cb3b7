//! What the test binaries share: a run on each back end under a deadline, and connected sockets.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::io::{ErrorKind, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{iter, panic, thread};

use selectors::{AsFd, Backend, Events, RawFd, Ready, Selector};

#[cfg(unix)]
#[allow(unsafe_code)]
pub mod sys;

/// Runs `test` on a thread of its own, and fails if it hangs.
pub fn with_deadline(name: &str, test: impl FnOnce() + Send + 'static) {
    let (running, finished) = mpsc::channel::<()>();
    let thread = thread::Builder::new().name(name.to_owned()).spawn(move || {
        let _running = running;
        test();
    });
    assert_eq!(
        finished.recv_timeout(Duration::from_secs(60)),
        Err(RecvTimeoutError::Disconnected),
        "{name} hangs"
    );
    thread.unwrap().join().unwrap_or_else(|payload| panic::resume_unwind(payload));
}

pub fn on_every_backend(test: fn(Backend)) {
    let backends = Backend::available();
    assert!(!backends.is_empty());
    for backend in backends {
        with_deadline(&backend.to_string(), move || test(backend));
    }
}

pub fn open<F: AsFd, T>(backend: Backend) -> Selector<F, T> {
    Selector::with_backend(backend).unwrap()
}

/// The two ends of a connection, both blocking.
pub fn pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    client.set_nodelay(true).unwrap();
    (listener.accept().unwrap().0, client)
}

/// Sends a byte, and waits until `to` is readable.
pub fn deliver(mut from: &TcpStream, to: &TcpStream) {
    from.write_all(b"x").unwrap();
    assert_eq!(to.peek(&mut [0]).unwrap(), 1);
}

/// A connection whose first end has a byte to read.
pub fn readable_pair() -> (TcpStream, TcpStream) {
    let (socket, peer) = pair();
    deliver(&peer, &socket);
    (socket, peer)
}

/// Writes to a non-blocking sink until it would block.
pub fn fill(mut sink: impl Write) {
    let error = iter::repeat_with(|| sink.write(&[0; 65536])).find_map(Result::err).unwrap();
    assert_eq!(error.kind(), ErrorKind::WouldBlock);
}

/// The rest of `ready`, lowest descriptor first.
pub fn walk<F, T>(ready: &mut Ready, selector: &Selector<F, T>) -> Vec<(RawFd, Events)> {
    let mut entries: Vec<_> = iter::from_fn(|| ready.next(selector)).collect();
    entries.sort_by_key(|&(fd, _)| fd);
    entries
}

pub fn select<F, T>(
    selector: &mut Selector<F, T>,
    timeout: Option<Duration>,
) -> Vec<(RawFd, Events)> {
    let mut ready = Ready::new();
    selector.select(&mut ready, timeout).unwrap();
    walk(&mut ready, selector)
}

/// What is ready at this moment.
pub fn ready_now<F, T>(selector: &mut Selector<F, T>) -> Vec<(RawFd, Events)> {
    select(selector, Some(Duration::ZERO))
}

/// What is ready, once something is.
pub fn ready_soon<F, T>(selector: &mut Selector<F, T>) -> Vec<(RawFd, Events)> {
    select(selector, None)
}

/// Fails if the back end reports anything, even what `Ready::next` would hide: that would make a
/// loop spin.
#[track_caller]
pub fn assert_quiet<F, T>(selector: &mut Selector<F, T>) {
    let mut ready = Ready::new();
    selector.select(&mut ready, Some(Duration::ZERO)).unwrap();
    assert!(ready.is_empty(), "{ready:?}");
}

pub fn number(fileobj: &impl AsFd) -> RawFd {
    #[cfg(unix)]
    return std::os::fd::AsRawFd::as_raw_fd(&fileobj.as_fd());
    #[cfg(windows)]
    return std::os::windows::io::AsRawSocket::as_raw_socket(&fileobj.as_socket());
}

/// Fails if waits of under a millisecond are spent on the CPU, as they would be if they were
/// rounded down.
#[cfg(unix)]
#[track_caller]
pub fn assert_short_waits_sleep<F, T>(selector: &mut Selector<F, T>) {
    let (timeout, waits) = (Duration::from_micros(950), 50);
    let start = sys::thread_cpu_time();
    for _ in 0..waits {
        assert_eq!(select(selector, Some(timeout)), []);
    }
    let spent = sys::thread_cpu_time() - start;
    assert!(spent < timeout * waits / 2, "{spent:?} of CPU time");
}
