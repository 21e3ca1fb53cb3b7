//! One turn of a stream's output: send, flush, end, discard input, close, in that order.
//!
//! A turn never waits and is bounded. If it leaves work undone, it has arranged a wake.

use std::io::{self, ErrorKind};
use std::task::{Context, Poll, ready};

use super::buffer::{CHUNK, MOST_AT_ONCE};
use super::endpoint::Endpoint;
use super::state::{Input, Output, State};
use crate::scratch;

impl State {
    // ANCHOR: advance
    /// Does all that can be done now: sends, ends the output, discards input, closes.
    pub(super) fn poll_advance(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Poll::Ready(Err(error)) = self.poll_send(cx) {
            // A peer that took everything and left before the end was sent has lost nothing.
            let peer_left =
                matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset);
            self.fail_output(error);
            self.unreported |= !peer_left;
        }
        if self.outbox.len() <= self.low_water as usize {
            self.paused = false;
            self.wake_writer();
        }
        // Closing a socket that has unread input resets it, which destroys the output in flight.
        // Discarding starts at once, as the peer may not read until it has finished sending.
        let input_is_over = self.closing && self.poll_discard(cx).is_ready();
        let is_useless = input_is_over || matches!(self.endpoint, Endpoint::Sink(_));
        if self.output == Output::Ended && is_useless {
            self.release();
        }
        if self.is_settled() { Poll::Ready(()) } else { Poll::Pending }
    }
    // ANCHOR_END: advance

    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut budget = MOST_AT_ONCE;
        while !self.is_flushed() {
            match ready!(self.poll_step(cx, &mut budget)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                step => step?,
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Makes the call that is next: a write, a flush, or the end.
    fn poll_step(&mut self, cx: &mut Context<'_>, budget: &mut usize) -> Poll<io::Result<()>> {
        let is_socket = self.endpoint.socket().is_some();
        let writer = self.endpoint.writer().expect("the output ends before the endpoint goes");
        let bytes = self.outbox.bytes();
        if !bytes.is_empty() {
            if *budget == 0 {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            let count = ready!(writer.poll_write(cx, &bytes[..bytes.len().min(*budget)]))?;
            if count == 0 {
                return Poll::Ready(Err(ErrorKind::WriteZero.into()));
            }
            *budget -= count;
            self.outbox.consume(count);
            self.count_sent(count);
            self.unflushed = !is_socket;
        } else if self.unflushed {
            ready!(writer.poll_flush(cx))?;
            self.unflushed = false;
        } else {
            // Closing a socket sends the end too, and is safe once the peer has sent its own.
            let close_will_do = is_socket && self.closing && self.input == Input::Ended;
            match if close_will_do { Ok(()) } else { ready!(writer.poll_close(cx)) } {
                // A peer that is gone needs no end.
                Err(error) if error.kind() == ErrorKind::NotConnected => {}
                ended => ended?,
            }
            self.output = Output::Ended;
        }
        Poll::Ready(Ok(()))
    }

    /// Reads and drops input. Ready once no more can come, or nothing is left for it to harm.
    fn poll_discard(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let has_nothing_to_protect =
            self.write_error().is_some() || self.endpoint.writer().is_none();
        if self.input == Input::Ended || has_nothing_to_protect {
            return Poll::Ready(());
        }
        for _ in 0..MOST_AT_ONCE / CHUNK {
            let Some(reader) = self.endpoint.reader() else { return Poll::Ready(()) };
            match ready!(scratch::lend(CHUNK, |area| reader.poll_read(cx, area))) {
                Ok(1..) => self.extras().heard = true,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => {
                    // A reader that is still there must go on getting its error, and not an end.
                    self.input = if self.has_reader { Input::Open } else { Input::Ended };
                    return Poll::Ready(());
                }
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}
