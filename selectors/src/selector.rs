//! The bookkeeping that all back ends share. The table and the kernel always agree: the back end is
//! asked first, and the table changes only if it said yes.

use std::collections::BTreeMap;
use std::fmt;
use std::io::ErrorKind;
use std::time::{Duration, Instant};

use crate::backend::Backend;
use crate::error::{Error, RegisterError};
use crate::events::Events;
use crate::ready::Ready;
use crate::sys::{self, AsFd, Entries, Poller, RawFd};
use crate::table::{Entry, SelectorKey, Table};

/// CPython's name for the best selector of the platform, which is what [`Selector::new`] makes.
pub type DefaultSelector<F, T = ()> = Selector<F, T>;

/// Watches file objects of type `F`, each with data of type `T`.
///
/// The selector holds each file object (owned, shared through an `Rc`, or borrowed) and lends it
/// only as `&F`, so safe code cannot close a descriptor that is registered. To watch several types,
/// use an enum or `Box<dyn AsFd>`.
///
/// ```
/// use selectors::{EVENT_READ, EVENT_WRITE, Selector};
///
/// let socket = std::net::UdpSocket::bind("127.0.0.1:0")?;
/// let mut selector = Selector::new()?;
/// let fd = selector.register(&socket, EVENT_READ, ())?;
/// selector.add_events(fd, EVENT_WRITE)?;
/// assert_eq!(selector.unregister(fd)?.events, EVENT_READ | EVENT_WRITE);
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// Closing the socket too soon does not compile:
///
/// ```compile_fail,E0505
/// # use selectors::{EVENT_READ, Selector};
/// # let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
/// # let mut selector = Selector::new().unwrap();
/// let fd = selector.register(&socket, EVENT_READ, ()).unwrap();
/// drop(socket);
/// selector.unregister(fd).unwrap();
/// ```
// ANCHOR: selector
pub struct Selector<F, T = ()> {
    backend: Backend,
    // Declared before `table`, so that the kernel forgets the descriptors before they are closed.
    poller: Box<dyn Poller>,
    table: Table<F, T>,
    /// How many times `select` has been called.
    round: u64,
}
// ANCHOR_END: selector

impl<F: AsFd, T> Selector<F, T> {
    /// Makes a selector on the best back end that works here: kqueue, epoll or /dev/poll, then
    /// poll, then select.
    ///
    /// # Errors
    /// [`Error::Unavailable`] if the process is out of descriptors or memory.
    pub fn new() -> Result<Self, Error> {
        let (backend, poller) = Backend::open_best()?;
        Ok(Selector { backend, poller, table: Table::new(), round: 0 })
    }

    /// Makes a selector on the given back end.
    ///
    /// # Errors
    /// [`Error::Unavailable`] if it does not work here.
    pub fn with_backend(backend: Backend) -> Result<Self, Error> {
        Ok(Selector { backend, poller: backend.open()?, table: Table::new(), round: 0 })
    }

    /// Starts watching `fileobj` for `events`, and returns the descriptor that names its key.
    ///
    /// # Errors
    /// [`Error::EmptyMask`], [`Error::AlreadyRegistered`], [`Error::NotPollable`],
    /// [`Error::OutOfRange`] or [`Error::Watch`], together with `fileobj` and `data`.
    pub fn register(
        &mut self,
        fileobj: F,
        events: Events,
        data: T,
    ) -> Result<RawFd, RegisterError<F, T>> {
        let fd = sys::raw_fd(&fileobj);
        let added = if events.is_empty() {
            Err(Error::EmptyMask { fd })
        } else if self.table.get(fd).is_some() {
            Err(Error::AlreadyRegistered { fd })
        } else {
            self.poller.add(fd, events).map_err(|refusal| Error::refused(fd, refusal))
        };
        if let Err(error) = added {
            return Err(RegisterError { error, fileobj, data });
        }
        self.table
            .insert(Entry { key: SelectorKey { fileobj, fd, events, data }, since: self.round });
        Ok(fd)
    }
}

impl<F, T> Selector<F, T> {
    /// Stops watching `fd` and hands back its key. Dropping the key drops the file object.
    ///
    /// # Errors
    /// Only [`Error::NotRegistered`].
    pub fn unregister(&mut self, fd: RawFd) -> Result<SelectorKey<F, T>, Error> {
        let Some(Entry { key, .. }) = self.table.remove(fd) else {
            return Err(Error::NotRegistered { fd });
        };
        self.poller.delete(fd, key.events);
        Ok(key)
    }

    /// Sets the interest of `fd`. Setting the same mask again makes no system call. To change the
    /// data, use [`data_mut`](Self::data_mut).
    ///
    /// # Errors
    /// [`Error::NotRegistered`], [`Error::EmptyMask`] or [`Error::Watch`]. The old interest stays.
    pub fn modify(&mut self, fd: RawFd, events: Events) -> Result<(), Error> {
        let Some(Entry { key, .. }) = self.table.get_mut(fd) else {
            return Err(Error::NotRegistered { fd });
        };
        if events.is_empty() {
            return Err(Error::EmptyMask { fd });
        }
        if events != key.events {
            self.poller
                .change(fd, key.events, events)
                .map_err(|source| Error::Watch { fd, source })?;
            key.events = events;
        }
        Ok(())
    }

    /// Adds `events` to the interest of `fd`, like Java's `interestOpsOr`.
    ///
    /// # Errors
    /// As for [`modify`](Self::modify).
    pub fn add_events(&mut self, fd: RawFd, events: Events) -> Result<(), Error> {
        self.modify(fd, self.interest(fd) | events)
    }

