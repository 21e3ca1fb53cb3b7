//! Descriptors and their masks. Callbacks and futures wait on the same sides, and [`update`] alone
//! turns the sides into `register`, `modify` and `unregister`.
//!
//! Interest is lazy: a bit outlives the wait that set it, since the next wait usually wants it too,
//! and lapses when its event finds nobody there.

mod backlog;
mod side;

use std::cell::{Cell, RefCell};
use std::io;
use std::mem;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use selectors::{Backend, EVENT_READ, Error, Events, Ready, SelectorKey, Wakeup};

use self::backlog::Backlog;
pub(crate) use self::side::{Direction, WaiterId};
use self::side::{Sides, Watcher};
use crate::current::{self, Current, Entered};
use crate::exception::{self, Exception};

thread_local!(static CURRENT: Current<Reactor> = const { Current::none() });

type Selector = selectors::Selector<Rc<dyn AsFd>, Sides>;
type Key = SelectorKey<Rc<dyn AsFd>, Sides>;

// ANCHOR: mask
/// Lets `change` add to a descriptor's sides or take from them, then makes its mask agree: every
/// bit that somebody waits for is set, and of the others, those in `lapsed` are cleared.
///
/// Returns the key if it left the selector. It may hold the last share of the source.
#[inline]
fn update(
    selector: &mut Selector,
    (fd, source): (RawFd, impl FnOnce() -> Rc<dyn AsFd>),
    lapsed: Events,
    change: impl FnOnce(&mut Sides),
) -> Result<Option<Key>, Error> {
    let Some(old) = selector.get_key(fd).map(|key| key.events) else {
        let mut sides = Sides::default();
        change(&mut sides);
        selector.register(source(), sides.wanted(), sides)?;
        return Ok(None);
    };
    let sides = selector.data_mut(fd).expect("it has a key");
    change(sides);
    let mask = sides.wanted() | (old - lapsed);
    sides.drained &= mask.contains(EVENT_READ); // With no read interest, no event would clear it.
    if mask.is_empty() {
        return selector.unregister(fd).map(Some);
    } else if mask != old {
        selector.modify(fd, mask)?;
    }
    Ok(None)
}
// ANCHOR_END: mask

/// Replies wait for the end of their tick, so a tick that served every client of a large server
/// would hold all their buffers at once, and keep the first waiting for the last.
const MOST_EVENTS_PER_TICK: usize = 256;

pub(crate) struct Reactor {
    selector: RefCell<Selector>,
    ready: RefCell<Ready>,
    wakeup: Arc<Wakeup>,
    saw_wakeup: Cell<bool>,
    backlog: Backlog,
    selects: Cell<u64>,
}

impl Reactor {
    pub(crate) fn new(backend: Option<Backend>, wakeup: Arc<Wakeup>) -> io::Result<Self> {
        let mut selector = backend.map_or_else(Selector::new, Selector::with_backend)?;
        selector.limit_batch(MOST_EVENTS_PER_TICK);
        selector.register(Rc::new(wakeup.clone()), EVENT_READ, Sides::default())?;
        let (selector, ready) = (RefCell::new(selector), RefCell::default());
        let (saw_wakeup, backlog) = (Cell::new(false), Backlog::default());
        Ok(Self { selector, ready, wakeup, saw_wakeup, backlog, selects: Cell::new(0) })
    }

    #[inline]
    pub(crate) fn current() -> Option<Rc<Self>> {
        CURRENT.with(Current::get)
    }

    pub(crate) fn enter(self: &Rc<Self>) -> Entered<Self> {
        current::enter(&CURRENT, self)
    }

