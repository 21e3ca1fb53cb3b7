//! A pool whose workers are killed at any point of their work. Each job gets its own answer, a kill
//! costs one job at most, and no job runs twice.

use std::collections::BTreeSet;
use std::error::Error;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;
use std::{process, thread};

use futures::StreamExt;
use runtime::pool::{JobError, Pool, Worker};
use runtime::signal::Signal;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::dice::Dice;
use crate::support::send_signal;

#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    id: usize,
    bytes: Vec<u8>,
    /// The worker is killed this long after the job starts, whatever it is doing by then; with
    /// zero, always in this job. It sends the signal itself, because its id may be another
    /// process's by the time the parent would.
    fuse: Option<Duration>,
}

/// Logs the id of each job that it starts, and reverses the bytes.
pub struct Reverser(File);

impl Worker for Reverser {
    const NAME: &'static str = "reverser";
    type Config = PathBuf;
    type Input = Order;
    type Output = Order;

    fn init(log: PathBuf) -> Result<Self, Box<dyn Error>> {
        Ok(Self(File::options().append(true).open(log)?))
    }

    fn run(&mut self, mut order: Order) -> Order {
        self.0.write_all(&order.id.to_ne_bytes()).unwrap();
        let die_after = |fuse| {
            thread::sleep(fuse);
            send_signal(process::id(), libc::SIGKILL);
        };
        match order.fuse {
            None => {}
            Some(Duration::ZERO) => die_after(Duration::ZERO),
            Some(fuse) => drop(thread::spawn(move || die_after(fuse))),
        }
        order.bytes.reverse();
        order
    }
}

/// Whether `report` tells of a kill that came between jobs, or in one that nobody awaits.
pub fn explains(report: &str) -> bool {
    report.contains("pool") && report.ends_with("was killed by SIGKILL")
}

pub async fn episode(mut dice: Dice) {
    let log = NamedTempFile::new().unwrap();
    let builder = Pool::<Reverser>::builder(log.path().into()).processes(dice.size(2));
    let pool = builder.max_tasks_per_child(50 * dice.size(8)).start().await.unwrap();

    let (mut ids, mut kills_left, mut answered) = (0.., 0, BTreeSet::new());
    for round in 0..dice.size(4) {
        let mut orders: Vec<_> =
            ids.by_ref().take(dice.size(8)).map(|id| order(id, &mut dice)).collect();
        // So that even a short run loses a worker in mid-job on each loop.
        if round == 0 {
            let fatal = dice.below(orders.len());
            orders[fatal].fuse = Some(Duration::ZERO);
        }
        kills_left += orders.iter().filter(|order| order.fuse.is_some()).count();
        let is_lazy = dice.one_in(2);
        let answers = async {
            let orders = orders.clone();
            if is_lazy { pool.imap(orders).collect().await } else { pool.map(orders).await }
        };
        let answers =
            if round == 0 { Some(answers.await) } else { dice.maybe_cut_short(answers).await };
        let Some(answers) = answers else { continue };
        assert_eq!(answers.len(), orders.len());
        for (order, answer) in orders.iter().zip(answers) {
            match answer {
                Ok(answer) => {
                    assert!(answer.id == order.id && answer.bytes.iter().rev().eq(&order.bytes));
                    assert_ne!(order.fuse, Some(Duration::ZERO), "a dead worker answered");
                    answered.insert(order.id);
                }
                Err(JobError::Killed(Signal::KILL)) if kills_left > 0 => kills_left -= 1,
                Err(error) => panic!("job {} failed for no cause: {error}", order.id),
            }
        }
    }
    match dice.below(3) {
        0 => pool.join().await,
        1 => pool.terminate().await,
        _ => drop(pool),
    }

    let mut started = BTreeSet::new();
    for &id in fs::read(log.path()).unwrap().as_chunks().0 {
        assert!(started.insert(usize::from_ne_bytes(id)), "a job ran twice");
    }
    assert!(answered.is_subset(&started), "a job was answered and never ran");
}

fn order(id: usize, dice: &mut Dice) -> Order {
    let bits = if dice.one_in(100) { 18 } else { 8 };
    Order { id, bytes: dice.bytes(bits).to_vec(), fuse: dice.one_in(50).then(|| dice.moment()) }
}