    /// Takes `events` out of the interest of `fd`, like Java's `interestOpsAnd(~events)`.
    ///
    /// # Errors
    /// As for [`modify`](Self::modify): the last direction goes only with
    /// [`unregister`](Self::unregister).
    pub fn remove_events(&mut self, fd: RawFd, events: Events) -> Result<(), Error> {
        self.modify(fd, self.interest(fd) - events)
    }

    fn interest(&self, fd: RawFd) -> Events {
        self.get_key(fd).map_or(Events::NONE, |key| key.events)
    }

    /// Waits until a key is ready or `timeout` has passed, and replaces the contents of `ready`
    /// with what is ready.
    ///
    /// `None` waits for ever, even with no keys, and zero does not wait. An empty list never comes
    /// early: timeouts round up, may be of any length, and go on after a signal. To end a wait, use
    /// a [`Wakeup`](crate::Wakeup).
    ///
    /// # Errors
    /// [`Error::Wait`], with `ready` empty.
    #[inline(always)]
    pub fn select(&mut self, ready: &mut Ready, timeout: Option<Duration>) -> Result<(), Error> {
        self.round += 1;
        let list = ready.begin(self.round, self.table.len());
        match timeout {
            None => {
                while list.is_empty() {
                    wait(&mut *self.poller, list, None)?;
                }
            }
            Some(Duration::ZERO) => while !wait(&mut *self.poller, list, timeout)? {},
            Some(timeout) => wait_out(&mut *self.poller, list, timeout)?,
        }
        Ok(())
    }

    /// Lets [`select`](Self::select) stop at `most` entries, at least one, which bounds the work and
    /// the memory of a round. Keys that are left out come first in the next.
    ///
    /// Only epoll does so. The other back ends go on listing all that is ready.
    pub fn limit_batch(&mut self, most: usize) {
        self.poller.limit_batch(most.max(1));
    }

    /// The key of `fd`, if it is registered.
    #[inline]
    pub fn get_key(&self, fd: RawFd) -> Option<&SelectorKey<F, T>> {
        self.table.get(fd).map(|entry| &entry.key)
    }

    /// The data of `fd`, to change in place, with no system call.
    #[inline]
    pub fn data_mut(&mut self, fd: RawFd) -> Option<&mut T> {
        self.get_mut(fd).map(|(_, data)| data)
    }

    /// The file object of `fd` together with its data: what it takes to read into a buffer that is
    /// kept in the data.
    #[inline]
    pub fn get_mut(&mut self, fd: RawFd) -> Option<(&F, &mut T)> {
        self.table.get_mut(fd).map(|Entry { key, .. }| (&key.fileobj, &mut key.data))
    }

    /// Every key, lowest descriptor first.
    pub fn get_map(&self) -> impl Iterator<Item = &SelectorKey<F, T>> {
        self.table.keys()
    }

    /// How many keys there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// Whether there are no keys.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The back end in use.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// The selector's own descriptor, which epoll, kqueue and /dev/poll have. That of epoll or
    /// kqueue is readable while a key is ready, so another selector can watch it.
    #[cfg(unix)]
    pub fn fileno(&self) -> Option<std::os::fd::BorrowedFd<'_>> {
        self.poller.fileno()
    }

    /// Closes the selector and drops every key, as dropping it does.
    pub fn close(self) {}
}

/// Waits once, and says whether the wait ran its course, with no signal to cut it short.
#[inline]
fn wait(
    poller: &mut dyn Poller,
    list: &mut Entries,
    time: Option<Duration>,
) -> Result<bool, Error> {
    match poller.wait(list, time) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::Interrupted => Ok(false),
        Err(source) => Err(Error::Wait { source }),
    }
}

/// Waits until something is ready, or nothing was by the end of `timeout`.
fn wait_out(poller: &mut dyn Poller, list: &mut Entries, timeout: Duration) -> Result<(), Error> {
    let (start, mut left) = (Instant::now(), timeout);
    loop {
        let ran_its_course = wait(poller, list, Some(sys::aim(left)))?;
        if !list.is_empty() {
            return Ok(());
        }
        left = timeout.saturating_sub(start.elapsed());
        // A handler or a stop may have outlasted the timeout, and what came meanwhile counts.
        if left.is_zero() && ran_its_course {
            return Ok(());
        }
    }
}

impl Ready {
    // ANCHOR: next
    /// Takes the next ready descriptor off the list, with those of its ready directions that are
    /// still of interest.
    ///
    /// Nothing stays borrowed between calls, so you may change `selector` as you go. An entry whose
    /// key has been unregistered since the `select` is skipped, even if a new key has the same
    /// number.
    #[inline]
    pub fn next<F, T>(&mut self, selector: &Selector<F, T>) -> Option<(RawFd, Events)> {
        loop {
            let (fd, events) = self.pop()?;
            if let Some(Entry { key, since }) = selector.table.get(fd)
                && *since < self.round()
                && !(events & key.events).is_empty()
            {
                return Some((fd, events & key.events));
            }
        }
    }
    // ANCHOR_END: next
}

impl<F, T> fmt::Debug for Selector<F, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = BTreeMap::from_iter(self.get_map().map(|key| (key.fd, key.events)));
        f.debug_struct("Selector").field("backend", &self.backend).field("keys", &keys).finish()
    }
}
