//! Files, pipes and the standard streams.

#[path = "../support/mod.rs"]
mod support;

mod fs;
mod stdio;
