//! An echo server with no futures: only `add_reader`, `add_writer` and the other callbacks.
//!
//! Run `cargo run --release --example callbacks`, and talk to it with `nc localhost 1234`.

use std::cell::{Cell, RefCell};
use std::env;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use runtime::EventLoop;
use runtime::signal::Signal;

/// A client has a reader callback or, while some of its echo is unsent, a writer callback. Those
/// hold the only shares of it, so removing both closes the socket.
struct Client {
    stream: TcpStream,
    unsent: RefCell<Vec<u8>>,
}

impl AsFd for Client {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}

impl Client {
    // ANCHOR: client
    fn start_reading(self: &Rc<Self>) -> io::Result<()> {
        EventLoop::current().add_reader(self, self.callback(Self::on_readable))
    }

    fn on_readable(self: &Rc<Self>) -> io::Result<()> {
        let mut buffer = [0; 16 * 1024];
        let len = (&self.stream).read(&mut buffer)?;
        if len == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let sent = self.send(&buffer[..len])?;
        if sent < len {
            // The client is not keeping up. Take no more from it until it has.
            self.unsent.replace(buffer[sent..len].to_vec());
            EventLoop::current().add_writer(self, self.callback(Self::on_writable))?;
            EventLoop::current().remove_reader(self);
        }
        Ok(())
    }

    fn on_writable(self: &Rc<Self>) -> io::Result<()> {
        let mut unsent = self.unsent.borrow_mut();
        let sent = self.send(&unsent)?;
        unsent.drain(..sent);
        if unsent.is_empty() {
            self.start_reading()?;
            EventLoop::current().remove_writer(self);
        }
        Ok(())
    }
    // ANCHOR_END: client

    /// Sends as much as the socket takes now.
    fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        match (&self.stream).write(bytes) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(0),
            result => result,
        }
    }

    /// Makes a callback that runs `step`, and closes the connection if that ends it.
    fn callback(self: &Rc<Self>, step: fn(&Rc<Self>) -> io::Result<()>) -> impl FnMut() + use<> {
        let client = self.clone();
        move || {
            if step(&client).is_err_and(|error| error.kind() != ErrorKind::WouldBlock) {
                EventLoop::current().remove_reader(&client);
                EventLoop::current().remove_writer(&client);
            }
        }
    }
}

struct Acceptor {
    listener: TcpListener,
    /// Set from a failure until the queue is empty again, so that one shortage is reported once.
    failing: Cell<bool>,
}

impl AsFd for Acceptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

impl Acceptor {
    fn start(self: &Rc<Self>, event_loop: &EventLoop) -> io::Result<()> {
        let acceptor = self.clone();
        event_loop.add_reader(self, move || acceptor.on_readable())
    }

    fn on_readable(self: &Rc<Self>) {
        loop {
            match self.listener.accept() {
                // A client that cannot be set up is closed; the others are not affected.
                Ok((stream, _)) => drop(welcome(stream)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                Err(error) => return self.pause(error),
            }
        }
        self.failing.set(false);
    }

    /// With no descriptor left for it, a waiting client would wake the loop without end.
    fn pause(self: &Rc<Self>, error: io::Error) {
        if !self.failing.replace(true) {
            eprintln!("callbacks: cannot accept clients for now: {error}");
        }
        let (event_loop, acceptor) = (EventLoop::current(), self.clone());
        event_loop.remove_reader(self);
        event_loop.call_later(Duration::from_millis(100), move || {
            acceptor.start(&EventLoop::current()).unwrap_or_else(|error| acceptor.pause(error));
        });
    }
}

fn welcome(stream: TcpStream) -> io::Result<()> {
    stream.set_nonblocking(true)?;
    stream.set_nodelay(true)?;
    Rc::new(Client { stream, unsent: RefCell::default() }).start_reading()
}

fn serve(address: &str) -> io::Result<()> {
    let listener = TcpListener::bind(address)
        .map_err(|error| io::Error::new(error.kind(), format!("cannot bind {address}: {error}")))?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    let acceptor = Rc::new(Acceptor { listener, failing: Cell::new(false) });

    // ANCHOR: run
    let event_loop = EventLoop::new()?;
    for signal in [Signal::INT, Signal::TERM] {
        event_loop.add_signal_handler(signal, || EventLoop::current().stop())?;
    }
    acceptor.start(&event_loop)?;
    println!("listening on {address}");
    event_loop.run_forever();
    // ANCHOR_END: run
    Ok(())
}

fn main() -> ExitCode {
    let args: Vec<_> = env::args_os().skip(1).collect();
    let result = match &args[..] {
        [] => serve("127.0.0.1:1234"),
        [address] => serve(&address.to_string_lossy()),
        _ => Err(io::Error::other("too many arguments; usage: callbacks [ADDR]")),
    };
    if let Err(error) = result {
        eprintln!("callbacks: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
