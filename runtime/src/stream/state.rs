//! The state that a reader and a writer share, and how it fails.
//!
//! A failure is kept and given to each later call, so it never passes for an end of input or for a
//! delivered write.

use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;
use std::task::{Context, Poll, Waker};

use super::buffer::{Buffer, CHUNK};
use super::endpoint::Endpoint;
use super::socket::Socket;
use crate::error::{Context as _, duplicate};
use crate::sync::Event;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Input {
    Open,
    /// The reader waits for bytes.
    Awaited,
    /// A read gave zero.
    Ended,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Output {
    Open,
    /// The end follows the bytes in the outbox.
    Ending,
    /// The end was sent, or sending failed.
    Ended,
}

/// What a healthy, idle connection does without, boxed to keep that one small.
#[derive(Default)]
pub(super) struct Extras {
    pub(super) writer: Option<Waker>,
    /// Waits for a failure alone, and so is spared the wake that each send gives the writer.
    pub(super) on_failure: Option<Waker>,
    pub(super) background: Option<Waker>,
    pub(super) closed: Option<Event>,
    /// Input was discarded since this was last cleared.
    pub(super) heard: bool,
    read_error: Option<io::Error>,
    write_error: Option<io::Error>,
}

impl Extras {
    pub(super) fn is_unused(&self) -> bool {
        let wakers = [&self.writer, &self.on_failure, &self.background];
        let is_awaited = wakers.iter().any(|waker| waker.is_some()) || self.closed.is_some();
        !is_awaited && self.read_error.is_none() && self.write_error.is_none()
    }
}

pub(super) struct State {
    pub(super) endpoint: Endpoint,
    pub(super) outbox: Buffer,
    pub(super) input: Input,
    pub(super) output: Output,
    pub(super) reader: Option<Waker>,
    pub(super) extras: Option<Box<Extras>>,
    pub(super) low_water: u32,
    pub(super) high_water: u32,
    /// Bytes read and sent, wrapping around.
    moved: u32,
    pub(super) has_reader: bool,
    pub(super) has_writer: bool,
    /// Writes wait, until a turn finds the outbox down to the low-water mark. Either it passed the
    /// high one, or a large write has had its share of this tick.
    pub(super) paused: bool,
    /// The writer is partway through a large write, so an empty outbox is no end of a message.
    pub(super) midway: bool,
    /// The endpoint may hold bytes in a buffer of its own.
    pub(super) unflushed: bool,
    /// The kernel may hold bytes that the peer has not taken.
    unacknowledged: bool,
    /// Output was lost, and nobody has been told.
    pub(super) unreported: bool,
    /// Input is discarded, and the endpoint goes once the output is safe.
    pub(super) closing: bool,
    pub(super) scheduled: bool,
    pub(super) in_background: bool,
}

impl State {
    pub(super) fn new(mut endpoint: Endpoint) -> Self {
        Self {
            input: Input::Open,
            output: if endpoint.writer().is_some() { Output::Open } else { Output::Ended },
            endpoint,
            outbox: Buffer::default(),
            reader: None,
            extras: None,
            low_water: CHUNK as u32 / 4,
            high_water: CHUNK as u32,
            moved: 0,
            has_reader: false,
            has_writer: false,
            paused: false,
            midway: false,
            unflushed: false,
            unacknowledged: false,
            unreported: false,
            closing: false,
            scheduled: false,
            in_background: false,
        }
    }

    pub(super) fn read_error(&self) -> Option<&io::Error> {
        self.extras.as_ref()?.read_error.as_ref()
    }

    #[inline]
    pub(super) fn write_error(&self) -> Option<&io::Error> {
        self.extras.as_ref()?.write_error.as_ref()
    }

    pub(super) fn is_closed(&self) -> bool {
        matches!(self.endpoint, Endpoint::Closed)
    }

    /// Whether the endpoint has been given all that was written, and the end if that was asked for.
    pub(super) fn is_flushed(&self) -> bool {
        self.outbox.is_empty() && !self.unflushed && self.output != Output::Ending
    }

    /// Whether `poll_advance` has nothing left to do.
    pub(super) fn is_settled(&self) -> bool {
        self.is_closed() || (self.is_flushed() && !self.closing)
    }

    /// A number that changes when the reader gets a byte or the peer takes one.
    pub(super) fn activity(&mut self) -> u32 {
        let socket = self.endpoint.socket().filter(|_| self.unacknowledged);
        let queued = socket.and_then(Socket::queued).unwrap_or(0);
        self.unacknowledged = queued > 0;
        self.moved.wrapping_sub(queued)
    }

    /// Reads into `into`, which is not empty.
    pub(super) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        into: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        while self.input != Input::Ended {
            if let Some(error) = self.read_error().map(duplicate) {
                // A socket that failed gives one error for both directions.
                self.unreported &= !self.is_closed();
                return Poll::Ready(Err(error));
            }
            let reader = self.endpoint.reader().expect("closing leaves an error for the reader");
            let Poll::Ready(result) = reader.poll_read(cx, into) else {
                self.input = Input::Awaited;
                remember(&mut self.reader, cx);
                return Poll::Pending;
            };
            self.input = Input::Open;
            match result {
                Ok(0) => self.end_input(),
                Ok(count) => {
                    self.moved = self.moved.wrapping_add(count as u32);
                    return Poll::Ready(Ok(count));
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if self.endpoint.socket().is_some() => self.cut(error),
                Err(error) => {
                    self.extras().read_error = Some(duplicate(&error));
                    return Poll::Ready(Err(error));
                }
            }
        }
        Poll::Ready(Ok(0))
    }

    /// The kernel reports a reset once. If a send got that report, a read gives zero, which is then
    /// no true end. A peer that did end its output first makes sends fail with `BrokenPipe`.
    fn end_input(&mut self) {
        match self.write_error() {
            Some(error) if error.kind() != ErrorKind::BrokenPipe => self.cut(duplicate(error)),
            _ => self.input = Input::Ended,
        }
    }

    /// Gives the writer its failure, if there is one.
    #[inline]
    pub(super) fn check_output(&mut self) -> io::Result<()> {
        let Some(error) = self.write_error().map(duplicate) else { return Ok(()) };
        self.unreported = false;
        Err(error)
    }

    /// Fails unless more may be written.
    #[inline]
    pub(super) fn check_open(&mut self) -> io::Result<()> {
        if self.output == Output::Open {
            return Ok(());
        }
        self.check_output()?;
        Err(io::Error::new(ErrorKind::BrokenPipe, "cannot write after the end of the output"))
    }

    #[inline]
    pub(super) fn queue(&mut self, data: &[u8]) {
        self.outbox.push(data);
        self.midway = false;
        self.paused |= self.outbox.len() > self.high_water as usize;
    }

    /// Waits, as the writer, for `condition` or for a failure of the output.
    #[inline]
    pub(super) fn poll_until(
        &mut self,
        cx: &mut Context<'_>,
        condition: impl FnOnce(&Self) -> bool,
    ) -> Poll<io::Result<()>> {
        self.check_output()?;
        if condition(self) {
            return Poll::Ready(Ok(()));
        }
        remember(&mut self.extras().writer, cx);
        Poll::Pending
    }

    /// Lets `send` write to the socket, past the empty outbox. `None` if there is no socket.
    pub(super) fn poll_send_with(
        &mut self,
        cx: &mut Context<'_>,
        send: impl FnMut(BorrowedFd<'_>) -> io::Result<usize>,
    ) -> Poll<io::Result<Option<usize>>> {
        let Some(socket) = self.endpoint.socket() else { return Poll::Ready(Ok(None)) };
        let sent = socket.poll_send_with(cx, send);
        self.midway = sent.is_pending();
        let Poll::Ready(sent) = sent else {
            remember(&mut self.extras().writer, cx);
            return Poll::Pending;
        };
        Poll::Ready(self.record(sent).map(Some))
    }

    /// Notes the outcome of a send that went past the outbox.
    pub(super) fn record(&mut self, sent: io::Result<usize>) -> io::Result<usize> {
        sent.inspect(|&count| self.count_sent(count)).or_else(|error| {
            self.fail_output(error);
            self.check_output().map(|()| 0)
        })
    }

    pub(super) fn count_sent(&mut self, count: usize) {
        self.moved = self.moved.wrapping_add(count as u32);
        self.unacknowledged = true;
    }

    pub(super) fn fail_input(&mut self, error: io::Error) {
        self.extras().read_error.get_or_insert(error);
        wake(&mut self.reader);
    }

    /// Gives up the output. Input that has arrived can still be read.
    pub(super) fn fail_output(&mut self, error: io::Error) {
        if self.output == Output::Ended {
            return;
        }
        let lost = self.outbox.len();
        self.unreported = lost > 0 || self.unflushed;
        self.extras().write_error = Some(undelivered(lost, error));
        (self.output, self.paused, self.unflushed) = (Output::Ended, false, false);
        self.outbox = Buffer::default();
        self.wake_writer();
        wake(&mut self.extras().on_failure);
    }

    /// Closes at once, and fails both directions with `error`.
    pub(super) fn cut(&mut self, error: io::Error) {
        // A reply that may be unfinished must not look whole to the peer.
        let may_be_unfinished = !self.outbox.is_empty()
            || (self.output == Output::Open && (self.midway || self.input != Input::Awaited));
        if may_be_unfinished && let Some(socket) = self.endpoint.socket() {
            socket.reset_on_close();
        }
        self.fail_input(duplicate(&error));
        self.fail_output(error);
        self.release();
    }

    /// Closes at once with a reset, and reports that what the kernel still held is lost.
    pub(super) fn lose_sent_output(&mut self, error: io::Error) {
        let Some(socket) = self.endpoint.socket() else { return };
        socket.reset_on_close();
        // The end of the output takes one place in the kernel's queue.
        let lost = socket.queued().unwrap_or(0).saturating_sub(1);
        self.extras().write_error = Some(undelivered(lost as usize, error));
        self.unreported = true;
        self.release();
    }

    /// Closes at once with a reset. The loss is wanted, so it is not reported.
    pub(super) fn abort(&mut self) {
        if let Some(socket) = self.endpoint.socket() {
            socket.reset_on_close();
        }
        self.cut(io::Error::new(ErrorKind::ConnectionAborted, "the stream was aborted"));
        self.unreported = false;
    }

    /// Drops the endpoint.
    pub(super) fn release(&mut self) {
        self.endpoint = Endpoint::Closed;
        let Some(extras) = &mut self.extras else { return };
        wake(&mut extras.writer);
        wake(&mut extras.on_failure);
        wake(&mut extras.background);
        if let Some(closed) = extras.closed.take() {
            closed.set();
        }
    }

    pub(super) fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    pub(super) fn wake_writer(&mut self) {
        if let Some(extras) = &mut self.extras {
            wake(&mut extras.writer);
        }
    }
}

/// Puts the task's waker into `slot`, unless it is there already.
pub(super) fn remember(slot: &mut Option<Waker>, cx: &Context<'_>) {
    match slot {
        Some(waker) => waker.clone_from(cx.waker()),
        None => *slot = Some(cx.waker().clone()),
    }
}

pub(super) fn wake(slot: &mut Option<Waker>) {
    if let Some(waker) = slot.take() {
        waker.wake();
    }
}

/// Adds to `error` how many bytes it cost, if any.
fn undelivered(lost: usize, error: io::Error) -> io::Error {
    match lost {
        0 => error,
        _ => Err::<(), _>(error).context(|| format!("cannot deliver {lost} bytes")).unwrap_err(),
    }
}
