//! A process raises a signal at itself, and each of its listeners hears it. Handlers belong to the
//! whole process, so each contender has its own.

use std::time::Instant;

use harness::{Result, Suite, Unit, figure_from, grouped, nanos_each, on_tokio, role};
use runtime::signal::{Signal, Signals};
use tokio::signal::unix::{SignalKind, signal};

pub const SELIO: &str = "selio-signals";
pub const TOKIO: &str = "tokio-signals";

pub fn run(suite: &mut Suite) {
    for (listeners, signals) in [(1, 10_000), (1000, 500)] {
        let sample =
            |name| figure_from(role(name)?.args([listeners, signals].map(|n| n.to_string())));
        let plural = if listeners == 1 { "" } else { "s" };
        let name = format!("a signal reaches {} listener{plural}", grouped(listeners));
        suite
            .workload(name, Unit::time("a signal"))
            .contender("selio", || sample(SELIO))
            .contender("tokio", || sample(TOKIO))
            .target_best(1.0)
            .rounds(5)
            .pinned()
            .run();
    }
}

pub fn selio(arguments: &[String]) -> Result<()> {
    let hear = async |listener: &mut Signals| listener.recv().await == Signal::USR1;
    runtime::block_on(deliver(arguments, || Signals::new([Signal::USR1]), hear))
}

pub fn tokio(arguments: &[String]) -> Result<()> {
    let listen = || signal(SignalKind::user_defined1());
    on_tokio(deliver(arguments, listen, async |listener| listener.recv().await.is_some()))?
}

/// Prints the nanoseconds from raising a signal until the last listener has heard it.
async fn deliver<L>(
    arguments: &[String],
    listen: impl Fn() -> std::io::Result<L>,
    hear: impl AsyncFn(&mut L) -> bool,
) -> Result<()> {
    let [listeners, signals] = arguments else { return Err("expected LISTENERS SIGNALS".into()) };
    let (count, signals): (usize, usize) = (listeners.parse()?, signals.parse()?);
    let mut listeners = (0..count).map(|_| listen()).collect::<std::io::Result<Vec<_>>>()?;
    let start = Instant::now();
    for _ in 0..signals {
        signal_hook::low_level::raise(libc::SIGUSR1)?;
        for listener in &mut listeners {
            assert!(hear(listener).await);
        }
    }
    println!("{}", nanos_each(start.elapsed(), signals));
    Ok(())
}
