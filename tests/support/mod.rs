//! What the behaviour tests share: loops to run on, and ways to watch a process from outside.
#![allow(dead_code, unused_imports)] // Each test program uses its own part.

mod examples;
pub mod heap;
mod loops;
mod processes;

use proptest::test_runner::{Config, RngSeed};

pub use self::examples::*;
pub use self::loops::*;
pub use self::processes::*;

/// `len` bytes in which a lost, repeated or misplaced stretch shows.
pub fn pattern(len: usize) -> Vec<u8> {
    const PRIME: u32 = 65_521;
    let block: Vec<u8> = (0..PRIME).map(|i| (i.wrapping_mul(0x9E37_79B1) >> 24) as u8).collect();
    let mut bytes = block.repeat(len.div_ceil(block.len()));
    bytes.truncate(len);
    bytes
}

/// Property tests that run the same `cases` every time.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(0x5E110),
        failure_persistence: None,
        ..Config::default()
    }
}
