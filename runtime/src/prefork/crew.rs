//! One generation of pre-fork workers, with a task for each seat. The task keeps its seat filled
//! until the crew retires, and then sees its worker off.

use std::cell::Cell;
use std::convert::Infallible;
use std::future::pending;
use std::io;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures::future::select;

use super::service::{EXIT, RETIRE, SERVE};
use crate::sync::Event;
use crate::time::timeout;
use crate::worker::{Launcher, Seat};
use crate::{Task, spawn};

#[derive(Clone, Copy, Debug)]
pub(super) struct Periods {
    pub(super) grace: Duration,
    pub(super) handover: Duration,
}

/// Dropping a crew kills its workers.
pub(super) struct Crew {
    state: Rc<State>,
    keepers: Vec<Task<()>>,
}

struct State {
    periods: Periods,
    retiring: Event,
    stopping: Event,
    serving: Cell<usize>,
    failed: Event,
    failure: Cell<Option<io::Error>>,
}

impl Crew {
    /// No worker accepts a connection unless all of them have started.
    pub(super) async fn start(
        launcher: &Rc<Launcher>,
        workers: usize,
        periods: Periods,
    ) -> io::Result<Self> {
        let seats = Seat::start_all(launcher, workers).await?;
        let state = Rc::new(State {
            periods,
            retiring: Event::new(),
            stopping: Event::new(),
            serving: Cell::new(0),
            failed: Event::new(),
            failure: Cell::new(None),
        });
        let keeper = |seat| spawn(keep(seat, state.clone())).named("prefork worker");
        Ok(Self { keepers: seats.into_iter().map(keeper).collect(), state })
    }

    pub(super) fn workers(&self) -> usize {
        self.keepers.len()
    }

    pub(super) fn periods(&self) -> Periods {
        self.state.periods
    }

    /// Stops accepting, and gives open connections the handover period before the grace period.
    pub(super) fn retire(&self) {
        self.state.retiring.set();
    }

    /// Stops accepting, and begins the grace period.
    pub(super) fn stop(&self) {
        self.retire();
        self.state.stopping.set();
    }

    pub(super) fn is_gone(&self) -> bool {
        self.keepers.iter().all(Task::is_finished)
    }

    pub(super) async fn gone(self) {
        for keeper in self.keepers {
            keeper.await;
        }
    }

    /// Waits until no worker is left and none can be started. Cancel-safe.
    pub(super) async fn failure(&self) -> io::Error {
        self.state.failed.wait().await;
        self.state.failure.take().expect("the failure is stored before it is announced")
    }
}

async fn keep(mut seat: Seat, state: Rc<State>) {
    select(state.retiring.wait(), pin!(keep_filled(&mut seat, &state))).await;
    if seat.is_ready() {
        let handover = seat.watch(async |channel| {
            channel.send([RETIRE]).await?;
            let _ = timeout(state.periods.handover, state.stopping.wait()).await;
            Ok(())
        });
        match handover.await {
            Err(ending) if !ending.is_clean() => seat.report(ending),
            _ => {}
        }
    }
    seat.dismiss(state.periods.grace.saturating_add(EXIT)).await;
}

async fn keep_filled(seat: &mut Seat, state: &State) {
    loop {
        state.serving.update(|count| count + 1);
        state.failed.clear();
        let Err(ending) = seat
            .watch::<Infallible>(async |channel| {
                channel.send([SERVE]).await?;
                pending().await
            })
            .await;
        state.serving.update(|count| count - 1);
        seat.report(ending);
        while let Err(error) = seat.restart(false).await {
            // While others serve, the server is worth keeping, and this seat goes on trying.
            if state.serving.get() == 0 {
                state.failure.set(Some(error));
                state.failed.set();
            }
        }
    }
}
