//! [`Async`], which makes any descriptor awaitable. An operation is tried first, and waits for an
//! event only if it would block.

mod bytes;
mod to_end;

use std::cell::Cell;
use std::future::poll_fn;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::rc::{Rc, Weak};
use std::task::{Context, Poll};
use std::{fmt, io, ptr};

use crate::budget::budgeted;
use crate::current::NO_LOOP;
use crate::error::Context as _;
use crate::reactor::{Direction, Reactor, WaiterId};
use crate::sys::{self, io::Calls};

/// The waiter of a caller that has the direction to itself.
const SOLE: WaiterId = 0;

/// A descriptor that can be awaited: a socket, a pipe, a terminal, an `eventfd` and so on.
///
/// It registers with the running loop when it first has to wait, and unregisters when dropped, so
/// it can be made before a loop and outlive one. `Async<T>` and `&Async<T>` implement `AsyncRead`
/// and `AsyncWrite` on the descriptor itself, past any buffer that `T` has. A write to a socket
/// never raises `SIGPIPE`. Regular files work too, as they never have to wait.
///
/// ```
/// use std::os::unix::net::UnixDatagram;
/// use runtime::io::Async;
///
/// # fn main() -> std::io::Result<()> { runtime::block_on(async {
/// let (near, far) = UnixDatagram::pair()?;
/// let near = Async::new(near)?;
/// far.send(b"ping")?;
///
/// let mut buffer = [0; 16];
/// let count = near.read_with(|socket| socket.recv(&mut buffer)).await?;
/// assert_eq!(&buffer[..count], b"ping");
/// # Ok(()) }) }
/// ```
pub struct Async<T: AsFd + 'static> {
    source: Rc<Source<T>>,
}

/// Shared with the selector, so that the descriptor cannot close while it is registered.
struct Source<T> {
    io: T,
    fd: RawFd,
    calls: Cell<Calls>,
    /// The reactor that it last waited in.
    home: Cell<Weak<Reactor>>,
}

impl<T> Source<T> {
    #[inline]
    fn with_home<R>(&self, look: impl FnOnce(&Weak<Reactor>) -> R) -> R {
        let home = self.home.take();
        let seen = look(&home);
        self.home.set(home);
        seen
    }
}

impl<T: AsFd> AsFd for Source<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.io.as_fd()
    }
}

