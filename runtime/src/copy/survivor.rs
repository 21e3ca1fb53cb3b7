//! The side of a relay that lives on after the other has failed.
//!
//! Its input has nowhere to go, yet is read all the while: a peer that is blocked writing may never
//! read what is still owed to it.

use std::future::poll_fn;
use std::io::ErrorKind;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use futures::{AsyncRead, AsyncWrite, FutureExt};

use crate::budget::budgeted;
use crate::scratch;
use crate::stream::buffer::CHUNK;
use crate::stream::socket::Socket;
use crate::time::{Backoff, now, timeout};

/// The kernel has no event for an emptied queue, so it is asked after ever longer pauses.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
/// The time that the peer gets where the queue cannot be seen.
const BLIND_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Survivor<'a, T> {
    io: &'a mut T,
    input_is_over: bool,
}

impl<'a, T: AsyncRead + AsyncWrite + Unpin + 'static> Survivor<'a, T> {
    pub(super) fn new(io: &'a mut T) -> Self {
        Self { io, input_is_over: false }
    }

    /// Polls `work` to its end, and discards input whenever that waits.
    pub(super) async fn discarding<R>(
        &mut self,
        mut work: impl FnMut(&mut Context<'_>, &mut T) -> Poll<R>,
    ) -> R {
        poll_fn(|cx| {
            let step = work(cx, self.io);
            while step.is_pending() && !self.input_is_over {
                match budgeted(cx, |cx| {
                    scratch::lend(CHUNK, |area| Pin::new(&mut *self.io).poll_read(cx, area))
                }) {
                    Poll::Pending => break,
                    Poll::Ready(Ok(count)) => self.input_is_over = count == 0,
                    Poll::Ready(Err(error)) => {
                        self.input_is_over = error.kind() != ErrorKind::Interrupted
                    }
                }
            }
            step
        })
        .await
    }

    /// Flushes, and waits until a TCP peer has what was sent, is gone, or has taken nothing for
    /// `limit`. Then makes closing reset the connection.
    pub(super) async fn reset_after_delivery(mut self, limit: Duration) {
        // The caller has the first failure to report, and a second one adds nothing.
        let _ = timeout(limit, self.discarding(|cx, io| Pin::new(io).poll_flush(cx))).await;
        let (mut queued, mut since) = (None, now());
        let mut backoff = Backoff::new(FIRST_PAUSE, LONGEST_PAUSE);
        while let Some(socket @ Socket::Tcp(tcp)) = Socket::of(self.io) {
            if std::mem::replace(&mut queued, socket.queued()) != queued {
                since = now();
            }
            let limit = if queued.is_some() { limit } else { limit.min(BLIND_WAIT) };
            if queued == Some(0) || now() - since >= limit || tcp.peer_addr().is_err() {
                return socket.reset_on_close();
            }
            let mut pause = pin!(backoff.pause());
            self.discarding(|cx, _| pause.poll_unpin(cx)).await;
        }
    }
}
