//! `add_reader` and `add_writer`: callbacks that run whenever a descriptor is ready.

use std::future::poll_fn;
use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::panic::{self, AssertUnwindSafe, Location};
use std::rc::Rc;
use std::task::Poll;

use selectors::{Error, Events};

use super::{EventLoop, Handle, LoopClosed};
use crate::reactor::Direction;
use crate::scheduler::JobCell;

impl EventLoop {
    /// Calls `callback` in every tick that finds `source` readable, until it is removed or panics.
    /// A second callback for the same descriptor replaces the first.
    ///
    /// The loop keeps a share of `source`, so the descriptor cannot close while it is watched. It
    /// should be non-blocking. A regular file counts as always ready.
    ///
    /// ```
    /// use std::io::{Read, Write};
    /// use std::{os::unix::net::UnixStream, rc::Rc};
    /// use runtime::EventLoop;
    ///
    /// let (near, mut far) = UnixStream::pair()?;
    /// near.set_nonblocking(true)?;
    /// let (event_loop, near) = (EventLoop::new()?, Rc::new(near));
    /// event_loop.add_reader(&near.clone(), move || {
    ///     assert_eq!((&*near).read(&mut [0; 16]).unwrap(), 4);
    ///     EventLoop::current().remove_reader(&near);
    ///     EventLoop::current().stop();
    /// })?;
    /// far.write_all(b"ping")?;
    /// event_loop.run_forever();
    /// # std::io::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If the selector refuses the descriptor, or the loop is closed.
    #[track_caller]
    pub fn add_reader(
        &self,
        source: &Rc<impl AsFd + 'static>,
        callback: impl FnMut() + 'static,
    ) -> io::Result<()> {
        self.watch(source.clone(), Direction::Read, Box::new(callback))
    }

    /// Like [`add_reader`](Self::add_reader), for when `source` is writable. A socket nearly always
    /// is, so keep a writer only while bytes are waiting.
    #[track_caller]
    pub fn add_writer(
        &self,
        source: &Rc<impl AsFd + 'static>,
        callback: impl FnMut() + 'static,
    ) -> io::Result<()> {
        self.watch(source.clone(), Direction::Write, Box::new(callback))
    }

    /// Drops the reader of `source`, which is not called again even if its event has come.
    /// Returns whether there was one.
    pub fn remove_reader(&self, source: &impl AsFd) -> bool {
        self.unwatch(source.as_fd().as_raw_fd(), Direction::Read)
    }

    /// Like [`remove_reader`](Self::remove_reader), for the writer.
    pub fn remove_writer(&self, source: &impl AsFd) -> bool {
        self.unwatch(source.as_fd().as_raw_fd(), Direction::Write)
    }

    /// The mask of `source`'s key in the selector. `None` if it is not registered.
    pub fn interest(&self, source: &impl AsFd) -> Option<Events> {
        self.core.reactor.interest(source.as_fd().as_raw_fd())
    }

    #[track_caller]
    fn watch(
        &self,
        source: Rc<dyn AsFd>,
        direction: Direction,
        mut callback: Box<dyn FnMut()>,
    ) -> io::Result<()> {
        if self.is_closed() {
            return Err(LoopClosed.into());
        }
        let (core, fd) = (&self.core, source.as_fd().as_raw_fd());
        let (event_loop, share) = (self.clone(), source.clone());
        let job = poll_fn(move |cx| {
            let _keeps_a_file_open = &share;
            let fired = event_loop.core.reactor.take_fired(fd, direction);
            if fired.is_none() {
                cx.waker().wake_by_ref(); // The selector refused a file that is always ready.
            }
            if fired != Some(false) {
                event_loop.call_watcher(fd, direction, &mut callback);
            }
            Poll::Pending
        });
        let cell = JobCell::start_asleep(&core.scheduler, Location::caller(), |_| job);
        let (waker, handle) = (cell.alarm(), Handle::new(cell));
        let displaced = core.watchers.borrow_mut().insert((fd, direction), handle);
        let watched = core.reactor.watch(source, direction, waker.clone());
        displaced.into_iter().for_each(|handle| handle.cancel());
        match watched {
            Ok(()) => {}
            Err(Error::NotPollable { .. }) => waker.wake(),
            Err(error) => {
                self.unwatch(fd, direction);
                return Err(error.into());
            }
        }
        Ok(())
    }

    /// A callback that panics is removed, or it would panic again in every tick.
    fn call_watcher(&self, fd: RawFd, direction: Direction, callback: &mut dyn FnMut()) {
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(callback)) {
            let installed = self.core.watchers.borrow().get(&(fd, direction)).cloned();
            if installed.is_some_and(|handle| handle.is_running()) {
                self.unwatch(fd, direction);
            }
            panic::resume_unwind(payload);
        }
    }

    fn unwatch(&self, fd: RawFd, direction: Direction) -> bool {
        let Some(handle) = self.core.watchers.borrow_mut().remove(&(fd, direction)) else {
            return false;
        };
        self.core.reactor.unwatch(fd, direction);
        handle.cancel();
        true
    }

    pub(super) fn unwatch_all(&self) {
        let places: Vec<_> = self.core.watchers.borrow().keys().copied().collect();
        places.into_iter().for_each(|(fd, direction)| _ = self.unwatch(fd, direction));
    }
}
