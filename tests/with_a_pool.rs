//! How to test code that uses a pool. `Cargo.toml` gives this target `harness = false`.

use std::error::Error;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Failed, Trial};
use runtime::pool::{self, Pool, Worker};

struct Scale(u64);

impl Worker for Scale {
    const NAME: &'static str = "scale";
    type Config = u64;
    type Input = u64;
    type Output = u64;

    fn init(factor: u64) -> Result<Self, Box<dyn Error>> {
        Ok(Scale(factor))
    }

    fn run(&mut self, input: u64) -> u64 {
        input * self.0
    }
}

// ANCHOR: harness
fn main() -> ExitCode {
    pool::worker_entry::<Scale>();

    let trials = vec![Trial::test("a_pool_scales_numbers", a_pool_scales_numbers)];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn a_pool_scales_numbers() -> Result<(), Failed> {
    runtime::block_on(async {
        let pool = Pool::<Scale>::builder(10).processes(2).start().await?;
        assert_eq!(pool.apply(7).await?, 70);
        assert_eq!(pool.map(1..=3).await, [Ok(10), Ok(20), Ok(30)]);
        pool.join().await;
        Ok(())
    })
}
// ANCHOR_END: harness
