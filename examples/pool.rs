//! Counts the words in each file, on every core: `pool FILE…`
//!
//! Prints a line a file, in the order given, and exits 1 if any file could not be read.

use std::collections::HashMap;
use std::error::Error;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use futures::StreamExt;
use runtime::pool::{self, Pool, Worker};
use serde::{Deserialize, Serialize};

// ANCHOR: worker
struct WordCount;

#[derive(Serialize, Deserialize)]
struct Summary {
    words: u64,
    distinct: usize,
    commonest: Option<(String, u64)>,
}

impl Worker for WordCount {
    const NAME: &'static str = "word-count";
    type Config = ();
    type Input = OsString;
    type Output = Result<Summary, String>;

    fn init((): ()) -> Result<Self, Box<dyn Error>> {
        Ok(WordCount)
    }

    fn run(&mut self, path: OsString) -> Self::Output {
        summarize(path.as_ref()).map_err(|error| error.to_string())
    }
}
// ANCHOR_END: worker

/// A word is a run of letters and digits, in any case.
fn summarize(path: &Path) -> io::Result<Summary> {
    if ["/dev/stdin", "/dev/fd/0"].map(Path::new).contains(&path) {
        return Err(io::Error::other("workers have no standard input: name a file"));
    }
    let mut counts = HashMap::<String, u64>::new();
    for line in BufReader::new(File::open(path)?).split(b'\n') {
        let line = line?;
        let text = String::from_utf8_lossy(&line);
        for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
            *counts.entry(word.to_lowercase()).or_default() += 1;
        }
    }
    Ok(Summary {
        words: counts.values().sum(),
        distinct: counts.len(),
        commonest: counts.into_iter().max_by(|(a, m), (b, n)| m.cmp(n).then(b.cmp(a))),
    })
}

// ANCHOR: main
fn main() -> ExitCode {
    pool::worker_entry::<WordCount>();

    let paths: Vec<OsString> = std::env::args_os().skip(1).collect();
    if paths.is_empty() {
        eprintln!("usage: pool FILE…");
        return ExitCode::from(2);
    }
    runtime::block_on(count_all(&paths)).unwrap_or_else(|error| {
        eprintln!("pool: {error}");
        ExitCode::FAILURE
    })
}

async fn count_all(paths: &[OsString]) -> io::Result<ExitCode> {
    let pool = Pool::<WordCount>::builder(()).start().await?;
    let mut answers = pool.imap(paths.iter().cloned());
    let mut status = ExitCode::SUCCESS;
    for (done, path) in paths.iter().enumerate() {
        show_progress(&format!("{done} of {} files", paths.len()));
        let answer = answers.next().await.expect("every input gets an answer");
        show_progress("");
        // A crash costs one file, just as an unreadable one does.
        match answer.unwrap_or_else(|crash| Err(crash.to_string())) {
            Ok(summary) => print(path.as_ref(), summary)?,
            Err(error) => {
                eprintln!("pool: {}: {error}", path.display());
                status = ExitCode::FAILURE;
            }
        }
    }
    pool.join().await;
    Ok(status)
}
// ANCHOR_END: main

fn print(path: &Path, Summary { words, distinct, commonest }: Summary) -> io::Result<()> {
    let commonest = commonest.map(|(word, count)| format!(", most often \"{word}\" ({count})"));
    let (path, commonest) = (path.display(), commonest.unwrap_or_default());
    writeln!(io::stdout(), "{path}: {words} words, {distinct} distinct{commonest}")
}

/// Replaces the terminal's last line, if there is a terminal.
fn show_progress(text: &str) {
    if io::stderr().is_terminal() {
        eprint!("\r\x1b[K{text}");
    }
}
