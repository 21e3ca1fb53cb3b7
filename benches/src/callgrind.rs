//! Exact counts of user-space instructions, from valgrind's callgrind. Without valgrind they are
//! skipped.

use std::path::Path;
use std::process::Command;

use crate::program::check_exit;
use crate::{Load, Result, Server, is_quick, tool};

/// The instructions that `command` runs from start to exit. Subtract a shorter run from a longer
/// one to leave out the start.
pub fn instructions(command: &Command) -> Result<f64> {
    count(command, |traced| {
        let status = traced.status()?;
        check_exit(traced, status)
    })
}

/// The instructions that the server `command` runs for one message of `load`: the difference
/// between a long and a short run, so that starting and stopping count for nothing.
pub fn instructions_per_message(command: &Command, load: Load) -> Result<f64> {
    let serve = |batches| -> Result<(f64, usize)> {
        let mut messages = 0;
        let total = count(command, |traced| {
            let server = Server::start(traced)?;
            messages = load.connect(server.addr)?.run_batches(batches)?.messages;
            Ok(())
        })?;
        Ok((total, messages))
    };
    let (short, few) = serve(200)?;
    let (long, many) = serve(if is_quick() { 1200 } else { 4200 })?;
    Ok((long - short) / (many - few) as f64)
}

fn count(command: &Command, run: impl FnOnce(&mut Command) -> Result<()>) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let profile = folder.path().join("profile");
    let mut traced = tool("valgrind")?;
    traced
        .args(["--tool=callgrind", "--quiet"])
        .arg(format!("--callgrind-out-file={}", profile.display()))
        .arg(command.get_program())
        .args(command.get_args())
        .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    run(&mut traced)?;
    total_in(&profile)
}

fn total_in(profile: &Path) -> Result<f64> {
    let text = std::fs::read_to_string(profile)?;
    let total = text.lines().find_map(|line| line.strip_prefix("totals:"));
    Ok(total.ok_or("callgrind's profile has no total")?.trim().parse()?)
}
