//! Commands for contenders that run in a process of their own: this binary again, one of the
//! product's examples, a Python script or an installed tool.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use crate::{Result, Skipped};

const BENCHES: &str = env!("CARGO_MANIFEST_DIR");

/// The exit status by which a child says that it cannot run here, as in Automake's tests.
pub(crate) const SKIPPED_STATUS: i32 = 77;

/// A name, and the function that a child process of that name runs on its remaining arguments.
pub type Role = (&'static str, fn(&[String]) -> Result<()>);

/// Call this first in `main`. In a process started by [`role`] it plays that role and exits;
/// otherwise it returns at once.
pub fn roles(table: &[Role]) {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [flag, name, rest @ ..] = &arguments[..] else { return };
    if flag != "--role" {
        return;
    }
    let outcome = match table.iter().find(|(known, _)| known == name) {
        Some((_, play)) => play(rest),
        None => Err("no such role".into()),
    };
    std::process::exit(outcome.map_or_else(
        |error| {
            eprintln!("{name}: {error}");
            if error.is::<Skipped>() { SKIPPED_STATUS } else { 1 }
        },
        |()| 0,
    ))
}

/// This binary again, to play one of its [`roles`].
pub fn role(name: &str) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.args(["--role", name]);
    Ok(command)
}

/// Builds `targets` in release beside this binary, and gives the folder that they are in.
pub fn cargo_build(targets: &[&str]) -> Result<PathBuf> {
    let this = env::current_exe()?;
    let target_dir = this.ancestors().nth(2).ok_or("this binary is not in a target folder")?;
    let status = Command::new(env!("CARGO"))
        .args(["build", "--quiet", "--release", "--target-dir"])
        .arg(target_dir)
        .args(targets)
        .current_dir(BENCHES)
        .status()?;
    if !status.success() {
        return Err(format!("cannot build {}: cargo's {status}", targets.join(" ")).into());
    }
    Ok(target_dir.join("release"))
}

/// One of the product's examples that `Cargo.toml` lists, built in release at its first use.
pub fn example(name: &str) -> Result<Command> {
    static BUILT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let mut built = BUILT.lock()?;
    if let Some(path) = built.iter().find(|path| path.ends_with(name)) {
        return Ok(Command::new(path));
    }
    let path = cargo_build(&["--example", name])?.join("examples").join(name);
    built.insert(path.clone());
    Ok(Command::new(path))
}

/// An installed program, or [`Skipped`] if it is not on `PATH`.
pub fn tool(name: impl AsRef<OsStr>) -> Result<Command> {
    let name = Path::new(&name);
    let folders = env::var_os("PATH").unwrap_or_default();
    // Joining leaves an absolute name as it is.
    match env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file()) {
        Some(path) => Ok(Command::new(path)),
        None => Err(Skipped(format!("{} is not installed", name.display())).into()),
    }
}

/// A script in `python/`, run by `$SELIO_PYTHON` or else `python3`; [`Skipped`] if there is none.
/// A script that lacks a module skips itself by exiting with status 77.
pub fn python(script: &str) -> Result<Command> {
    let mut command = tool(env::var_os("SELIO_PYTHON").unwrap_or_else(|| "python3".into()))?;
    command.arg(Path::new(BENCHES).join("python").join(script));
    Ok(command)
}

/// Runs a contender that measures itself, and gives the number on the last line that it prints.
pub fn figure_from(command: &mut Command) -> Result<f64> {
    let output = command.stderr(Stdio::inherit()).output()?;
    check_exit(command, output.status)?;
    let text = String::from_utf8(output.stdout)?;
    let last = text.trim_end().lines().last().unwrap_or_default();
    last.trim().parse().map_err(|_| format!("{command:?} printed {last:?}, not a number").into())
}

pub(crate) fn check_exit(command: &Command, status: std::process::ExitStatus) -> Result<()> {
    match status.code() {
        Some(0) => Ok(()),
        Some(SKIPPED_STATUS) => Err(Skipped("it cannot run on this machine".into()).into()),
        _ => Err(format!("{command:?} ended with {status}").into()),
    }
}
