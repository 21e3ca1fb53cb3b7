//! Decides when a stream's bytes leave, and sees to it that they do.
//!
//! Buffered bytes are sent in one place: at the end of a tick. If that leaves work undone, a
//! cleanup task waits for the endpoint and books another turn, so an unsettled stream is always
//! either scheduled or in the background. That task also times a close.

use std::cell::{RefCell, RefMut};
use std::io::{self, ErrorKind};
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::endpoint::Endpoint;
use super::socket::Socket;
use super::state::{Input, Output, State, remember, wake};
use crate::error::duplicate;
use crate::time::{Sleep, sleep};
use crate::{EndOfTick, EventLoop, Exception, exception};

/// How often a close is looked at, and so how long a peer that has all the output must be silent.
const CHECK_EVERY: Duration = Duration::from_millis(200);
/// How long the peer must be silent where there is no telling whether it has all the output.
const BLIND_LINGER: Duration = Duration::from_secs(2);

pub(super) struct Shared(RefCell<State>);

impl Shared {
    pub(super) fn new(endpoint: Endpoint) -> Rc<Self> {
        Rc::new(Self(RefCell::new(State::new(endpoint))))
    }

    #[inline]
    pub(super) fn state(&self) -> RefMut<'_, State> {
        self.0.borrow_mut()
    }

    /// Makes sure that new output gets its turn.
    #[inline]
    pub(super) fn send_soon(self: &Rc<Self>, state: &mut State) {
        if !state.scheduled && !state.in_background {
            self.schedule(state);
        }
    }

    /// Books a turn at the end of this tick.
    pub(super) fn schedule(self: &Rc<Self>, state: &mut State) {
        if state.scheduled {
            return;
        }
        match EventLoop::try_current() {
            Some(current) => {
                state.scheduled = true;
                current.at_end_of_tick(self.clone());
            }
            // Nothing can wait without a loop, and a socket that cannot wait cannot linger.
            None if state.closing && state.outbox.is_empty() => state.release(),
            None if state.outbox.is_empty() => {
                let _ = state.poll_advance(&mut Context::from_waker(Waker::noop()));
            }
            None => state.cut(io::Error::other("no event loop is running: use runtime::block_on")),
        }
    }

    /// Sends the end of the output after what has been written.
    pub(super) fn end_output(self: &Rc<Self>, state: &mut State) {
        if state.output == Output::Open {
            state.output = Output::Ending;
            self.send_soon(state);
        }
    }

    /// Starts the graceful close.
    pub(super) fn close(self: &Rc<Self>, state: &mut State) {
        if state.closing || state.is_closed() {
            return;
        }
        state.closing = true;
        if state.has_reader {
            state.fail_input(io::Error::new(ErrorKind::NotConnected, "the stream was closed"));
        }
        // With nothing to send and no input to come, there is nothing to wait for.
        if state.is_flushed() && state.input == Input::Ended && state.endpoint.socket().is_some() {
            state.output = Output::Ended;
            return state.release();
        }
        self.end_output(state);
        self.schedule(state);
        if let Some(extras) = &mut state.extras {
            wake(&mut extras.background);
        }
    }

    /// Hands a loss to the exception handler, once no writer is left to be told of it.
    pub(super) fn report_loss(&self) {
        let mut state = self.state();
        if !state.unreported || state.has_writer {
            return;
        }
        state.unreported = false;
        let error = state.write_error().map(duplicate);
        drop(state);
        if let Some(error) = error {
            exception::report(
                Exception::new("writing to a stream", &error).caused_by(Box::new(error)),
            );
        }
    }
}

// ANCHOR: end_of_tick
impl EndOfTick for Shared {
    fn run(self: Rc<Self>) {
        let mut state = self.state();
        state.scheduled = false;
        let background = state.extras.as_ref().and_then(|extras| extras.background.clone());
        let mut cx = Context::from_waker(background.as_ref().unwrap_or(Waker::noop()));
        let needs_background = match advance_or_cut(&mut state, &mut cx) {
            Poll::Ready(()) => {
                cx.waker().wake_by_ref();
                false
            }
            Poll::Pending => !mem::replace(&mut state.in_background, true),
        };
        drop(state);
        self.report_loss();
        if needs_background {
            EventLoop::current().spawn_cleanup(Background { shared: self, watch: None });
        }
    }
}
// ANCHOR_END: end_of_tick

