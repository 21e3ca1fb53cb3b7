//! asyncio's callback style, on the buffers and the write path of [`stream`](crate::stream).
//!
//! One task makes all the calls, one at a time, so a callback may use its [`Transport`] freely.
//!
//! ```
//! use runtime::protocol::{self, Protocol, Transport};
//! use runtime::{net::UnixStream, stream};
//!
//! struct Shout;
//!
//! impl Protocol for Shout {
//!     fn data_received(&mut self, transport: &Transport, data: &[u8]) {
//!         transport.write(data.to_ascii_uppercase());
//!     }
//! }
//!
//! runtime::block_on(async {
//!     let (near, far) = UnixStream::pair()?;
//!     // With a server: `server.serve(|reader, writer| protocol::run(Shout, reader, writer))`.
//!     let (reader, writer) = stream::split(far);
//!     runtime::spawn(protocol::run(Shout, reader, writer)).detach();
//!
//!     let (mut reader, mut writer) = stream::split(near);
//!     writer.write_line("hello").await?;
//!     assert_eq!(reader.read_line().await?.as_deref(), Some("HELLO"));
//!     std::io::Result::Ok(())
//! })?;
//! # std::io::Result::Ok(())
//! ```

use std::cell::{Cell, RefCell};
use std::fmt;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use futures::task::AtomicWaker;
use futures::{AsyncRead, AsyncWrite};

use crate::scratch;
use crate::stream::{Connection, StreamReader, StreamWriter};
use crate::time::{Sleep, sleep};

/// What to do as things happen on a connection. [`run`] makes the calls.
pub trait Protocol {
    /// The first call.
    fn connection_made(&mut self, _transport: &Transport) {}

    /// Some bytes arrived. `data` is not empty, and where it ends means nothing.
    fn data_received(&mut self, transport: &Transport, data: &[u8]);

    /// The peer ended its output. Return `true` to go on writing; the default closes.
    fn eof_received(&mut self, _transport: &Transport) -> bool {
        false
    }

    /// The write buffer passed its high-water mark. The default pauses reading, so that a peer
    /// which sends and does not read cannot make the buffer grow.
    fn pause_writing(&mut self, transport: &Transport) {
        transport.pause_reading();
    }

    /// The write buffer is down to its low-water mark. The default resumes reading.
    fn resume_writing(&mut self, transport: &Transport) {
        transport.resume_reading();
    }

    /// The last call. `error` is `None` if the connection was closed and all output was sent.
    fn connection_lost(&mut self, _error: Option<&io::Error>) {}
}

/// A protocol's handle to its connection. Clones can be kept, and used from any task or callback
/// of the loop.
#[derive(Clone)]
pub struct Transport(Rc<Controls>);

struct Controls {
    connection: Connection,
    /// Taken for closing.
    writer: RefCell<Option<StreamWriter>>,
    is_reading: Cell<bool>,
    is_closing: Cell<bool>,
    /// The task in `run`.
    driver: AtomicWaker,
}

impl Transport {
    /// Accepts `data`, as [`StreamWriter::write_nowait`] does.
    ///
    /// A failure to send arrives in [`Protocol::connection_lost`]. Once the transport
    /// [is closing](Self::is_closing) this does nothing, and after [`write_eof`](Self::write_eof)
    /// it fails the connection.
    pub fn write(&self, data: impl AsRef<[u8]>) {
        if self.0.is_closing.get() {
            return;
        }
        let written = self.with_writer(|writer| {
            let was = writer.is_paused();
            writer.write_nowait(data).map(|()| writer.is_paused() != was)
        });
        match written {
            Some(Ok(true)) => self.0.driver.wake(),
            Some(Err(error)) if self.0.connection.error().is_none() => {
                self.0.connection.fail(error)
            }
            _ => {}
        }
    }

    /// Ends the output after what has been written. Reading goes on.
    pub fn write_eof(&self) {
        // The first poll starts it. The driver is woken to wait for the writer again.
        let mut cx = Context::from_waker(Waker::noop());
        let _ = self.with_writer(|writer| Pin::new(writer).poll_close(&mut cx));
        self.0.driver.wake();
    }

    /// Stops reading, delivers what was written, and closes, as [`StreamWriter::close`] does.
    pub fn close(&self) {
        self.0.is_closing.set(true);
        self.0.driver.wake();
    }

    /// Closes at once with a reset, and drops what was not sent.
    pub fn abort(&self) {
        self.0.connection.abort();
        self.close();
    }

    /// Whether the connection is closing or closed.
    pub fn is_closing(&self) -> bool {
        self.0.is_closing.get()
    }

    /// Holds back [`Protocol::data_received`], and so in time the peer.
    pub fn pause_reading(&self) {
        self.0.is_reading.set(false);
        self.0.driver.wake();
    }

    /// Undoes [`pause_reading`](Self::pause_reading).
    pub fn resume_reading(&self) {
        self.0.is_reading.set(true);
        self.0.driver.wake();
    }

