//! The command line that every topic binary shares, parsed once.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use lexopt::prelude::*;

const USAGE: &str = "\
options: [--quick] [--rounds N] [--only CONTENDER]... [--json FILE] [--list] [FILTER]...

  FILTER            run only the workloads whose names contain this
  --quick           fewer and shorter rounds: checks everything, measures roughly
  --rounds N        samples of each contender
  --only CONTENDER  run only the contenders whose names contain this
  --json FILE       save the results
  --list            print the workloads' names";

#[derive(Default)]
pub(crate) struct Options {
    pub quick: bool,
    pub list: bool,
    pub rounds: Option<usize>,
    pub json: Option<PathBuf>,
    pub workloads: Filter,
    pub contenders: Filter,
}

/// Parts of names. With none, every name passes.
#[derive(Default)]
pub(crate) struct Filter(Vec<String>);

impl Filter {
    pub fn passes(&self, name: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|part| name.contains(part))
    }
}

static OPTIONS: OnceLock<Options> = OnceLock::new();

/// Reads the command line, or ends the process with the usage.
pub(crate) fn from_args() -> &'static Options {
    OPTIONS.get_or_init(|| {
        parse().unwrap_or_else(|error| {
            eprintln!("{error}\n{USAGE}");
            std::process::exit(2)
        })
    })
}

fn parse() -> Result<Options, lexopt::Error> {
    let mut options = Options::default();
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("quick") => options.quick = true,
            Long("list") => options.list = true,
            Long("rounds") => {
                options.rounds = Some(parser.value()?.parse::<std::num::NonZeroUsize>()?.get());
            }
            Long("json") => options.json = Some(parser.value()?.into()),
            Long("only") => options.contenders.0.push(parser.value()?.string()?),
            Long("help") | Short('h') => {
                println!("{USAGE}");
                std::process::exit(0);
            }
            Value(part) => options.workloads.0.push(part.string()?),
            _ => return Err(argument.unexpected()),
        }
    }
    Ok(options)
}

/// Whether `--quick` was given. Always false in a child process that plays a role.
pub fn is_quick() -> bool {
    OPTIONS.get().is_some_and(|options| options.quick)
}

/// How long one sample should take: 100 ms, or 25 ms with `--quick`.
pub fn sample_time() -> Duration {
    Duration::from_millis(if is_quick() { 25 } else { 100 })
}