    /// Has `waker` woken once, when the descriptor is ready.
    #[inline]
    pub(crate) fn wait(
        &self,
        source: (RawFd, impl FnOnce() -> Rc<dyn AsFd>),
        direction: Direction,
        id: WaiterId,
        waker: Waker,
    ) -> Result<(), Error> {
        let (fd, mut _displaced, mut is_overcrowded) = (source.0, None, false);
        let join = |sides: &mut Sides| {
            let side = sides.side(direction);
            _displaced = side.join(id, waker);
            is_overcrowded = side.is_overcrowded();
        };
        let updated = update(&mut self.selector.borrow_mut(), source, Events::NONE, join);
        if is_overcrowded {
            self.thin_out(fd, direction);
        }
        updated.map(drop)
    }

    #[cold]
    fn thin_out(&self, fd: RawFd, direction: Direction) {
        let woken = self.with_sides(fd, |sides| sides.side(direction).thin_out(self.selects.get()));
        woken.into_iter().flatten().for_each(Waker::wake);
    }

    pub(crate) fn stop_waiting(&self, fd: RawFd, direction: Direction, id: WaiterId) {
        let _waker = self.with_sides(fd, |sides| sides.side(direction).leave(id));
    }

    /// Has `waker` woken in every tick that finds the descriptor ready.
    pub(crate) fn watch(
        &self,
        source: Rc<dyn AsFd>,
        direction: Direction,
        waker: Waker,
    ) -> Result<(), Error> {
        let fd = source.as_fd().as_raw_fd();
        let watcher = Box::new(Watcher { source: source.clone(), waker, fired: false });
        let mut displaced = None;
        let fill = |sides: &mut Sides| displaced = sides.side(direction).watcher.replace(watcher);
        let updated =
            update(&mut self.selector.borrow_mut(), (fd, || source.clone()), Events::NONE, fill);
        if updated.is_err() {
            self.unwatch(fd, direction);
        }
        displaced.into_iter().for_each(|watcher| self.give_up_share(fd, &watcher.source));
        updated.map(drop)
    }

    pub(crate) fn unwatch(&self, fd: RawFd, direction: Direction) {
        if let Some(watcher) = self.with_sides(fd, |s| s.side(direction).watcher.take()).flatten() {
            self.lapse(fd, direction.event());
            self.give_up_share(fd, &watcher.source);
        }
    }

    /// Whether the watcher's event has come since this was last asked. `None` if there is none.
    pub(crate) fn take_fired(&self, fd: RawFd, direction: Direction) -> Option<bool> {
        self.with_sides(fd, |s| Some(mem::take(&mut s.side(direction).watcher.as_mut()?.fired)))?
    }

    /// Clears those of `events` that nobody waits for.
    #[inline(never)]
    fn lapse(&self, fd: RawFd, events: Events) {
        let Some(source) = self.selector.borrow().get_key(fd).map(|key| key.fileobj.clone()) else {
            return;
        };
        let updated =
            update(&mut self.selector.borrow_mut(), (fd, || source.clone()), events, |_| {});
        updated.map(drop).unwrap_or_else(report);
    }

    /// Makes sure that the selector no longer keeps `source` alive, unless for a callback on it.
    /// If the key had been registered with that share, those who still wait register their own.
    pub(crate) fn give_up_share(&self, fd: RawFd, source: &Rc<dyn AsFd>) {
        let is_source = |share: &Rc<dyn AsFd>| Rc::ptr_eq(share, source);
        let mut selector = self.selector.borrow_mut();
        let holds_it = selector.get_key(fd).is_some_and(|key| {
            is_source(&key.fileobj) && !key.data.watchers().any(|w| is_source(&w.source))
        });
        let Some(Ok(mut key)) = holds_it.then(|| selector.unregister(fd)) else { return };
        drop(selector);

        let mut woken = Vec::new();
        for direction in Direction::BOTH {
            let side = key.data.side(direction);
            side.take_waiters(&mut woken);
            if let Some(watcher) = side.watcher.take() {
                self.watch(watcher.source, direction, watcher.waker).unwrap_or_else(report);
            }
        }
        woken.into_iter().for_each(Waker::wake);
    }

