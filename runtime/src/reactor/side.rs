//! Who is waiting on a descriptor: on each of its two sides, any number of futures and at most one
//! callback. Whatever is displaced is handed back, to be dropped when nothing is borrowed.

use std::collections::BTreeMap;
use std::mem;
use std::os::fd::AsFd;
use std::rc::Rc;
use std::task::Waker;

use selectors::{EVENT_READ, EVENT_WRITE, Events};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Direction {
    Read,
    Write,
}

impl Direction {
    pub(super) const BOTH: [Self; 2] = [Self::Read, Self::Write];

    #[inline]
    pub(super) fn event(self) -> Events {
        match self {
            Self::Read => EVENT_READ,
            Self::Write => EVENT_WRITE,
        }
    }
}

/// Tells waiters apart. One that comes again under the same name replaces its earlier waker.
pub(crate) type WaiterId = usize;

/// A callback's place on a side. Unlike a future's, it stays after it has been woken.
pub(crate) struct Watcher {
    pub(super) source: Rc<dyn AsFd>,
    pub(super) waker: Waker,
    /// Tells an event from a spurious wake.
    pub(super) fired: bool,
}

// ANCHOR: sides
/// The `data` of a descriptor's key in the selector.
#[derive(Default)]
pub(super) struct Sides {
    reader: Side,
    writer: Side,
    /// The last read emptied the descriptor, and no event has come since.
    pub(super) drained: bool,
}

#[derive(Default)]
pub(super) struct Side {
    /// Nearly always there is one waiter, and it needs no allocation.
    first: Option<(WaiterId, Waker)>,
    crowd: Option<Box<Crowd>>,
    pub(super) watcher: Option<Box<Watcher>>,
    thinning: Thinning,
}
// ANCHOR_END: sides

/// The waiters after the first. Never empty.
#[derive(Default)]
struct Crowd(BTreeMap<WaiterId, Waker>);

/// A caller of a `poll_` method cannot say that it has given up, so on a quiet descriptor its waker
/// would stay for ever. A crowd that outgrows its limit is woken, and those who care come back.
#[derive(Default)]
struct Thinning {
    /// The round of the selector in which that last happened. It wraps.
    round: u32,
    /// How often the limit has doubled, from [`SMALL_CROWD`].
    doublings: u32,
}

const SMALL_CROWD: usize = 32;

impl Sides {
    #[inline]
    pub(super) fn side(&mut self, direction: Direction) -> &mut Side {
        match direction {
            Direction::Read => &mut self.reader,
            Direction::Write => &mut self.writer,
        }
    }

    /// The events that somebody is waiting for.
    #[inline]
    pub(super) fn wanted(&self) -> Events {
        let bit = |side: &Side, event| if side.is_empty() { Events::NONE } else { event };
        bit(&self.reader, EVENT_READ) | bit(&self.writer, EVENT_WRITE)
    }

    /// Adds everyone who waits for `events` to `woken`, and returns those that nobody waits for.
    #[inline]
    pub(super) fn fire(&mut self, events: Events, woken: &mut Vec<Waker>) -> Events {
        let unwanted = events - self.wanted();
        if events.contains(EVENT_READ) {
            self.drained = false;
            self.reader.fire(woken);
        }
        if events.contains(EVENT_WRITE) {
            self.writer.fire(woken);
        }
        unwanted
    }

    pub(super) fn watchers(&self) -> impl Iterator<Item = &Watcher> {
        [&self.reader, &self.writer].into_iter().filter_map(|side| side.watcher.as_deref())
    }
}

impl Side {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.first.is_none() && self.crowd.is_none() && self.watcher.is_none()
    }

    #[inline]
    pub(super) fn join(&mut self, id: WaiterId, waker: Waker) -> Option<Waker> {
        match &mut self.first {
            None if self.crowd.is_none() => {
                self.first = Some((id, waker));
                None
            }
            Some((first, known)) if *first == id => Some(mem::replace(known, waker)),
            _ => self.join_crowd(id, waker),
        }
    }

    #[cold]
    fn join_crowd(&mut self, id: WaiterId, waker: Waker) -> Option<Waker> {
        self.crowd.get_or_insert_default().0.insert(id, waker)
    }

    #[inline]
    pub(super) fn is_overcrowded(&self) -> bool {
        let crowd = self.crowd.as_ref();
        crowd.is_some_and(|crowd| crowd.0.len() >> self.thinning.doublings > SMALL_CROWD)
    }

    /// Takes every waiter, to be woken. A crowd that was back at once is alive, and gets more room.
    pub(super) fn thin_out(&mut self, round: u64) -> Vec<Waker> {
        let previous = mem::replace(&mut self.thinning.round, round as u32);
        self.thinning.doublings += u32::from((round as u32).wrapping_sub(previous) <= 2);
        let mut woken = Vec::new();
        self.take_waiters(&mut woken);
        woken
    }

    pub(super) fn leave(&mut self, id: WaiterId) -> Option<Waker> {
        if let Some((_, waker)) = self.first.take_if(|(first, _)| *first == id) {
            return Some(waker);
        }
        let waker = self.crowd.as_mut()?.0.remove(&id);
        self.crowd.take_if(|crowd| crowd.0.is_empty());
        waker
    }

    #[inline]
    pub(super) fn take_waiters(&mut self, woken: &mut Vec<Waker>) {
        if let Some((_, waker)) = self.first.take() {
            woken.push(waker);
        }
        if self.crowd.is_some() {
            self.take_crowd(woken);
        }
    }

    #[cold]
    fn take_crowd(&mut self, woken: &mut Vec<Waker>) {
        woken.extend(self.crowd.take().into_iter().flat_map(|crowd| crowd.0.into_values()));
    }

    /// The event came: everyone here is to be woken.
    #[inline(always)]
    fn fire(&mut self, woken: &mut Vec<Waker>) {
        self.take_waiters(woken);
        if let Some(watcher) = &mut self.watcher {
            watcher.fired = true;
            woken.push(watcher.waker.clone());
        }
    }
}
