//! How a write is accepted: into the outbox, or if it is large straight into the socket. That
//! happens a bounded piece at a time, and never leaves half a message for good.

use std::io::ErrorKind::{Interrupted, WouldBlock};
use std::io::{self, IoSlice};
use std::os::fd::BorrowedFd;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use super::buffer::{CHUNK, MOST_AT_ONCE};
use super::delivery::Shared;
use super::state::State;
use crate::budget::budgeted;
use crate::sys::io::{Calls, write_vectored};

/// The most parts that one direct send takes.
const MOST_PARTS: usize = 64;

// ANCHOR: accept
/// Waits for room, accepts the start of `parts`, and says how many bytes that was.
#[inline]
pub(super) fn poll_accept(
    shared: &Rc<Shared>,
    cx: &mut Context<'_>,
    parts: &[IoSlice<'_>],
) -> Poll<io::Result<usize>> {
    budgeted(cx, |cx| {
        let state = &mut *shared.state();
        state.check_open()?;
        ready!(state.poll_until(cx, |state| !state.paused))?;
        let count = parts.iter().map(|part| part.len()).sum();
        if count >= CHUNK {
            let accepted = ready!(poll_accept_large(shared, state, cx, parts, count))?;
            state.midway = accepted < count;
            return Poll::Ready(Ok(accepted));
        }
        parts.iter().for_each(|part| state.queue(part));
        Poll::Ready(book_turn(shared, state).map(|()| count))
    })
}
// ANCHOR_END: accept

/// Sends without a copy if nothing is ahead, and otherwise buffers one chunk.
fn poll_accept_large(
    shared: &Rc<Shared>,
    state: &mut State,
    cx: &mut Context<'_>,
    parts: &[IoSlice<'_>],
    count: usize,
) -> Poll<io::Result<usize>> {
    if state.outbox.is_empty() {
        match state.poll_send_with(cx, |socket| send_start(socket, parts))? {
            Poll::Ready(Some(sent)) => {
                if sent < count {
                    // That was its share of this tick. The turn at the end lets the rest go on.
                    state.paused = true;
                    shared.schedule(state);
                }
                return Poll::Ready(Ok(sent));
            }
            // The outbox takes a chunk beyond its mark. For more, a copy would not spare the wait.
            Poll::Pending if count - CHUNK > state.high_water as usize => return Poll::Pending,
            _ => {}
        }
    }
    // A short rest comes along, or the longest line would wait for the peer for its ending alone.
    let taken = if count < 2 * CHUNK { count } else { CHUNK };
    first_bytes(parts, taken).for_each(|part| state.queue(part));
    Poll::Ready(book_turn(shared, state).map(|()| taken))
}

/// Accepts all of `data`, however full the outbox is.
pub(super) fn accept_now(shared: &Rc<Shared>, mut data: &[u8]) -> io::Result<()> {
    let state = &mut *shared.state();
    state.check_open()?;
    if data.len() >= CHUNK
        && state.outbox.is_empty()
        && let Some(socket) = state.endpoint.socket()
    {
        match send_start(socket.fd(), &[IoSlice::new(data)]) {
            Err(error) if matches!(error.kind(), WouldBlock | Interrupted) => {}
            sent => data = &data[state.record(sent)?..],
        }
    }
    state.queue(data);
    book_turn(shared, state)
}

/// Sees to it that the outbox is sent. With no loop to do that, it fails at once.
#[inline]
fn book_turn(shared: &Rc<Shared>, state: &mut State) -> io::Result<()> {
    shared.send_soon(state);
    state.check_output()
}

/// Makes one send of at most [`MOST_AT_ONCE`] bytes.
fn send_start(socket: BorrowedFd<'_>, parts: &[IoSlice<'_>]) -> io::Result<usize> {
    let mut start = [IoSlice::new(&[]); MOST_PARTS];
    let slots = start.iter_mut().zip(first_bytes(parts, MOST_AT_ONCE));
    let used = slots.map(|(slot, part)| *slot = IoSlice::new(part)).count();
    write_vectored(socket, Calls::Socket, &start[..used])
}

/// The first `count` bytes of `parts`, with no empty part.
fn first_bytes<'a>(parts: &'a [IoSlice<'_>], mut count: usize) -> impl Iterator<Item = &'a [u8]> {
    parts.iter().filter(|part| !part.is_empty()).map_while(move |part| {
        let part = &part[..part.len().min(count)];
        count -= part.len();
        (!part.is_empty()).then_some(part)
    })
}

/// The future of `write` and `write_line`. An idle handler has room for it, so it is kept small.
pub(super) struct Write<'a, D: AsRef<[u8]>, const IS_LINE: bool> {
    shared: &'a Rc<Shared>,
    data: D,
    /// How much has been accepted of a message that is under way, and otherwise zero.
    accepted: usize,
}

impl<'a, D: AsRef<[u8]>, const IS_LINE: bool> Write<'a, D, IS_LINE> {
    pub(super) fn new(shared: &'a Rc<Shared>, data: D) -> Self {
        Self { shared, data, accepted: 0 }
    }

    fn rest(&self) -> [IoSlice<'_>; 2] {
        [&self.data.as_ref()[self.accepted..], if IS_LINE { b"\n" } else { b"" }].map(IoSlice::new)
    }
}

impl<D: AsRef<[u8]>, const IS_LINE: bool> Unpin for Write<'_, D, IS_LINE> {}

impl<D: AsRef<[u8]>, const IS_LINE: bool> Future for Write<'_, D, IS_LINE> {
    type Output = io::Result<()>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        loop {
            let rest = self.rest();
            let count = ready!(poll_accept(self.shared, cx, &rest))?;
            if count == rest[0].len() + rest[1].len() {
                self.accepted = 0;
                return Poll::Ready(Ok(()));
            }
            self.accepted += count;
        }
    }
}

impl<D: AsRef<[u8]>, const IS_LINE: bool> Drop for Write<'_, D, IS_LINE> {
    #[inline]
    fn drop(&mut self) {
        if self.accepted == 0 {
            return;
        }
        let (rest, mut state) = (self.rest(), self.shared.state());
        if state.write_error().is_none() {
            rest.iter().for_each(|part| state.queue(part));
            self.shared.send_soon(&mut state);
        }
    }
}