    /// Whether input is being passed on.
    pub fn is_reading(&self) -> bool {
        self.0.is_reading.get() && !self.is_closing()
    }

    /// See [`StreamWriter::set_water_marks`].
    #[track_caller]
    pub fn set_water_marks(&self, low: usize, high: usize) {
        if let Some(writer) = &mut *self.0.writer.borrow_mut() {
            writer.set_water_marks(low, high);
        }
        self.0.driver.wake();
    }

    /// How many bytes have been written and not yet sent, until closing starts.
    pub fn buffered(&self) -> usize {
        self.with_writer(|writer| writer.buffered()).unwrap_or(0)
    }

    /// The connection, which knows its addresses.
    pub fn connection(&self) -> &Connection {
        &self.0.connection
    }

    fn with_writer<T>(&self, work: impl FnOnce(&mut StreamWriter) -> T) -> Option<T> {
        self.0.writer.borrow_mut().as_mut().map(work)
    }

    fn poll_error(&self, cx: &mut Context<'_>) -> Poll<io::Error> {
        self.with_writer(|writer| writer.poll_error(cx)).unwrap_or(Poll::Pending)
    }

    fn take_writer(&self) -> Option<StreamWriter> {
        self.0.is_closing.set(true);
        self.0.writer.take()
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Transport").field(&self.0.connection).finish()
    }
}

/// Drives `protocol` with the two halves of a connection, until it is closed.
///
/// # Errors
/// The error that [`Protocol::connection_lost`] was given.
///
/// # Cancel safety
/// Dropping this future once it has started closes the connection gracefully, and calls
/// `connection_lost` with [`ErrorKind::ConnectionAborted`].
pub async fn run(
    protocol: impl Protocol,
    mut reader: StreamReader,
    writer: StreamWriter,
) -> io::Result<()> {
    let transport = Transport(Rc::new(Controls {
        connection: writer.connection().clone(),
        writer: RefCell::new(Some(writer)),
        is_reading: Cell::new(true),
        is_closing: Cell::new(false),
        driver: AtomicWaker::new(),
    }));
    let mut driver = Driver {
        protocol,
        transport,
        is_writing: true,
        input_has_ended: false,
        last_turn: None,
        is_lost: false,
    };
    driver.protocol.connection_made(&driver.transport);
    let mut outcome = poll_fn(|cx| driver.poll(cx, &mut reader)).await;
    drop(reader);
    if let Some(writer) = driver.transport.take_writer() {
        let closed = writer.close().await;
        outcome = outcome.and(closed);
    }
    driver.is_lost = true;
    driver.protocol.connection_lost(outcome.as_ref().err());
    outcome
}

struct Driver<P: Protocol> {
    protocol: P,
    transport: Transport,
    /// Whether the protocol was last told to resume writing, and not to pause.
    is_writing: bool,
    input_has_ended: bool,
    /// The wait for more input after a send has failed.
    last_turn: Option<Sleep>,
    is_lost: bool,
}

impl<P: Protocol> Driver<P> {
    /// Makes the calls that are due. Ready when it is time to close.
    fn poll(&mut self, cx: &mut Context<'_>, reader: &mut StreamReader) -> Poll<io::Result<()>> {
        let Self { protocol, transport, .. } = self;
        transport.0.driver.register(cx.waker());
        while !transport.is_closing() {
            let Some(drained) = transport.with_writer(|writer| writer.poll_drain(cx)) else {
                break;
            };
            if matches!(drained, Poll::Ready(Ok(()))) && !self.is_writing {
                self.is_writing = true;
                protocol.resume_writing(transport);
            } else if drained.is_pending() && self.is_writing {
                self.is_writing = false;
                protocol.pause_writing(transport);
            } else if self.input_has_ended || !transport.is_reading() {
                return transport.poll_error(cx).map(Err);
            } else {
                let read = scratch::lend(scratch::SIZE, |area| {
                    let count = ready!(Pin::new(&mut *reader).poll_read(cx, area))?;
                    if count > 0 {
                        protocol.data_received(transport, &area[..count]);
                    }
                    Poll::Ready(io::Result::Ok(count))
                });
                let Poll::Ready(count) = read? else {
                    let error = ready!(transport.poll_error(cx));
                    // The input that has arrived is still passed on. A read may be pending without
                    // having tried, so only a turn of the loop shows that there is none.
                    let turn = self.last_turn.get_or_insert_with(|| sleep(Duration::ZERO));
                    return Pin::new(turn).poll(cx).map(|()| Err(error));
                };
                self.last_turn = None;
                self.input_has_ended = count == 0;
                if self.input_has_ended && !protocol.eof_received(transport) {
                    break;
                }
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl<P: Protocol> Drop for Driver<P> {
    fn drop(&mut self) {
        // The protocol may have given its transport away, and that must not keep the connection.
        drop(self.transport.take_writer());
        if !self.is_lost && !std::thread::panicking() {
            let cancelled = io::Error::new(ErrorKind::ConnectionAborted, "the task was cancelled");
            self.protocol.connection_lost(Some(&cancelled));
        }
    }
}