    #[inline]
    fn with_sides<R>(&self, fd: RawFd, visit: impl FnOnce(&mut Sides) -> R) -> Option<R> {
        self.selector.borrow_mut().data_mut(fd).map(visit)
    }

    /// Like [`wait`](Self::wait) to read, but only if the descriptor is drained, in which case its
    /// mask is right already. Returns whether it was.
    #[inline]
    pub(crate) fn wait_if_drained(&self, fd: RawFd, id: WaiterId, waker: &Waker) -> bool {
        let mut selector = self.selector.borrow_mut();
        let Some(sides) = selector.data_mut(fd).filter(|sides| sides.drained) else { return false };
        let side = sides.side(Direction::Read);
        let (_displaced, is_overcrowded) = (side.join(id, waker.clone()), side.is_overcrowded());
        drop(selector);
        if is_overcrowded {
            self.thin_out(fd, Direction::Read);
        }
        true
    }

    /// Holds only where there is read interest, because only an event undoes it.
    #[inline]
    pub(crate) fn mark_drained(&self, fd: RawFd) {
        let mut selector = self.selector.borrow_mut();
        if selector.get_key(fd).is_some_and(|key| key.events.contains(EVENT_READ))
            && let Some(sides) = selector.data_mut(fd)
        {
            sides.drained = true;
        }
    }

    /// Waits for events. Returns whether there are any to [`dispatch`](Self::dispatch).
    #[inline(always)]
    pub(crate) fn select(&self, timeout: Option<Duration>) -> bool {
        if timeout == Some(Duration::ZERO) && self.descriptors() == 0 {
            return false;
        }
        self.selects.set(self.selects.get() + 1);
        let mut ready = self.ready.borrow_mut();
        if let Err(error) = self.selector.borrow_mut().select(&mut ready, timeout) {
            panic!("the event loop cannot go on: {error}");
        }
        !ready.is_empty()
    }

    // ANCHOR: dispatch
    /// Adds to `woken` everyone who waits for what the last `select` found. Given a moment
    /// before that `select`, returns one before which no event is left unheard.
    #[inline]
    pub(crate) fn dispatch(&self, woken: &mut Vec<Waker>, now: u64) -> u64 {
        let wakeup = self.wakeup.as_fd().as_raw_fd();
        let is_full = self.ready.borrow().len() == MOST_EVENTS_PER_TICK;
        loop {
            let mut selector = self.selector.borrow_mut();
            let Some((fd, events)) = self.ready.borrow_mut().next(&selector) else { break };
            if fd == wakeup {
                self.saw_wakeup.set(true);
                continue;
            }
            let unwanted = selector.data_mut(fd).map_or(events, |sides| sides.fire(events, woken));
            drop(selector);
            if !unwanted.is_empty() {
                self.lapse(fd, unwanted);
            }
        }
        if is_full {
            return self.backlog.advance(&self.wakeup, self.reset_wakeup(), now);
        }
        self.backlog.clear();
        now
    }
    // ANCHOR_END: dispatch

    /// Drains the wakeup if it was seen, and returns whether it was. This can wait until the woken
    /// tasks have run, but not until the loop has said that it sleeps.
    #[inline]
    pub(crate) fn reset_wakeup(&self) -> bool {
        let seen = self.saw_wakeup.get();
        if seen {
            self.saw_wakeup.set(false);
            self.wakeup.drain();
        }
        seen
    }

    #[inline]
    pub(crate) fn interest(&self, fd: RawFd) -> Option<Events> {
        self.selector.borrow().get_key(fd).map(|key| key.events)
    }

    /// How many are registered, besides the wakeup.
    #[inline]
    pub(crate) fn descriptors(&self) -> usize {
        self.selector.borrow().len() - 1
    }

    pub(crate) fn selects(&self) -> u64 {
        self.selects.get()
    }

    pub(crate) fn backend(&self) -> Backend {
        self.selector.borrow().backend()
    }
}

fn report(error: Error) {
    exception::report(Exception::new("cannot update the selector", error));
}
