//! Accepting, for TCP and Unix listeners alike. Only a fault of the listener itself is returned,
//! so a plain `loop { listener.accept().await? }` neither spins nor dies of what clients do.

use std::cell::Cell;
use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use futures::{Stream, StreamExt, TryFutureExt, stream};

use crate::error::Context;
use crate::io::Async;
use crate::sys::net::{is_lost_connection, is_shortage};
use crate::{EventLoop, Exception, time};

/// A shortage is over, and the next one worth a report, after this long without a failure.
const SHORTAGE_ENDS_AFTER: Duration = Duration::from_secs(60);

/// Waits until `take` gives a connection.
pub(super) async fn accept<L: AsFd + 'static, C>(
    listener: &Async<L>,
    pace: &Pace,
    mut take: impl FnMut(&L) -> io::Result<C>,
) -> io::Result<C> {
    let mut take = |socket: &L| {
        let taken = take(socket);
        if pace.expects_no_more(&taken) {
            listener.mark_drained();
        }
        taken
    };
    let mut backoff = super::backoff();
    loop {
        match listener.read_with(&mut take).await {
            Err(error) if is_lost_connection(&error) => {}
            Err(error) if is_shortage(&error) => {
                // The client stays queued and the listener readable, so only time can help.
                Shortage::report(error);
                backoff.pause().await;
            }
            taken => return taken.context(|| "cannot accept a connection"),
        }
    }
}

/// The connections that `accept` gives, without their addresses, as a stream with no end.
pub(super) fn incoming<S, A, F: Future<Output = io::Result<(S, A)>>>(
    accept: impl FnMut() -> F,
) -> impl Stream<Item = io::Result<S>> + Unpin {
    Box::pin(stream::repeat_with(accept).then(|accepting| accepting.map_ok(|(stream, _)| stream)))
}

/// Guesses when the queue is empty. An `accept` that finds it so is dear, since Linux builds a
/// socket before it looks. While clients come singly, most of those calls are left to the selector;
/// in a burst, the queue is emptied in one go. Wrong guesses hold a burst up for `GUESSES` ticks.
#[derive(Default)]
pub(super) struct Pace {
    /// Connections taken, without a guess, since the queue was last found empty.
    run: Cell<u8>,
    guesses_left: Cell<u8>,
}

impl Pace {
    const GUESSES: u8 = 3;

    fn expects_no_more<T>(&self, taken: &io::Result<T>) -> bool {
        let guesses_left = self.guesses_left.get();
        match taken {
            Ok(_) if guesses_left > 0 => self.guesses_left.set(guesses_left - 1),
            Ok(_) => self.run.update(|run| run.saturating_add(1)),
            Err(_) if self.run.take() == 1 => self.guesses_left.set(Self::GUESSES),
            Err(_) => {}
        }
        taken.is_ok() && guesses_left > 0
    }
}

/// When a loop last ran out of descriptors. One serves all its listeners, and outlives a
/// successful `accept`: a server at its limit runs out again after each client that it takes.
#[derive(Default)]
struct Shortage {
    last_failure: Cell<Option<Instant>>,
}

impl Shortage {
    /// Tells the exception handler, unless it has been told of this shortage.
    fn report(error: io::Error) {
        let event_loop = EventLoop::current();
        let now = time::now();
        let previous = event_loop.local::<Self>().last_failure.replace(Some(now));
        if previous.is_none_or(|previous| now - previous >= SHORTAGE_ENDS_AFTER) {
            let doing = "accepting a connection (clients wait until it can be done)";
            event_loop.call_exception_handler(Exception::new(doing, error));
        }
    }
}
