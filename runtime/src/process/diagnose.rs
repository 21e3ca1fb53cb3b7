//! Puts a command, and a failure to start it, into words. The system gives the same "not found" for
//! a missing program, directory and interpreter, so after a failure we look for ourselves.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::iter;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::error::{Error, Reason};

pub(super) const SHELL: &str = "/bin/sh";

/// The command on one line, quoted as for a shell, and cut short if it is very long. The
/// environment is left out, because it often holds secrets.
pub(super) fn command_line(command: &Command) -> String {
    const MAX_LEN: usize = 400;

    let words: Vec<&OsStr> = iter::once(command.get_program()).chain(command.get_args()).collect();
    let mut line = match words[..] {
        [shell, flag, script, name] if [shell, flag, name] == [SHELL, "-c", "sh"] => {
            script.to_string_lossy().into_owned()
        }
        _ => words.into_iter().map(quoted).collect::<Vec<_>>().join(" "),
    };
    if line.len() > MAX_LEN {
        line.truncate(line.floor_char_boundary(MAX_LEN));
        line.push('…');
    }
    if line.contains(char::is_control) {
        let shown = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.into() };
        line = line.chars().map(shown).collect();
    }
    line
}

fn quoted(word: &OsStr) -> Cow<'_, str> {
    let word = word.to_string_lossy();
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "%+,-./:=@_".contains(c)) {
        return word;
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}

/// Works out why spawning `command` gave `error`.
pub(super) fn spawn_error(command: &mut Command, error: io::Error) -> Error {
    let search_path = search_path(command);
    let (reason, why) = bad_directory(command)
        .or_else(|| bad_program(command, search_path.as_deref(), &error))
        .unwrap_or_else(|| (Reason::Other, error.to_string()));
    Error::caused(reason, format!("cannot run `{}`: {why}", command_line(command)), error)
}

fn bad_directory(command: &Command) -> Option<(Reason, String)> {
    let directory = command.get_current_dir()?;
    // Looking up "." in it takes the same permission as entering it.
    let problem = match fs::metadata(directory).and_then(|_| fs::metadata(directory.join("."))) {
        Ok(_) => return None,
        Err(error) if error.kind() == ErrorKind::NotFound => "does not exist".to_owned(),
        Err(error) if error.kind() == ErrorKind::NotADirectory => "is not a directory".to_owned(),
        Err(error) => format!("cannot be entered: {error}"),
    };
    Some((Reason::BadDirectory, format!("the working directory {directory:?} {problem}")))
}

fn bad_program(
    command: &Command,
    search_path: Option<&OsStr>,
    error: &io::Error,
) -> Option<(Reason, String)> {
    let program = command.get_program();
    Some(match (error.raw_os_error()?, locate(command, search_path)) {
        (libc::ENOENT | libc::ENOTDIR | libc::EACCES, None) => {
            if is_path(program) && error.kind() == ErrorKind::PermissionDenied {
                return None;
            }
            let place = match search_path {
                _ if is_path(program) => "",
                Some(_) => " on PATH",
                None => ", and the command's environment has no PATH",
            };
            let hint = match program.as_bytes().contains(&b' ') {
                true => " (give arguments with `arg`, or a shell's line to `Command::shell`)",
                false => "",
            };
            (Reason::ProgramNotFound, format!("the program {program:?} was not found{place}{hint}"))
        }
        (libc::ENOENT, Some(path)) => {
            let named = interpreter(&path).map(|name| format!(" {name:?}")).unwrap_or_default();
            (
                Reason::InterpreterNotFound,
                format!("the interpreter{named} of {path:?} was not found"),
            )
        }
        (libc::EACCES, Some(path)) => {
            let why = if path.is_dir() { "it is a directory" } else { "permission denied" };
            (Reason::NotExecutable, format!("{path:?} is not executable: {why}"))
        }
        (libc::ENOEXEC, Some(path)) => {
            let why = "it has no #! line, and is no program for this machine";
            (Reason::NotExecutable, format!("{path:?} is not executable: {why}"))
        }
        _ => return None,
    })
}

fn is_path(program: &OsStr) -> bool {
    program.as_bytes().contains(&b'/')
}

/// The file that the child would have tried to execute, if there is one.
fn locate(command: &Command, search_path: Option<&OsStr>) -> Option<PathBuf> {
    let program = command.get_program();
    let directory = command.get_current_dir().unwrap_or(Path::new(""));
    if is_path(program) {
        return Some(directory.join(program)).filter(|path| path.exists());
    }
    std::env::split_paths(search_path?)
        .map(|entry| directory.join(entry).join(program))
        .find(|path| path.is_file())
}

/// The child's `PATH`, which is where its program is looked up.
fn search_path(command: &mut Command) -> Option<OsString> {
    // std has no getter for `env_clear`, but notes no removal after one. No variable has this name.
    let clears_env = command.env_remove("=").get_envs().all(|(name, _)| name != "=");
    match command.get_envs().find(|&(name, _)| name == "PATH") {
        Some((_, value)) => value.map(OsStr::to_owned),
        None if clears_env => None,
        None => std::env::var_os("PATH"),
    }
}

/// The first word of a script's `#!` line. A carriage return is part of it, as for the kernel.
fn interpreter(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(256).read_to_end(&mut start).ok()?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    line.split([' ', '\t', '\n']).find(|word| !word.is_empty()).map(str::to_owned)
}
