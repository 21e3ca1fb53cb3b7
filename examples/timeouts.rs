//! A timeout cancels a whole tree of tasks. The clock is virtual, so the hours pass at once.

use std::io;
use std::time::Duration;

use runtime::time::{now, sleep, timeout};
use runtime::{EventLoop, spawn};

const HOUR: Duration = Duration::from_secs(3600);

struct Noisy(u32);

impl Drop for Noisy {
    fn drop(&mut self) {
        println!("the {}-hour job is dropped", self.0);
    }
}

// ANCHOR: tree
async fn job(hours: u32) {
    let _noisy = Noisy(hours);
    sleep(hours * HOUR).await;
    println!("the {hours}-hour job is done");
}

async fn both_jobs() {
    let (long, short) = (spawn(job(3)), spawn(job(1)));
    long.await;
    short.await;
}

fn main() -> io::Result<()> {
    EventLoop::builder().virtual_time().build()?.block_on(async {
        let began = now();
        let outcome = timeout(2 * HOUR, both_jobs()).await;
        let left = EventLoop::current().counters();
        println!("{outcome:?} after {:?}", now() - began);
        println!("left: {} tasks, {} timers", left.tasks, left.timers);
    });
    Ok(())
}
// ANCHOR_END: tree
