//! `ctrl_c`. All its calls on a loop share one listener, which outlives a cancelled call and goes
//! with the first Ctrl-C that is returned.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::rc::Rc;
use std::task::{Context, Poll};

use super::hub::{Interrupt, Waiter};
use super::number::Signal;
use crate::EventLoop;

/// Waits for Ctrl-C, that is, for SIGINT.
///
/// The loop listens from the first call until a call has returned a Ctrl-C or the loop ends. So
/// this is cancel-safe, and fit for a `select!` in a loop: a Ctrl-C that comes between two calls
/// goes to the second. One Ctrl-C ends all the calls that are waiting. After it SIGINT has its
/// earlier action again, so a second Ctrl-C ends a program that is slow to stop.
///
/// # Errors
///
/// The system's error if there is no descriptor left for the loop's self-pipe.
///
/// ```
/// runtime::block_on(async {
///     let interrupted = runtime::signal::ctrl_c();
///     println!("press Ctrl-C to stop");
/// #   std::process::Command::new("sh").args(["-c", "kill -INT $PPID"]).status()?;
///     interrupted.await
/// })?;
/// # std::io::Result::Ok(())
/// ```
pub fn ctrl_c() -> impl Future<Output = io::Result<()>> {
    // In `block_on(ctrl_c())` there is no loop until the first poll.
    let started = EventLoop::try_current().map(|event_loop| Call::new(&event_loop));
    async {
        let mut call = started.unwrap_or_else(|| Call::new(&EventLoop::current()))?;
        poll_fn(|cx| call.poll(cx)).await;
        Ok(())
    }
}

struct Call {
    interrupt: Interrupt,
    waiter: Waiter,
}

impl Call {
    fn new(event_loop: &EventLoop) -> io::Result<Call> {
        let waiter = Waiter::new(event_loop)?;
        let interrupt = match waiter.interrupt().take() {
            Some(interrupt) if interrupt.borrow().is_some() => interrupt,
            _ => Rc::new(RefCell::new(Some(Signal::INT.listen()?))),
        };
        waiter.interrupt().replace(Some(interrupt.clone()));
        Ok(Call { interrupt, waiter })
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.waiter.wait(cx.waker());
        let mut listener = self.interrupt.borrow_mut();
        listener.take_if(|listener| listener.take());
        if listener.is_none() { Poll::Ready(()) } else { Poll::Pending }
    }
}
