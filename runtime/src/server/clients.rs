//! The connections that a server has, and the tasks that handle them.
//!
//! The table owns the tasks, so dropping it cancels them. A client leaves it when its handler has
//! ended and its descriptor is closed. Each costs a few words here, and no timer.

use std::any::Any;
use std::cell::RefCell;
use std::convert::Infallible;
use std::future::{pending, poll_fn};
use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::{Rc, Weak};
use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;
use futures::task::AtomicWaker;
use slab::Slab;

use crate::stream::{Connection, StreamReader, StreamWriter};
use crate::time::sleep;
use crate::{EventLoop, Exception, Task, spawn};

/// A connection is idle after this many looks in a row have found no activity.
const LOOKS_PER_TIMEOUT: u32 = 16;

type Outcome = Result<io::Result<()>, Box<dyn Any + Send>>;

pub(super) struct Clients {
    table: RefCell<Slab<Client>>,
    /// The task that runs the server, woken when a client leaves.
    server: AtomicWaker,
}

struct Client {
    task: Task<()>,
    connection: Connection,
    activity: u32,
    quiet_looks: u32,
}

impl Clients {
    pub(super) fn new() -> Rc<Self> {
        Rc::new(Self { table: RefCell::default(), server: AtomicWaker::new() })
    }

    pub(super) fn count(&self) -> usize {
        self.table.borrow().len()
    }

    pub(super) async fn fewer_than(&self, limit: usize) {
        self.until(|count| count < limit).await;
    }

    /// Clients are admitted by the task that waits here, so only their leaving needs a wake.
    async fn until(&self, condition: impl Fn(usize) -> bool) {
        poll_fn(|cx| {
            if condition(self.count()) {
                return Poll::Ready(());
            }
            self.server.register(cx.waker());
            Poll::Pending
        })
        .await;
    }

    /// Runs `handler` on a new connection.
    pub(super) fn admit<F>(
        self: &Rc<Self>,
        (reader, writer): (StreamReader, StreamWriter),
        handler: impl FnOnce(StreamReader, StreamWriter) -> F,
    ) where
        F: Future<Output = io::Result<()>> + 'static,
    {
        let connection = reader.connection().clone();
        let seat = Seat { clients: Rc::downgrade(self), key: self.table.borrow().vacant_key() };
        // Unlike an async block, which would hold the handler twice, `then` adds only the seat.
        let task = match catch_unwind(AssertUnwindSafe(|| handler(reader, writer))) {
            Ok(handler) => {
                spawn(AssertUnwindSafe(handler).catch_unwind().then(|end| seat.leave(end)))
            }
            Err(panic) => spawn(async { seat.leave(Err(panic)).await }),
        };
        // The first look must not count as a quiet one: it comes after less than a full pause.
        let activity = connection.activity().wrapping_sub(1);
        self.table.borrow_mut().insert(Client { task, connection, activity, quiet_looks: 0 });
    }

    /// Closes every connection at once, and cancels its handler.
    pub(super) fn cut_off(&self) {
        for (_, client) in self.table.take() {
            client.connection.fail(io::Error::new(ErrorKind::TimedOut, "the server shut down"));
        }
    }

    /// Closes connections that are idle for `limit`, for ever. It sleeps while there are none.
    pub(super) async fn close_idle(&self, limit: Option<Duration>) -> Infallible {
        let Some(limit) = limit else { return pending().await };
        let pause = limit / LOOKS_PER_TIMEOUT + Duration::from_nanos(1);
        loop {
            self.until(|count| count > 0).await;
            sleep(pause).await;
            let (idle, abandoned) = self.look();
            for connection in idle {
                let cause = format!("the connection was idle for {limit:?}");
                connection.fail(io::Error::new(ErrorKind::TimedOut, cause));
            }
            drop(abandoned);
        }
    }

    /// Finds the connections that have just become idle, and removes the clients whose handlers
    /// have ignored that. Acting on either runs user code, so it is left to the caller.
    fn look(&self) -> (Vec<Connection>, Vec<Client>) {
        let mut table = self.table.borrow_mut();
        let (mut idle, mut abandoned) = (Vec::new(), Vec::new());
        for (key, client) in table.iter_mut() {
            let activity = client.connection.activity();
            let is_quiet = activity == client.activity || client.connection.is_closed();
            client.quiet_looks = if is_quiet { client.quiet_looks + 1 } else { 0 };
            client.activity = activity;
            if client.quiet_looks == LOOKS_PER_TIMEOUT {
                idle.push(client.connection.clone());
            } else if client.quiet_looks == 2 * LOOKS_PER_TIMEOUT {
                abandoned.push(key);
            }
        }
        if !abandoned.is_empty() {
            self.server.wake();
        }
        (idle, abandoned.into_iter().map(|key| table.remove(key)).collect())
    }
}

/// A task's way back to its entry, which exists for as long as the task does.
struct Seat {
    clients: Weak<Clients>,
    key: usize,
}

impl Seat {
    /// Reports how the handler ended, waits for the connection to close, and frees the entry.
    fn leave(self, outcome: Outcome) -> impl Future<Output = ()> {
        let connection = self
            .clients
            .upgrade()
            .map(|clients| clients.table.borrow()[self.key].connection.clone());
        if let Some(connection) = &connection {
            report(outcome, connection);
        }
        async move {
            // Boxed, or every idle handler would carry room for it.
            if let Some(connection) = connection.filter(|connection| !connection.is_closed()) {
                Box::pin(connection.closed()).await;
            }
            if let Some(clients) = self.clients.upgrade() {
                let client = clients.table.borrow_mut().remove(self.key);
                client.task.detach();
                clients.server.wake();
            }
        }
    }
}

fn report(outcome: Outcome, connection: &Connection) {
    let who = || match connection.peer_addr() {
        Ok(peer) => format!("the handler of {peer}"),
        Err(_) => "the handler of a connection".to_owned(),
    };
    let exception = match outcome {
        Ok(Ok(())) => return,
        Ok(Err(error)) if is_disconnect(&error) && connection.error().is_some() => return,
        Ok(Err(error)) => Exception::new(who() + " failed", &error).caused_by(Box::new(error)),
        Err(panic) => Exception::from_panic(who(), panic),
    };
    EventLoop::current().call_exception_handler(exception);
}

fn is_disconnect(error: &io::Error) -> bool {
    use ErrorKind::*;
    let kind = error.kind();
    matches!(kind, ConnectionReset | ConnectionAborted | BrokenPipe | TimedOut | HostUnreachable)
}
