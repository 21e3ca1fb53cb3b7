//! `selectors` beside mio and polling, which make the same system calls: what differs is the
//! bookkeeping around them.
//!
//! Each peer gets its cheapest way. mio is edge-triggered and is spared the read that ends in
//! `WouldBlock`; polling is put in level mode and is spared re-arming.
//!
//! polling inlines its system calls. Some kernels leave the processor to mispredict the first
//! return from a function that made one, so there it leads in the two loops that never return. A
//! program that goes on to do anything else pays for that return with every library.

use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;
use std::process::ExitCode;
use std::time::Duration;

use harness::{Result, Suite, Unit, time_each};
use mio::unix::SourceFd;
use mio::{Interest, Token};
use polling::{Event, PollMode};
use selectors::{Backend, EVENT_READ, EVENT_WRITE, Ready, Selector};

const BATCH: usize = 16;
const SHORT_TIMEOUT: Duration = Duration::from_micros(200);

/// Runs one generic job on each of the three libraries.
macro_rules! contest {
    ($suite:ident, $name:expr, $unit:expr, $job:ident($($argument:expr),*)) => {
        $suite
            .workload($name, Unit::time($unit))
            .contender("selio", || $job(Selio::new, $($argument),*))
            .contender("mio", || $job(Mio::new, $($argument),*))
            .contender("polling", || $job(Polling::new, $($argument),*))
            .pinned()
    };
}

fn main() -> ExitCode {
    let mut suite = Suite::new("Selectors");
    let pairs: Vec<_> = (0..64).map(|_| UnixDatagram::pair().expect("a socket pair")).collect();
    let idle: Vec<_> = (0..800).map(|_| UnixDatagram::unbound().expect("a socket")).collect();
    let socket = &pairs[0].0;

    contest!(
        suite,
        "send, select, receive: 1 busy socket, 800 idle",
        "a message",
        relay(&pairs[..1], &idle)
    )
    .contender("selio, poll", || relay(|| Selio::on(Backend::Poll), &pairs[..1], &idle))
    .contender("selio, select", || relay(|| Selio::on(Backend::Select), &pairs[..1], &idle))
    .run();
    contest!(suite, "send, select, receive: 64 busy sockets", "a message", relay(&pairs, &[]))
        .run();
    contest!(suite, "register and unregister", "for both", register_and_unregister(socket)).run();
    contest!(suite, "add and remove write interest", "for both", toggle_write_interest(socket))
        .run();
    contest!(suite, "open and close a selector", "for both", open_and_close()).run();
    contest!(suite, "wait out a timeout of 200 µs", "until it returns", time_out(socket)).run();
    suite.finish()
}

/// Sends a byte to each busy socket, and receives from those that are listed until all have come.
fn relay<'a, L: Library<'a>>(
    new: fn() -> L,
    busy: &'a [(UnixDatagram, UnixDatagram)],
    idle: &'a [UnixDatagram],
) -> Result<f64> {
    let mut library = new();
    let sockets: Vec<_> = busy.iter().map(|(socket, _)| socket).chain(idle).collect();
    for (token, socket) in sockets.iter().enumerate() {
        socket.set_nonblocking(true)?;
        library.register(socket, token);
    }
    let time = time_each(BATCH * busy.len(), || {
        for _ in 0..BATCH {
            for (token, (_, peer)) in busy.iter().enumerate() {
                peer.send(&[token as u8]).unwrap();
            }
            let mut received = 0;
            while received < busy.len() {
                library.select(None, |token| {
                    let mut byte = [0];
                    assert_eq!((sockets[token].recv(&mut byte).unwrap(), byte), (1, [token as u8]));
                    received += 1;
                });
            }
        }
    });
    sockets.iter().for_each(|socket| library.unregister(socket));
    Ok(time)
}

fn register_and_unregister<'a, L: Library<'a>>(
    new: fn() -> L,
    socket: &'a UnixDatagram,
) -> Result<f64> {
    let mut library = new();
    Ok(time_each(BATCH, || {
        for _ in 0..BATCH {
            library.register(socket, 0);
            library.unregister(socket);
        }
    }))
}

fn toggle_write_interest<'a, L: Library<'a>>(
    new: fn() -> L,
    socket: &'a UnixDatagram,
) -> Result<f64> {
    let mut library = new();
    library.register(socket, 0);
    let time = time_each(BATCH, || {
        for _ in 0..BATCH {
            library.set_write_interest(socket, 0, true);
            library.set_write_interest(socket, 0, false);
        }
    });
    for wanted in [true, false] {
        let mut listed = false;
        library.set_write_interest(socket, 0, wanted);
        library.select(Some(Duration::ZERO), |_| listed = true);
        assert_eq!(listed, wanted);
    }
    library.unregister(socket);
    Ok(time)
}

