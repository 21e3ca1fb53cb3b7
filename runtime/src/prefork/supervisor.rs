//! The parent's hold on every generation of workers: the one that serves, and those that drain.

use std::rc::Rc;
use std::{io, mem};

use super::crew::{Crew, Periods};
use crate::worker::Launcher;

pub(super) struct Supervisor {
    launcher: Rc<Launcher>,
    pub(super) workers: usize,
    periods: Periods,
    pub(super) crew: Crew,
    retired: Vec<Crew>,
}

impl Supervisor {
    pub(super) async fn start(
        launcher: Launcher,
        workers: usize,
        periods: Periods,
    ) -> io::Result<Self> {
        let launcher = Rc::new(launcher);
        let crew = Crew::start(&launcher, workers, periods).await?;
        Ok(Self { launcher, workers, periods, crew, retired: Vec::new() })
    }

    // ANCHOR: reload
    /// The listener stays open throughout, so a connection that comes in between only waits.
    pub(super) async fn reload(&mut self) -> io::Result<()> {
        let new = Crew::start(&self.launcher, self.workers, self.periods).await?;
        let old = mem::replace(&mut self.crew, new);
        old.retire();
        self.retired.retain(|crew| !crew.is_gone());
        self.retired.push(old);
        Ok(())
    }
    // ANCHOR_END: reload

    pub(super) async fn stop(mut self) {
        // With the last copy of the listener closed, new clients are refused and not left waiting.
        self.launcher.close();
        self.retired.push(self.crew);
        self.retired.iter().for_each(Crew::stop);
        for crew in self.retired {
            crew.gone().await;
        }
    }
}
