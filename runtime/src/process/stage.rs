//! One program to start, and where its three streams go. After a spawn, the std command inside
//! holds no descriptor: a stray copy of a pipe's end would hide the end of that pipe.

use std::io::{self, PipeWriter};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use super::diagnose::{command_line, spawn_error};
use super::error::Error;
use super::redirect::{Redirect, Stream};
use crate::sys::process::{self as sys, Pid};

#[derive(Debug)]
pub(super) struct Stage {
    pub(super) command: Command,
    redirects: [Redirect; 3],
    pub(super) merges_stderr: bool,
    /// Two things that a std command cannot be told to forget.
    has_merge_hook: bool,
    has_group: bool,
}

impl Stage {
    pub(super) fn new(command: Command, redirects: [Redirect; 3]) -> Self {
        Self { command, redirects, merges_stderr: false, has_merge_hook: false, has_group: false }
    }

    pub(super) fn redirect(&self, stream: Stream) -> Redirect {
        self.redirects[stream as usize]
    }

    pub(super) fn set(&mut self, stream: Stream, target: Stdio) {
        stream.set(&mut self.command, target);
        self.redirects[stream as usize] = match Redirect::of(&self.command, stream) {
            Redirect::Unset => Redirect::Descriptor,
            known => known,
        };
    }

    pub(super) fn misuse(&self, stream: Stream, problem: &str) -> Error {
        let (command, stream) = (command_line(&self.command), stream.name());
        Error::misuse(format!("cannot run `{command}`: its {stream} {problem}"))
    }

    /// A stderr that goes wherever stdout goes: into `pipe`, if we made one for it.
    pub(super) fn merged_stderr(&mut self, pipe: Option<&PipeWriter>) -> io::Result<Stdio> {
        Ok(match (pipe, self.redirect(Stream::Stdout)) {
            (Some(pipe), _) => pipe.try_clone()?.into(),
            (None, Redirect::Unset | Redirect::Inherit) => io::stdout().into(),
            (None, Redirect::Null) => Stdio::null(),
            // A descriptor inside a `Stdio` is out of our reach, so the child must copy it.
            (None, _) => {
                if !std::mem::replace(&mut self.has_merge_hook, true) {
                    sys::merge_stderr_after_fork(&mut self.command);
                }
                Stdio::inherit()
            }
        })
    }

    /// Starts the program in `group` (0 for a new one), with `wiring` in place of its own streams.
    pub(super) fn spawn(
        &mut self,
        wiring: [Option<Stdio>; 3],
        group: Option<Pid>,
    ) -> Result<Child, Error> {
        let wired = wiring.each_ref().map(Option::is_some);
        let is_spent =
            |&stream: &Stream| self.redirect(stream) == Redirect::Spent && !wired[stream as usize];
        if let Some(stream) = Stream::ALL.into_iter().find(is_spent) {
            return Err(self.misuse(stream, "was used up by an earlier run, so set it again"));
        }
        if group.is_some() || self.has_group {
            self.command.process_group(group.map_or_else(|| sys::group_of(0), Ok)?);
            self.has_group = true;
        }
        for (stream, target) in Stream::ALL.into_iter().zip(wiring) {
            target.into_iter().for_each(|target| stream.set(&mut self.command, target));
        }

        let spawned = self.command.spawn();

        for (stream, redirect) in Stream::ALL.into_iter().zip(&mut self.redirects) {
            if *redirect == Redirect::Descriptor {
                *redirect = Redirect::Spent;
            }
            if *redirect == Redirect::Spent || wired[stream as usize] {
                stream.set(&mut self.command, Stdio::inherit());
            }
        }
        spawned.map_err(|error| spawn_error(&mut self.command, error))
    }
}
