//! The loop itself: callbacks, tasks, timers, descriptors, threads and shutdown.

#[path = "../support/mod.rs"]
mod support;

mod callbacks;
mod descriptors;
mod fairness;
mod inspect;
mod memory;
mod shutdown;
mod tasks;
mod threads;
mod timers;
mod virtual_time;
mod watchers;

use std::cell::RefCell;
use std::os::unix::net::UnixStream;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::time::Duration;

const HOUR: Duration = Duration::from_secs(3600);

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// What happened, in order.
struct Log<T>(Rc<RefCell<Vec<T>>>);

impl<T: 'static> Log<T> {
    fn new() -> Self {
        Self(Rc::default())
    }

    fn push(&self, entry: T) {
        self.0.borrow_mut().push(entry);
    }

    /// A callback that adds `entry`.
    fn pusher(&self, entry: T) -> impl FnOnce() + use<T> {
        let log = self.clone();
        move || log.push(entry)
    }

    fn take(&self) -> Vec<T> {
        self.0.take()
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

struct OnDrop<F: FnOnce()>(Option<F>);

fn on_drop<F: FnOnce()>(code: F) -> OnDrop<F> {
    OnDrop(Some(code))
}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

/// A future that owns `value` and never ends.
async fn hold<T>(_value: T) {
    std::future::pending().await
}

/// The message with which `code` panics.
fn panic_of(code: impl FnOnce()) -> String {
    let payload = panic::catch_unwind(AssertUnwindSafe(code)).expect_err("it did not panic");
    let formatted = payload.downcast_ref::<String>().cloned();
    formatted.unwrap_or_else(|| payload.downcast_ref::<&str>().unwrap().to_string())
}

fn socket_pair() -> (UnixStream, UnixStream) {
    let (near, far) = UnixStream::pair().unwrap();
    near.set_nonblocking(true).unwrap();
    far.set_nonblocking(true).unwrap();
    (near, far)
}

/// Writes until the socket has no more room.
fn fill(mut socket: &UnixStream) {
    while std::io::Write::write(&mut socket, &[0; 1 << 16]).is_ok() {}
}

/// Reads until the socket has nothing more.
fn drain(mut socket: &UnixStream) {
    while std::io::Read::read(&mut socket, &mut [0; 1 << 16]).is_ok_and(|count| count > 0) {}
}