fn open_and_close<L>(new: fn() -> L) -> Result<f64> {
    Ok(time_each(BATCH, || (0..BATCH).for_each(|_| drop(new()))))
}

fn time_out<'a, L: Library<'a>>(new: fn() -> L, socket: &'a UnixDatagram) -> Result<f64> {
    let mut library = new();
    library.register(socket, 0);
    let time = time_each(1, || library.select(Some(SHORT_TIMEOUT), |_| panic!("nothing was sent")));
    library.unregister(socket);
    assert!(time >= SHORT_TIMEOUT.as_nanos() as f64, "the wait ended early");
    Ok(time)
}

/// What the jobs need. Each method panics if the library fails.
trait Library<'a> {
    fn register(&mut self, socket: &'a UnixDatagram, token: usize);
    fn set_write_interest(&mut self, socket: &UnixDatagram, token: usize, wanted: bool);
    fn unregister(&mut self, socket: &UnixDatagram);
    fn select(&mut self, timeout: Option<Duration>, each: impl FnMut(usize));
}

struct Selio<'a>(Selector<&'a UnixDatagram, usize>, Ready);

impl Selio<'_> {
    fn new() -> Self {
        Selio(Selector::new().unwrap(), Ready::new())
    }

    fn on(backend: Backend) -> Self {
        Selio(Selector::with_backend(backend).unwrap(), Ready::new())
    }
}

impl<'a> Library<'a> for Selio<'a> {
    fn register(&mut self, socket: &'a UnixDatagram, token: usize) {
        self.0.register(socket, EVENT_READ, token).unwrap();
    }

    fn set_write_interest(&mut self, socket: &UnixDatagram, _token: usize, wanted: bool) {
        self.0
            .modify(socket.as_raw_fd(), if wanted { EVENT_READ | EVENT_WRITE } else { EVENT_READ })
            .unwrap();
    }

    fn unregister(&mut self, socket: &UnixDatagram) {
        self.0.unregister(socket.as_raw_fd()).unwrap();
    }

    fn select(&mut self, timeout: Option<Duration>, mut each: impl FnMut(usize)) {
        let Selio(selector, ready) = self;
        selector.select(ready, timeout).unwrap();
        while let Some((fd, _)) = ready.next(selector) {
            each(selector.get_key(fd).unwrap().data);
        }
    }
}

struct Mio(mio::Poll, mio::Events);

impl Mio {
    fn new() -> Self {
        Mio(mio::Poll::new().unwrap(), mio::Events::with_capacity(128))
    }
}

impl Library<'_> for Mio {
    fn register(&mut self, socket: &UnixDatagram, token: usize) {
        self.0
            .registry()
            .register(&mut SourceFd(&socket.as_raw_fd()), Token(token), Interest::READABLE)
            .unwrap();
    }

    fn set_write_interest(&mut self, socket: &UnixDatagram, token: usize, wanted: bool) {
        let interest =
            if wanted { Interest::READABLE | Interest::WRITABLE } else { Interest::READABLE };
        self.0
            .registry()
            .reregister(&mut SourceFd(&socket.as_raw_fd()), Token(token), interest)
            .unwrap();
    }

    fn unregister(&mut self, socket: &UnixDatagram) {
        self.0.registry().deregister(&mut SourceFd(&socket.as_raw_fd())).unwrap();
    }

    fn select(&mut self, timeout: Option<Duration>, mut each: impl FnMut(usize)) {
        self.0.poll(&mut self.1, timeout).unwrap();
        self.1.iter().for_each(|event| each(event.token().0));
    }
}

struct Polling(polling::Poller, polling::Events);

impl Polling {
    fn new() -> Self {
        Polling(polling::Poller::new().unwrap(), polling::Events::new())
    }
}

impl Library<'_> for Polling {
    #[allow(unsafe_code, reason = "polling has no safe way to add a source")]
    fn register(&mut self, socket: &UnixDatagram, token: usize) {
        // SAFETY: every job unregisters its sockets, and they outlive it.
        unsafe { self.0.add_with_mode(socket, Event::readable(token), PollMode::Level) }.unwrap();
    }

    fn set_write_interest(&mut self, socket: &UnixDatagram, token: usize, wanted: bool) {
        self.0.modify_with_mode(socket, Event::new(token, true, wanted), PollMode::Level).unwrap();
    }

    fn unregister(&mut self, socket: &UnixDatagram) {
        self.0.delete(socket).unwrap();
    }

    fn select(&mut self, timeout: Option<Duration>, mut each: impl FnMut(usize)) {
        self.1.clear();
        self.0.wait(&mut self.1, timeout).unwrap();
        self.1.iter().for_each(|event| each(event.key));
    }
}
