//! Feeds its own input to a program, and then writes out what the program printed.
//!
//! It exits as the program did, with 128+N for signal N. As with `timeout(1)`, 124 means a timeout,
//! 125 a failure of its own, 126 a program that cannot be run, and 127 one that was not found.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;
use std::time::Duration;

use lexopt::prelude::*;
use runtime::process::{Command, Error, Output, Reason, Stdio};

const USAGE: &str = "usage: communicate [--timeout SECS] -- PROGRAM ARG...";

fn main() -> ExitCode {
    let command = match parse_args() {
        Ok(command) => command,
        Err(error) => {
            eprintln!("communicate: {error} ({USAGE})");
            return ExitCode::from(125);
        }
    };
    let result = runtime::block_on(run(command));
    // Even after a timeout, there is the output so far.
    if let Some(output) = result.as_ref().map_or_else(Error::output, Some)
        && let Err(error) = print(output)
    {
        eprintln!("communicate: cannot write the output: {error}");
        return ExitCode::from(125);
    }
    ExitCode::from(match result {
        Ok(Output { status, .. }) => {
            status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(125) as u8
        }
        Err(error) => {
            let last = error.output().and_then(|output| output.stderr.last());
            let ending = if last.is_some_and(|&byte| byte != b'\n') { "\n" } else { "" };
            eprintln!("{ending}communicate: {error}");
            match error.reason() {
                Reason::TimedOut => 124,
                Reason::NotExecutable => 126,
                Reason::ProgramNotFound | Reason::InterpreterNotFound => 127,
                _ => 125,
            }
        }
    })
}

async fn run(mut command: Command) -> Result<Output, Error> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    child.feed(runtime::io::stdin())?;
    child.finish().await
}

fn print(output: &Output) -> std::io::Result<()> {
    std::io::stdout().write_all(&output.stdout)?;
    std::io::stdout().flush()?;
    std::io::stderr().write_all(&output.stderr)
}

fn parse_args() -> Result<Command, lexopt::Error> {
    let mut args = lexopt::Parser::from_env();
    let mut timeout = None;
    loop {
        match args.next()?.ok_or("no program to run")? {
            Long("timeout") => timeout = Some(args.value()?.parse_with(seconds)?),
            Short('h') | Long("help") => {
                println!("{USAGE}");
                std::process::exit(0);
            }
            Value(program) => {
                let mut command = Command::new(program);
                command.args(args.raw_args()?);
                if let Some(limit) = timeout {
                    command.timeout(limit);
                }
                return Ok(command);
            }
            other => return Err(other.unexpected()),
        }
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let limit = text.parse().ok().and_then(|secs| Duration::try_from_secs_f64(secs).ok());
    limit.filter(|limit| !limit.is_zero()).ok_or("--timeout takes a number of seconds above 0")
}
