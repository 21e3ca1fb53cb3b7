//! Runs the shell commands on its input, one a line, in parallel. Each one's output is printed in
//! one piece when it ends. Exits with 1 if any failed, and with 2 for a failure of its own.
//!
//! A running job takes two descriptors, so `ulimit -n` bounds `-j`. Jobs run in the background:
//! one that asks the terminal for a password fails, within a second or at its `--timeout`.

use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::num::NonZero;
use std::os::unix::ffi::OsStrExt;
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use futures::future::Fuse;
use futures::stream::FuturesUnordered;
use futures::{AsyncWrite, AsyncWriteExt, FutureExt, StreamExt, select_biased};
use lexopt::prelude::*;
use runtime::process::{Command, Output, describe};
use runtime::stream::StreamReader;

const USAGE: &str = "usage: jobs [-j N] [--timeout SECS] < COMMANDS";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const ERASE_LINE: &str = "\r\x1b[K";

struct Options {
    slots: NonZero<usize>,
    timeout: Option<Duration>,
}

fn main() -> ExitCode {
    let options = parse_args().map_err(|error| io::Error::other(format!("{error} ({USAGE})")));
    match options.and_then(|options| runtime::block_on(run_all(options))) {
        Ok(0) => ExitCode::SUCCESS,
        Ok(_failures) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("jobs: {error}");
            ExitCode::from(2)
        }
    }
}

/// Gives the number of commands that failed.
async fn run_all(options: Options) -> io::Result<usize> {
    let mut screen = Screen::new();
    let mut input = Input {
        reader: StreamReader::new(runtime::io::stdin()),
        line: 0,
        has_ended: false,
        error: None,
    };
    let mut running = FuturesUnordered::new();
    let (mut done, mut failed) = (0, 0);
    while !(input.has_ended && running.is_empty()) {
        screen.progress(done, running.len(), failed).await?;
        let has_room = !input.has_ended && running.len() < options.slots.get();
        let next_script = if has_room { input.next().fuse() } else { Fuse::terminated() };
        select_biased! {
            // As tasks, the jobs go on being read while we wait to print.
            script = pin!(next_script) => {
                running.extend(script.map(|script| runtime::spawn(run_one(script, options.timeout))));
            }
            Finished { output, complaint } = running.select_next_some() => {
                done += 1;
                failed += usize::from(complaint.is_some());
                screen.report(output, complaint).await?;
            }
        }
    }
    screen.report(None, None).await?;
    input.error.map_or(Ok(failed), Err)
}

struct Finished {
    output: Option<Output>,
    complaint: Option<String>,
}

async fn run_one(script: Vec<u8>, timeout: Option<Duration>) -> Finished {
    let mut command = Command::shell(OsStr::from_bytes(&script));
    // With a group each, a signal that ends us also reaches whatever the jobs start.
    command.process_group();
    if let Some(limit) = timeout {
        command.timeout(limit);
    }
    match command.output().await {
        Ok(output) => {
            let script = String::from_utf8_lossy(&script);
            let complaint = format!("`{script}` {}", describe(output.status));
            Finished {
                complaint: (!output.status.success()).then_some(complaint),
                output: Some(output),
            }
        }
        Err(error) => Finished { complaint: Some(error.to_string()), output: error.into_output() },
    }
}

/// The commands. A line that cannot be one ends the input, and the running jobs still finish.
struct Input {
    reader: StreamReader,
    line: usize,
    has_ended: bool,
    error: Option<io::Error>,
}

impl Input {
    /// Cancel-safe, because reading a line is.
    async fn next(&mut self) -> Option<Vec<u8>> {
        let problem = loop {
            let line = self.reader.read_line_bytes().await;
            self.line += 1;
            let line = match line {
                Ok(Some(line)) => line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line),
                Ok(None) => break None,
                Err(error) => break Some(error.to_string()),
            };
            if line.contains(&0) {
                break Some("it holds a NUL byte; if it is UTF-16, save it as UTF-8".into());
            } else if line.contains(&b'\r') {
                break Some("lines must end in LF or CRLF, not in CR".into());
            } else if !line.trim_ascii().is_empty() {
                return Some(line.to_vec());
            }
        };
        self.has_ended = true;
        self.error =
            problem.map(|why| io::Error::other(format!("cannot read line {}: {why}", self.line)));
        None
    }
}

/// Our stdout and stderr, with a line of progress at the bottom if stderr is a terminal.
struct Screen {
    stdout: runtime::io::Stdout,
    stderr: runtime::io::Stderr,
    is_terminal: bool,
    shows_stdout: bool,
}

impl Screen {
    fn new() -> Self {
        let is_terminal = io::stderr().is_terminal();
        let shows_stdout = is_terminal && io::stdout().is_terminal();
        let (stdout, stderr) = (runtime::io::stdout(), runtime::io::stderr());
        Self { stdout, stderr, is_terminal, shows_stdout }
    }

    async fn progress(&mut self, done: usize, running: usize, failed: usize) -> io::Result<()> {
        if !self.is_terminal || running == 0 {
            return Ok(());
        }
        let line = format!("{ERASE_LINE}{done} done, {running} running, {failed} failed");
        print(&mut self.stderr, line.as_bytes()).await
    }

    async fn report(
        &mut self,
        output: Option<Output>,
        complaint: Option<String>,
    ) -> io::Result<()> {
        if self.is_terminal {
            print(&mut self.stderr, ERASE_LINE.as_bytes()).await?;
        }
        if let Some(Output { stdout, stderr, .. }) = output {
            print(&mut self.stdout, &stdout).await?;
            print(&mut self.stderr, &stderr).await?;
            // The progress would erase a last line that has no ending, and a complaint would join it.
            let last = stderr.last().or(stdout.last().filter(|_| self.shows_stdout));
            let needs_ending = self.is_terminal || complaint.is_some();
            if needs_ending && last.is_some_and(|&byte| byte != b'\n') {
                print(&mut self.stderr, b"\n").await?;
            }
        }
        let complaint = complaint.map(|text| format!("jobs: {text}\n")).unwrap_or_default();
        print(&mut self.stderr, complaint.as_bytes()).await
    }
}

async fn print(to: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) -> io::Result<()> {
    to.write_all(bytes).await?;
    to.flush().await
}

fn parse_args() -> Result<Options, lexopt::Error> {
    let slots = std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN);
    let mut options = Options { slots, timeout: None };
    let mut args = lexopt::Parser::from_env();
    while let Some(arg) = args.next()? {
        match arg {
            Short('j') => options.slots = args.value()?.parse_with(count)?,
            Long("timeout") => options.timeout = Some(args.value()?.parse_with(seconds)?),
            Short('h') | Long("help") => {
                println!("{USAGE}");
                std::process::exit(0);
            }
            other => return Err(other.unexpected()),
        }
    }
    Ok(options)
}

fn count(text: &str) -> Result<NonZero<usize>, &'static str> {
    text.parse().or(Err("-j takes a whole number above 0"))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let limit = text.parse().ok().and_then(|secs| Duration::try_from_secs_f64(secs).ok());
    limit.filter(|limit| !limit.is_zero()).ok_or("--timeout takes a number of seconds above 0")
}
