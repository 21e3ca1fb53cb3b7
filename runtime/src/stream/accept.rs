//! How a write gets into the outbox: a bounded piece at a time, and never half a message for good.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use super::buffer::CHUNK;
use super::delivery::Shared;
use super::state::{State, TICK_BUDGET};
use crate::budget::budgeted;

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
        let mut count = parts.iter().map(|part| part.len()).sum();
        if count < CHUNK {
            parts.iter().for_each(|part| state.queue(part));
        } else {
            count = accept_large(state, cx, parts)?;
        }
        shared.send_soon(state);
        Poll::Ready(state.check_output().map(|()| count))
    })
}
// ANCHOR_END: accept

/// Sends without a copy if nothing is ahead, and otherwise buffers one chunk.
fn accept_large(
    state: &mut State,
    cx: &mut Context<'_>,
    parts: &[IoSlice<'_>],
) -> io::Result<usize> {
    let is_first = !state.scheduled && !state.in_background && state.endpoint.socket().is_some();
    if let Some(socket) = state.endpoint.writer().filter(|_| is_first) {
        let mut start = [IoSlice::new(&[]); MOST_PARTS];
        let slots = start.iter_mut().zip(first_bytes(parts, TICK_BUDGET));
        let used = slots.map(|(slot, part)| *slot = IoSlice::new(part)).count();
        if let Poll::Ready(sent) = socket.poll_write_vectored(cx, &start[..used]) {
            let count = state.record(sent)?;
            // That was this tick's budget. The end of the tick lets the rest go on.
            state.paused = count < parts.iter().map(|part| part.len()).sum();
            return Ok(count);
        }
    }
    first_bytes(parts, CHUNK).for_each(|part| state.queue(part));
    Ok(CHUNK)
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
