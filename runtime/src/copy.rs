//! Copying from readers and files to writers: inside the kernel where it can be, plainly elsewhere.

mod pipes;
mod relay;
mod sendfile;
mod survivor;

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::{AsyncRead, AsyncWrite};

use self::relay::{Failure, Relay};
pub use self::sendfile::sendfile;
use self::survivor::Survivor;
use crate::EventLoop;
use crate::stream::socket::Socket;
use crate::time::timeout;

/// Copies from `reader` to `writer` until the input ends, flushes, and gives the number of bytes.
///
/// Between two [`TcpStream`](crate::net::TcpStream)s or [`UnixStream`](crate::net::UnixStream)s on
/// Linux, bulk data is spliced and never enters this process. Telling sockets from other types is
/// what needs `'static`; for a borrowed reader, use [`futures::io::copy`].
///
/// # Errors
/// The first error of either side.
///
/// # Cancel safety
/// Not cancel-safe: bytes that were read and not yet written are lost.
pub async fn copy<R, W>(reader: &mut R, writer: &mut W) -> io::Result<u64>
where
    R: AsyncRead + Unpin + 'static,
    W: AsyncWrite + Unpin + 'static,
{
    let mut relay = Relay::default();
    poll_fn(|cx| relay.poll_copy(cx, reader, writer)).await?;
    Ok(relay.written())
}

/// [Copies](copy) both ways until both inputs have ended, and says how many bytes went from `a` to
/// `b` and from `b` to `a`. When one side ends its output the other is told so, and the opposite
/// direction goes on. An idle relay holds no buffer and no pipe of its own.
///
/// # Errors
/// The first error of either side. What the failed side had sent is still passed on, for as long as
/// the loop's [`stall_limit`](EventLoop::stall_limit) allows. Dropping a TCP socket then resets it,
/// so that its peer does not take the failure for an end.
///
/// # Cancel safety
/// Not cancel-safe: bytes that were read and not yet written are lost. Dropping a TCP socket that
/// was not yet given the end then resets it, so that a cut transfer does not look whole.
pub async fn copy_bidirectional<A, B>(a: &mut A, b: &mut B) -> io::Result<(u64, u64)>
where
    A: AsyncRead + AsyncWrite + Unpin + 'static,
    B: AsyncRead + AsyncWrite + Unpin + 'static,
{
    let mut pair = Pair { a, b, forth: Direction::default(), back: Direction::default() };
    let outcome = poll_fn(|cx| {
        let Pair { a, b, forth, back } = &mut pair;
        let went = forth.poll(cx, *a, *b).map_err(|failure| (failure, Side::A))?;
        let came = back.poll(cx, *b, *a).map_err(|failure| (failure, Side::B))?;
        if went.is_ready() && came.is_ready() { Poll::Ready(Ok(())) } else { Poll::Pending }
    });
    let Err((failure, source)) = outcome.await else {
        return Ok((pair.forth.relay.written(), pair.back.relay.written()));
    };
    // Winding up is boxed, so that a healthy relay does not carry its timers.
    Err(match source {
        Side::A => Box::pin(wind_up(failure, pair.a, pair.b, &mut pair.back)).await,
        Side::B => Box::pin(wind_up(failure, pair.b, pair.a, &mut pair.forth)).await,
    })
}

/// Both directions of a relay. However it stops, a peer sees an end only if the other one sent it.
struct Pair<'a, A: 'static, B: 'static> {
    a: &'a mut A,
    b: &'a mut B,
    forth: Direction,
    back: Direction,
}

impl<A: 'static, B: 'static> Drop for Pair<'_, A, B> {
    fn drop(&mut self) {
        for (direction, to) in [(&self.forth, Socket::of(self.b)), (&self.back, Socket::of(self.a))]
        {
            if let Some(socket) = to.filter(|_| !direction.is_done) {
                socket.reset_on_close();
            }
        }
    }
}

/// The side that a direction reads from.
enum Side {
    A,
    B,
}

/// A relay that passes the end of its input on.
#[derive(Default)]
struct Direction {
    relay: Relay,
    is_done: bool,
}

impl Direction {
    fn poll<R, W>(
        &mut self,
        cx: &mut Context<'_>,
        from: &mut R,
        to: &mut W,
    ) -> Poll<Result<(), Failure>>
    where
        R: AsyncRead + Unpin + 'static,
        W: AsyncWrite + Unpin + 'static,
    {
        if !self.is_done {
            ready!(self.relay.poll_copy(cx, from, to))?;
            match ready!(Pin::new(to).poll_close(cx)) {
                // If the peer is gone, the opposite direction finds out how it went.
                Err(error) if error.kind() != ErrorKind::NotConnected => {
                    return Poll::Ready(Err(Failure::Write(error)));
                }
                _ => self.is_done = true,
            }
        }
        Poll::Ready(Ok(()))
    }
}

/// After the direction from `source` to `sink` has failed, shows the side that lives what it would
/// have seen with no relay: all that the other sent, and then a reset.
async fn wind_up<S, T>(
    failure: Failure,
    source: &mut S,
    sink: &mut T,
    opposite: &mut Direction,
) -> io::Error
where
    S: AsyncRead + AsyncWrite + Unpin + 'static,
    T: AsyncRead + AsyncWrite + Unpin + 'static,
{
    let limit = EventLoop::current().stall_limit();
    let Failure::Write(error) = failure else {
        Survivor::new(sink).reset_after_delivery(limit).await;
        return failure.into();
    };
    // With any other error the send took the report of a reset, and a read of zero is no true end.
    let end_is_true = error.kind() == ErrorKind::BrokenPipe;
    let mut survivor = Survivor::new(source);
    loop {
        let written = opposite.relay.written();
        let passing = survivor.discarding(|cx, source| match end_is_true {
            true => opposite.poll(cx, sink, source),
            false => opposite.relay.poll_copy(cx, sink, source),
        });
        if timeout(limit, passing).await.is_ok() || opposite.relay.written() == written {
            break;
        }
    }
    survivor.reset_after_delivery(limit).await;
    error
}