/// A panic in a user's sink happens in no task of theirs, so it becomes the stream's failure. Those
/// who wait for the stream would otherwise wait for ever.
fn advance_or_cut(state: &mut State, cx: &mut Context<'_>) -> Poll<()> {
    catch_unwind(AssertUnwindSafe(|| state.poll_advance(cx))).unwrap_or_else(|panic| {
        let message = exception::panic_message(&*panic);
        state.cut(io::Error::other(format!("the sink panicked: {message}")));
        Poll::Ready(())
    })
}

/// The task that an unsettled stream has. Each time it is woken, it books the stream a turn.
struct Background {
    shared: Rc<Shared>,
    watch: Option<CloseWatch>,
}

impl Future for Background {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { shared, watch } = self.get_mut();
        let mut state = shared.state();
        if state.closing && !state.is_closed() {
            watch.get_or_insert_with(|| CloseWatch::new(&mut state)).poll(cx, &mut state);
        }
        if state.is_settled() {
            return Poll::Ready(());
        }
        remember(&mut state.extras().background, cx);
        shared.schedule(&mut state);
        Poll::Pending
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let mut state = self.shared.state();
        state.in_background = false;
        if let Some(extras) = &mut state.extras {
            extras.background = None;
        }
        state.extras.take_if(|extras| extras.is_unused());
        if !state.is_settled() {
            state.cut(io::Error::new(ErrorKind::TimedOut, "the event loop closed first"));
        }
        drop(state);
        self.shared.report_loss();
    }
}

/// Ends a close that the peer does not end.
///
/// It adds up the pauses between its looks and reads no clock, so time in which the loop did not
/// run is not held against the peer.
struct CloseWatch {
    timer: Sleep,
    limit: Duration,
    activity: u32,
    /// How long the peer has taken no output.
    stalled: Duration,
    /// How long the peer has taken no output and sent no input.
    silent: Duration,
}

impl CloseWatch {
    fn new(state: &mut State) -> Self {
        let (limit, activity) = (EventLoop::current().stall_limit(), state.activity());
        let timer = sleep(CHECK_EVERY.min(limit));
        Self { timer, limit, activity, stalled: Duration::ZERO, silent: Duration::ZERO }
    }

    fn poll(&mut self, cx: &mut Context<'_>, state: &mut State) {
        let pause = CHECK_EVERY.min(self.limit);
        // What the peer has done since the last turn must count, so a turn comes first.
        while Pin::new(&mut self.timer).poll(cx).is_ready()
            && advance_or_cut(state, cx).is_pending()
        {
            self.check(state, pause);
            self.timer = sleep(pause);
        }
    }

    fn check(&mut self, state: &mut State, pause: Duration) {
        let (limit, activity) = (self.limit, state.activity());
        let heard = mem::take(&mut state.extras().heard);
        let took = mem::replace(&mut self.activity, activity) != activity;
        self.stalled = if took { Duration::ZERO } else { self.stalled + pause };
        self.silent = if took || heard { Duration::ZERO } else { self.silent + pause };
        let (has_stalled, is_silent) = (self.stalled >= limit, self.silent >= BLIND_LINGER);
        if state.output != Output::Ended {
            if has_stalled {
                let cause = format!("the peer took nothing for {limit:?}");
                state.cut(io::Error::new(ErrorKind::TimedOut, cause));
            }
            return;
        }
        let is_delivered = state.endpoint.socket().and_then(Socket::is_delivered);
        let is_safe = is_delivered.map_or(is_silent, |is_delivered| is_delivered && !heard);
        // The kernel goes on sending what it holds after the descriptor is closed, but only until
        // more input comes.
        let is_sending = self.silent < self.stalled && !is_silent;
        if has_stalled && is_sending && is_delivered == Some(false) {
            let cause = format!("the peer took nothing for {limit:?}, and went on sending");
            state.lose_sent_output(io::Error::new(ErrorKind::TimedOut, cause));
        } else if is_safe || has_stalled {
            state.release();
        }
    }
}
