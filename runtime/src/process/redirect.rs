//! Where a child's three streams go. std shows that only in a command's debug form, of which it
//! promises nothing. So the form is compared with samples and never parsed, and a miss is safe:
//! whatever is not recognised goes to std as it is, and serves one run.

use std::io;
use std::iter::zip;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

#[derive(Clone, Copy)]
pub(super) enum Stream {
    Stdin,
    Stdout,
    Stderr,
}

impl Stream {
    pub(super) const ALL: [Self; 3] = [Self::Stdin, Self::Stdout, Self::Stderr];

    pub(super) fn name(self) -> &'static str {
        ["stdin", "stdout", "stderr"][self as usize]
    }

    pub(super) fn set(self, command: &mut Command, target: Stdio) {
        match self {
            Self::Stdin => command.stdin(target),
            Self::Stdout => command.stdout(target),
            Self::Stderr => command.stderr(target),
        };
    }
}

/// What the caller has asked for one stream.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Redirect {
    Unset,
    Inherit,
    Null,
    Piped,
    /// Another of our own standard streams.
    Standard,
    /// A descriptor that the command owns, until the next spawn.
    Descriptor,
    /// A descriptor that has gone to an earlier child.
    Spent,
}

impl Redirect {
    /// The kind of the one sample that `stream` looks like.
    pub(super) fn of(command: &Command, stream: Stream) -> Self {
        static SAMPLES: LazyLock<[[(Redirect, String); 5]; 3]> = LazyLock::new(|| {
            Stream::ALL.map(|stream| {
                [
                    (Redirect::Inherit, look_of(stream, Stdio::inherit())),
                    (Redirect::Null, look_of(stream, Stdio::null())),
                    (Redirect::Piped, look_of(stream, Stdio::piped())),
                    (Redirect::Standard, look_of(stream, io::stdout().into())),
                    (Redirect::Standard, look_of(stream, io::stderr().into())),
                ]
            })
        });
        // Newlines in arguments are escaped there, so no argument can pass for a line of a sample.
        let (form, samples) = (format!("{command:#?}"), &SAMPLES[stream as usize]);
        let heading = samples[0].1.lines().next();
        if !form.lines().any(|line| Some(line) == heading) {
            return Self::Unset;
        }
        let mut alike = samples.iter().filter(|(_, look)| form.contains(look));
        match (alike.next(), alike.next()) {
            (Some(&(kind, _)), None) => kind,
            _ => Self::Descriptor,
        }
    }
}

/// The lines that a command's debug form gains when `stream` is set to `target`.
fn look_of(stream: Stream, target: Stdio) -> String {
    let mut command = Command::new("");
    let blank = format!("{command:#?}");
    stream.set(&mut command, target);
    let form = format!("{command:#?}");
    let same = zip(blank.lines(), form.lines()).take_while(|(a, b)| a == b).count();
    let gained = form.lines().count().saturating_sub(blank.lines().count());
    form.split_inclusive('\n').skip(same).take(gained).collect()
}
