//! A spell is one `block_on` in which several kinds of chaos run side by side. Either it lets them
//! finish, and the loop must then be empty, or it returns in the thick of them.

use std::pin::pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures::future::{LocalBoxFuture, join_all};
use runtime::time::timeout_at;
use runtime::{EventLoop, spawn};

use crate::dice::Dice;
use crate::support::{Watchdog, exceptions_of, until};
use crate::{cancellations, children, clients, signals, threads, timers, workers};

type Chaos = fn(Spell) -> LocalBoxFuture<'static, ()>;

const KINDS: [(&str, Chaos); 7] = [
    ("cancellations", |spell| Box::pin(spell.repeat(2, cancellations::episode))),
    ("children", |spell| Box::pin(spell.repeat(3, children::episode))),
    ("clients", |spell| Box::pin(clients::run(spell))),
    ("signals", |spell| Box::pin(spell.repeat(1, signals::episode))),
    ("threads", |spell| Box::pin(spell.repeat(3, threads::episode))),
    ("timers", |spell| Box::pin(spell.repeat(3, timers::episode))),
    ("workers", |spell| Box::pin(spell.repeat(1, workers::episode))),
];

/// How many episodes of each kind have passed their checks.
static TALLY: [AtomicU64; KINDS.len()] = [const { AtomicU64::new(0) }; KINDS.len()];

const WITH_EVERY_KIND: Duration = Duration::from_millis(200);
const LONGEST: Duration = Duration::from_secs(16);
/// Work that is still unfinished this long after its spell is taken to hang.
const PATIENCE: Duration = Duration::from_secs(40);

/// One kind's part in a spell.
pub struct Spell {
    pub dice: Dice,
    end: Instant,
    tally: &'static AtomicU64,
}

impl Spell {
    /// Has each of `actors` tasks play `episode` once, and then again until the spell is over.
    pub async fn repeat(mut self, actors: usize, episode: impl AsyncFn(Dice) + Clone + 'static) {
        let tasks = (0..actors).map(|_| {
            let (mut dice, episode) = (self.dice.fork(), episode.clone());
            spawn(async move {
                loop {
                    episode(dice.fork()).await;
                    self.tally.fetch_add(1, Relaxed);
                    dice.pause().await;
                    if Instant::now() >= self.end {
                        break;
                    }
                }
            })
        });
        join_all(tasks).await;
    }
}

/// A short spell with every kind, each of which finishes.
pub fn cast_all(event_loop: &EventLoop, dice: Dice) {
    cast(event_loop, dice, WITH_EVERY_KIND, [true; _], false);
}

/// A spell of up to `limit`. Some have few kinds, since a busy loop would hide a lost wake-up.
pub fn cast_some(event_loop: &EventLoop, mut dice: Dice, limit: Duration) {
    let length = (LONGEST / (1 << dice.below(11))).min(limit);
    let rarity = 1 + dice.below(4);
    let (chosen, is_abrupt) = (KINDS.map(|_| dice.one_in(rarity)), dice.one_in(3));
    if chosen.contains(&true) {
        cast(event_loop, dice, length, chosen, is_abrupt);
    }
}

fn cast(
    event_loop: &EventLoop,
    mut dice: Dice,
    length: Duration,
    chosen: [bool; KINDS.len()],
    is_abrupt: bool,
) {
    let (_watchdog, reports) = (Watchdog::start(), exceptions_of(event_loop));
    event_loop.block_on(async {
        let end = Instant::now() + length;
        let work = join_all((0..KINDS.len()).filter(|&kind| chosen[kind]).map(|kind| {
            let (name, chaos) = KINDS[kind];
            spawn(chaos(Spell { dice: dice.fork(), end, tally: &TALLY[kind] })).named(name)
        }));
        if is_abrupt {
            let _ = timeout_at(end, work).await;
        } else {
            see_through(work, end + PATIENCE).await;
        }
    });
    let mut reports = reports.take();
    reports.retain(|report| !clients::explains(report) && !workers::explains(report));
    assert!(reports.is_empty(), "unexpected exceptions: {reports:#?}");
}

/// Waits for `work` and for the cleanup that it leaves, after which the loop must hold nothing.
async fn see_through(work: impl Future, deadline: Instant) {
    let event_loop = EventLoop::current();
    let mut finishing = pin!(async {
        work.await;
        until(|| event_loop.counters().tasks == 0).await;
    });
    let _ = timeout_at(deadline, &mut finishing).await;
    // The clock decides, since the timeout's own wake may make up for one that was lost.
    if Instant::now() >= deadline {
        let tasks: Vec<_> = event_loop.all_tasks().iter().map(ToString::to_string).collect();
        panic!("a hang, with these tasks left: {tasks:#?}");
    }
    // The pipe for signals stays registered until `block_on` returns.
    let counters = event_loop.counters();
    assert!(counters.timers == 0 && counters.descriptors <= 1, "a leak: {counters:?}");
}

pub fn print_tally() {
    for ((name, _), count) in KINDS.iter().zip(&TALLY) {
        println!("{count:>9?} episodes of {name}");
    }
}
