//! What the jobs need of a runtime, and each runtime's own way to give it, on one thread.

use std::time::{Duration, Instant};

use futures::FutureExt;
use harness::{Result, on_monoio, on_tokio};

pub trait Runtime: 'static {
    const NAME: &str;

    fn block_on<F: Future>(future: F) -> Result<F::Output>;

    /// Starts a task, and gives the runtime's handle to await.
    fn spawn(task: impl Future<Output = usize> + Send + 'static) -> impl Future<Output = usize>;

    fn sleep(duration: Duration) -> impl Future;

    /// Starts a task that sleeps and tells when it woke. Not every runtime's sleep is `Send`, so
    /// this cannot be made of the two above.
    fn spawn_sleeper(deadline: Instant) -> impl Future<Output = Instant>;
}

async fn woke_at(sleep: impl Future) -> Instant {
    sleep.await;
    Instant::now()
}

pub struct Selio;

impl Runtime for Selio {
    const NAME: &str = "selio";

    fn block_on<F: Future>(future: F) -> Result<F::Output> {
        Ok(runtime::block_on(future))
    }

    #[inline]
    fn spawn(task: impl Future<Output = usize> + Send + 'static) -> impl Future<Output = usize> {
        runtime::spawn(task)
    }

    #[inline]
    fn sleep(duration: Duration) -> impl Future {
        runtime::time::sleep(duration)
    }

    fn spawn_sleeper(deadline: Instant) -> impl Future<Output = Instant> {
        runtime::spawn(woke_at(runtime::time::sleep_until(deadline)))
    }
}

pub struct Tokio;

impl Runtime for Tokio {
    const NAME: &str = "tokio";

    fn block_on<F: Future>(future: F) -> Result<F::Output> {
        on_tokio(future)
    }

    #[inline]
    fn spawn(task: impl Future<Output = usize> + Send + 'static) -> impl Future<Output = usize> {
        tokio::spawn(task).map(|joined| joined.expect("no task panics"))
    }

    #[inline]
    fn sleep(duration: Duration) -> impl Future {
        tokio::time::sleep(duration)
    }

    fn spawn_sleeper(deadline: Instant) -> impl Future<Output = Instant> {
        let task = woke_at(tokio::time::sleep_until(deadline.into()));
        tokio::spawn(task).map(|joined| joined.expect("no task panics"))
    }
}

pub struct Smol;

thread_local! {
    static EXECUTOR: smol::LocalExecutor<'static> = const { smol::LocalExecutor::new() };
}

impl Runtime for Smol {
    const NAME: &str = "smol";

    fn block_on<F: Future>(future: F) -> Result<F::Output> {
        Ok(EXECUTOR.with(|executor| smol::block_on(executor.run(future))))
    }

    #[inline]
    fn spawn(task: impl Future<Output = usize> + Send + 'static) -> impl Future<Output = usize> {
        EXECUTOR.with(|executor| executor.spawn(task))
    }

    #[inline]
    fn sleep(duration: Duration) -> impl Future {
        smol::Timer::after(duration)
    }

    fn spawn_sleeper(deadline: Instant) -> impl Future<Output = Instant> {
        EXECUTOR.with(|executor| executor.spawn(woke_at(smol::Timer::at(deadline))))
    }
}

pub struct Monoio;

impl Runtime for Monoio {
    const NAME: &str = "monoio";

    fn block_on<F: Future>(future: F) -> Result<F::Output> {
        on_monoio(future)
    }

    #[inline]
    fn spawn(task: impl Future<Output = usize> + Send + 'static) -> impl Future<Output = usize> {
        monoio::spawn(task)
    }

    #[inline]
    fn sleep(duration: Duration) -> impl Future {
        monoio::time::sleep(duration)
    }

    fn spawn_sleeper(deadline: Instant) -> impl Future<Output = Instant> {
        monoio::spawn(woke_at(monoio::time::sleep_until(monoio::time::Instant::from_std(deadline))))
    }
}
