//! hyper's executor and timer. Both are empty values that use whichever loop is running.

use std::pin::Pin;
use std::time::{Duration, Instant};

use futures::FutureExt;
use hyper::rt;

use crate::{spawn, time};

/// Runs hyper's background work, such as each HTTP/2 stream, as detached tasks of the running loop.
/// The futures need not be `Send`, so neither need a service or a body.
///
/// [`HyperStream`](super::HyperStream) has an example.
#[derive(Clone, Copy, Debug, Default)]
pub struct HyperExecutor;

impl<F: Future + 'static> rt::Executor<F> for HyperExecutor {
    fn execute(&self, future: F) {
        spawn(future.map(drop)).detach();
    }
}

/// Runs hyper's timeouts on the loop's clock, real or virtual.
///
/// Give it to every server: without a timer hyper waits for ever for a request's header.
/// [`HyperStream`](super::HyperStream) has an example.
#[derive(Clone, Copy, Debug, Default)]
pub struct HyperTimer;

impl rt::Timer for HyperTimer {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(time::sleep(duration))
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(time::sleep_until(deadline))
    }

    fn now(&self) -> Instant {
        time::now()
    }

    fn reset(&self, sleep: &mut Pin<Box<dyn rt::Sleep>>, deadline: Instant) {
        match sleep.as_mut().downcast_mut_pin::<time::Sleep>() {
            Some(ours) => ours.get_mut().reset(deadline),
            None => *sleep = self.sleep_until(deadline),
        }
    }
}

impl rt::Sleep for time::Sleep {}
