//! One direction of a copy. It reads only when all that it read before has been written.
//!
//! Splicing is a short cut that is tried once a socket has proved busy. Whenever it moves nothing,
//! a plain read finds out why: only that read waits, and only it can end the input. (A splice also
//! stops at urgent data, and reports that as an end or as nothing to read.)

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use futures::{AsyncRead, AsyncWrite};

use super::pipes::{Load, Pipes};
use crate::budget::budgeted;
use crate::scratch;
use crate::stream::buffer::{Buffer, CHUNK};
use crate::stream::socket::Socket;
use crate::sys::splice::is_refusal;

/// Below this many bytes at a time, copying is as cheap as splicing and needs no pipe.
const BUSY: usize = CHUNK / 4;

/// An error, and the side that it came from.
pub(super) enum Failure {
    Read(io::Error),
    Write(io::Error),
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        let (Failure::Read(error) | Failure::Write(error)) = failure;
        error
    }
}

#[derive(Default)]
pub(super) struct Relay {
    /// Read, and waiting in memory for the writer.
    unwritten: Buffer,
    /// Read, and waiting in a pipe for the writer.
    load: Option<Load>,
    /// Held from when the input first proves busy.
    pipes: Option<Rc<Pipes>>,
    /// The last splice took all that there was, so the next step is to wait.
    is_drained: bool,
    splicing_is_refused: bool,
    needs_flush: bool,
    input_has_ended: bool,
    written: u64,
}

impl Relay {
    pub(super) fn written(&self) -> u64 {
        self.written
    }

    /// Ready once the input has ended, and all of it is written and flushed.
    pub(super) fn poll_copy<R, W>(
        &mut self,
        cx: &mut Context<'_>,
        reader: &mut R,
        writer: &mut W,
    ) -> Poll<Result<(), Failure>>
    where
        R: AsyncRead + Unpin + 'static,
        W: AsyncWrite + Unpin + 'static,
    {
        loop {
            ready!(self.poll_write_rest(cx, writer)).map_err(Failure::Write)?;
            if self.input_has_ended {
                return self.poll_flush(cx, writer).map_err(Failure::Write);
            }
            let sockets = Socket::of(reader).zip(Socket::of(writer));
            let can_splice = sockets.is_some() && !self.splicing_is_refused;
            if let Some((from, _)) = sockets {
                self.try_load(from).map_err(Failure::Read)?;
            }
            if self.load.is_some() {
                continue;
            }
            let Poll::Ready(count) = budgeted(cx, |cx| self.poll_pass(cx, reader, writer))? else {
                // Whoever waits for these bytes may be the one who has to send more.
                ready!(self.poll_flush(cx, writer)).map_err(Failure::Write)?;
                return Poll::Pending;
            };
            if count >= BUSY && can_splice && self.pipes.is_none() {
                self.pipes = Pipes::shared();
            }
        }
    }

    fn try_load(&mut self, from: Socket<'_>) -> io::Result<()> {
        let Some(pipes) = &self.pipes else { return Ok(()) };
        if std::mem::take(&mut self.is_drained) {
            from.mark_drained();
            return Ok(());
        }
        match pipes.load(from.fd()) {
            Ok(load) => {
                self.is_drained = load.as_ref().is_some_and(Load::is_short);
                self.load = load;
            }
            Err(error) if is_refusal(&error) => {
                (self.pipes, self.splicing_is_refused) = (None, true)
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Reads once, writes that straight from the scratch area, and keeps what the writer leaves.
    fn poll_pass(
        &mut self,
        cx: &mut Context<'_>,
        reader: &mut (impl AsyncRead + Unpin),
        writer: &mut (impl AsyncWrite + Unpin),
    ) -> Poll<Result<usize, Failure>> {
        scratch::lend(CHUNK, |area| {
            let count = match ready!(Pin::new(reader).poll_read(cx, area)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => return Poll::Ready(Ok(0)),
                read => read.map_err(Failure::Read)?,
            };
            self.input_has_ended = count == 0;
            let mut rest = &area[..count];
            if count > 0
                && let Poll::Ready(written) = Pin::new(writer).poll_write(cx, rest)
            {
                rest = &rest[self.record(written).map_err(Failure::Write)?..];
            }
            self.unwritten.push(rest);
            Poll::Ready(Ok(count))
        })
    }

    fn poll_write_rest<W>(&mut self, cx: &mut Context<'_>, writer: &mut W) -> Poll<io::Result<()>>
    where
        W: AsyncWrite + Unpin + 'static,
    {
        while !self.unwritten.is_empty() {
            let written = ready!(Pin::new(&mut *writer).poll_write(cx, self.unwritten.bytes()));
            let count = self.record(written)?;
            self.unwritten.consume(count);
        }
        while let (Some(load), Some(to)) = (&mut self.load, Socket::of(writer)) {
            let written = ready!(to.poll_send_with(cx, |to| load.unload(to)));
            self.load.take_if(|load| load.len() == 0);
            self.record(written)?;
        }
        Poll::Ready(Ok(()))
    }

    /// Counts one write.
    fn record(&mut self, written: io::Result<usize>) -> io::Result<usize> {
        match written {
            Ok(0) => Err(ErrorKind::WriteZero.into()),
            Ok(count) => {
                self.written += count as u64;
                self.needs_flush = true;
                Ok(count)
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(0),
            Err(error) => Err(error),
        }
    }

    fn poll_flush(
        &mut self,
        cx: &mut Context<'_>,
        writer: &mut (impl AsyncWrite + Unpin),
    ) -> Poll<io::Result<()>> {
        if self.needs_flush {
            ready!(Pin::new(writer).poll_flush(cx))?;
            self.needs_flush = false;
        }
        Poll::Ready(Ok(()))
    }
}
