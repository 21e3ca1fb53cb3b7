//! Runs the topic binaries one after another, sums up their targets, and can rewrite the book's
//! figures and chart. Each topic's latest results are kept in `target/release/results`.

mod chart;
mod figures;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Instant;

use harness::results::{Outcome, Topic};
use harness::{Result, cargo_build};
use lexopt::prelude::*;

const BENCHES: &str = env!("CARGO_MANIFEST_DIR");

const USAGE: &str = "\
options: [--quick] [--book] [--saved] [TOPIC]...

  TOPIC    run only these topics
  --quick  fewer and shorter rounds: checks everything, measures roughly
  --book   rewrite the book's figures and chart from every topic's latest results
  --saved  run nothing, and report the latest results";

/// The order of the report, from the bottom of the library up. Other topics follow these.
const ORDER: [&str; 9] =
    ["selectors", "tasks", "sync", "echo", "net", "streams", "http", "process", "pool"];

#[derive(Default)]
struct Options {
    quick: bool,
    book: bool,
    saved: bool,
    topics: Vec<String>,
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let known = known_topics()?;
    let options = parse(&known).map_err(|error| format!("{error}\n{USAGE}"))?;
    let chosen = if options.topics.is_empty() { &known } else { &options.topics };

    let mut failed = Vec::new();
    for topic in chosen.iter().filter(|_| !options.saved) {
        if let Err(error) = measure(topic, options.quick) {
            failed.push(format!("{topic} failed: {error}"));
        }
    }
    if !failed.is_empty() {
        return Err(failed.join("\n").into());
    }
    summarise(&load(chosen)?);
    if options.book {
        write_book(&load(&known)?)?;
    }
    Ok(())
}

fn parse(known: &[String]) -> Result<Options> {
    let mut options = Options::default();
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("quick") => options.quick = true,
            Long("book") => options.book = true,
            Long("saved") => options.saved = true,
            Long("help") | Short('h') => {
                println!("{USAGE}");
                std::process::exit(0);
            }
            Value(topic) => options.topics.push(topic.string()?),
            _ => return Err(argument.unexpected().into()),
        }
    }
    if let Some(unknown) = options.topics.iter().find(|topic| !known.contains(topic)) {
        return Err(format!("no topic {unknown:?}; there are {}", known.join(", ")).into());
    }
    if options.quick && options.book {
        return Err("--quick is too rough for --book".into());
    }
    Ok(options)
}

/// Every binary of this package but this one.
fn known_topics() -> Result<Vec<String>> {
    let mut topics = Vec::new();
    for entry in fs::read_dir(Path::new(BENCHES).join("src/bin"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|end| end == "rs") || path.join("main.rs").exists() {
            topics.extend(path.file_stem().map(|stem| stem.to_string_lossy().into_owned()));
        }
    }
    topics.retain(|topic| topic != env!("CARGO_BIN_NAME"));
    topics.sort();
    topics.sort_by_key(|topic| ORDER.iter().position(|name| name == topic).unwrap_or(ORDER.len()));
    Ok(topics)
}

fn results_path(topic: &str) -> Result<PathBuf> {
    let folder = std::env::current_exe()?.with_file_name("results");
    fs::create_dir_all(&folder)?;
    Ok(folder.join(format!("{topic}.json")))
}

fn measure(topic: &str, quick: bool) -> Result<()> {
    println!("━━ {topic}\n");
    let program = cargo_build(&["--bin", topic])?.join(topic);
    let results = results_path(topic)?;
    let start = Instant::now();
    let status = Command::new(program)
        .args(quick.then_some("--quick"))
        .arg("--json")
        .arg(&results)
        .status()?;
    println!("{topic} took {:.0?}\n", start.elapsed());
    if !status.success() {
        // Neither these results nor older ones may reach the book.
        if results.exists() {
            fs::remove_file(&results)?;
        }
        return Err(status.to_string().into());
    }
    Ok(())
}

fn load(topics: &[String]) -> Result<Vec<Topic>> {
    let load = |topic: &String| -> Result<Topic> {
        let json = fs::read(results_path(topic)?)
            .map_err(|error| format!("no results of {topic}, so run it first: {error}"))?;
        Ok(serde_json::from_slice(&json)?)
    };
    topics.iter().map(load).collect()
}

fn summarise(topics: &[Topic]) {
    println!("━━ targets\n");
    let (mut met, mut all) = (0, 0);
    for workload in topics.iter().flat_map(|topic| &topic.workloads) {
        for verdict in workload.verdicts() {
            println!("{:20}  {}: {}", verdict.outcome, workload.name, verdict.text);
            met += usize::from(verdict.outcome == Outcome::Met);
            all += 1;
        }
    }
    println!("\n{met} of {all} targets met");
}

fn write_book(topics: &[Topic]) -> Result<()> {
    if let Some(topic) = topics.iter().find(|topic| topic.quick) {
        return Err(format!("the results under {:?} are from a --quick run", topic.title).into());
    }
    let files = [
        ("manual/figures.md", figures::markdown(topics)?),
        ("images/benchmarks.svg", chart::svg(topics)?),
    ];
    for (name, text) in files {
        let path = Path::new(BENCHES).join("../book/src").join(name);
        fs::create_dir_all(path.parent().expect("the name has a folder"))?;
        fs::write(&path, text)?;
        println!("wrote book/src/{name}");
    }
    Ok(())
}