impl<T: AsFd + 'static> Async<T> {
    /// Makes the descriptor non-blocking, and wraps it.
    ///
    /// The flag is shared with every duplicate of the descriptor, in other processes too. For the
    /// standard streams, use [`stdin`](crate::io::stdin) and its kin, which leave it alone.
    pub fn new(io: T) -> io::Result<Self> {
        let fd = io.as_fd();
        sys::io::set_nonblocking(fd)
            .context(|| format!("cannot make descriptor {} non-blocking", fd.as_raw_fd()))?;
        Ok(Self::new_nonblocking(io))
    }

    /// Wraps a descriptor that is non-blocking already. One that is not would block the loop.
    pub fn new_nonblocking(io: T) -> Self {
        let (fd, calls) = (io.as_fd().as_raw_fd(), Cell::new(Calls::Socket));
        Self { source: Rc::new(Source { io, fd, calls, home: Cell::default() }) }
    }

    /// The wrapped value.
    #[inline]
    pub fn get_ref(&self) -> &T {
        &self.source.io
    }

    /// Unregisters the descriptor and hands it back, still non-blocking.
    pub fn into_inner(self) -> T {
        let source = self.source.clone();
        drop(self);
        Rc::into_inner(source).expect("the selector has given up its share").io
    }

    /// Calls `operation` until it gives anything but `WouldBlock` or `Interrupted`, and waits in
    /// between for the descriptor to be readable. Any number of tasks may do so at once.
    ///
    /// Cancel-safe: it can be dropped only while it waits.
    pub fn read_with<R>(
        &self,
        operation: impl FnMut(&T) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>> {
        self.operate(Direction::Read, operation)
    }

    /// Like [`read_with`](Self::read_with), but waits for the descriptor to be writable.
    pub fn write_with<R>(
        &self,
        operation: impl FnMut(&T) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>> {
        self.operate(Direction::Write, operation)
    }

    /// Waits until a read would not block: there is data, an end or an error. Cancel-safe.
    pub fn readable(&self) -> impl Future<Output = io::Result<()>> {
        self.read_with(|io| probe(io, Direction::Read))
    }

    /// Waits until a write would not block: there is room or an error. Cancel-safe.
    pub fn writable(&self) -> impl Future<Output = io::Result<()>> {
        self.write_with(|io| probe(io, Direction::Write))
    }

    /// One step of [`read_with`](Self::read_with). Of the callers of the `poll_` methods that
    /// read, only the latest is woken.
    #[inline]
    pub fn poll_read_with<R>(
        &self,
        cx: &mut Context<'_>,
        operation: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.poll_operate(cx, Direction::Read, SOLE, operation)
    }

    /// One step of [`write_with`](Self::write_with). Only its latest caller is woken.
    #[inline]
    pub fn poll_write_with<R>(
        &self,
        cx: &mut Context<'_>,
        operation: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.poll_operate(cx, Direction::Write, SOLE, operation)
    }

    /// Says that there is probably nothing more to read, so that the next read waits for an event
    /// without trying first. A wrong guess costs one turn of the loop. The methods that read
    /// bytes do this by themselves after a short or failed read.
    #[inline]
    pub fn mark_drained(&self) {
        if let Some(reactor) = Reactor::current() {
            reactor.mark_drained(self.source.fd);
        }
    }

    async fn operate<R>(
        &self,
        direction: Direction,
        mut operation: impl FnMut(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        let mut waiter = Waiter { io: self, direction, has_waited: false };
        poll_fn(|cx| {
            let step = self.poll_operate(cx, direction, waiter.id(), &mut operation);
            waiter.has_waited |= step.is_pending();
            step
        })
        .await
    }

    // ANCHOR: operate
    #[inline]
    fn poll_operate<R>(
        &self,
        cx: &mut Context<'_>,
        direction: Direction,
        id: WaiterId,
        mut operation: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        budgeted(cx, |cx| {
            if direction == Direction::Read && self.wait_if_drained(cx, id) {
                return Poll::Pending;
            }
            match sys::retry(|| operation(self.get_ref())) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.wait(cx, direction, id)?;
                    Poll::Pending
                }
                result => Poll::Ready(result),
            }
        })
    }
    // ANCHOR_END: operate

    #[inline]
    fn lives_in(&self, reactor: &Reactor) -> bool {
        ptr::eq(self.source.with_home(Weak::as_ptr), reactor)
    }

    #[inline]
    fn wait_if_drained(&self, cx: &Context<'_>, id: WaiterId) -> bool {
        Reactor::current().is_some_and(|reactor| {
            self.lives_in(&reactor) && reactor.wait_if_drained(self.source.fd, id, cx.waker())
        })
    }

    #[inline(never)]
    fn wait(&self, cx: &Context<'_>, direction: Direction, id: WaiterId) -> io::Result<()> {
        let reactor = Reactor::current().ok_or_else(|| io::Error::other(NO_LOOP))?;
        if !self.lives_in(&reactor) {
            self.move_to(Rc::downgrade(&reactor));
        }
        let source = (self.source.fd, || self.source.clone() as _);
        Ok(reactor.wait(source, direction, id, cx.waker().clone())?)
    }

    /// Leaves the reactor that it last waited in.
    #[inline(never)]
    fn move_to(&self, home: Weak<Reactor>) {
        if let Some(reactor) = self.source.home.replace(home).upgrade() {
            reactor.give_up_share(self.source.fd, &(self.source.clone() as _));
        }
    }
}

fn probe(io: &impl AsFd, direction: Direction) -> io::Result<()> {
    let ready = sys::io::is_ready(io.as_fd(), direction == Direction::Read)?;
    if ready { Ok(()) } else { Err(io::ErrorKind::WouldBlock.into()) }
}

/// A future's place on a side, given up when the future is dropped.
struct Waiter<'a, T: AsFd + 'static> {
    io: &'a Async<T>,
    direction: Direction,
    has_waited: bool,
}

impl<T: AsFd> Waiter<'_, T> {
    /// It lives in a pinned future, so its address is a name that no other waiter has.
    fn id(&self) -> WaiterId {
        ptr::from_ref(self).addr()
    }
}

impl<T: AsFd> Drop for Waiter<'_, T> {
    fn drop(&mut self) {
        let source = &self.io.source;
        let home = if self.has_waited { source.with_home(Weak::upgrade) } else { None };
        if let Some(reactor) = home {
            reactor.stop_waiting(source.fd, self.direction, self.id());
        }
    }
}

impl<T: AsFd> Drop for Async<T> {
    fn drop(&mut self) {
        self.move_to(Weak::new());
    }
}

impl<T: AsFd> AsFd for Async<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.source.as_fd()
    }
}

impl<T: AsFd> AsRawFd for Async<T> {
    fn as_raw_fd(&self) -> RawFd {
        self.source.fd
    }
}

impl<T: AsFd + fmt::Debug> fmt::Debug for Async<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Async").field(self.get_ref()).finish()
    }
}
