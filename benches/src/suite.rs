//! Running workloads. Contenders take turns within each round, and each round starts with the next
//! of them, so that a machine that drifts favours none.

use std::process::ExitCode;

use crate::options::{self, Options};
use crate::results::{Entry, Goal, Measurement, Side, Target, Topic};
use crate::{Core, Result, Skipped, Unit, pin, sys};

/// The workloads of one topic binary.
pub struct Suite {
    options: &'static Options,
    topic: Topic,
    matched: bool,
    failed: bool,
}

impl Suite {
    /// Reads the command line. `title` heads this topic's table in the book.
    pub fn new(title: &str) -> Self {
        let options = options::from_args();
        if cfg!(debug_assertions) {
            eprintln!("warning: built without --release, so the figures mean nothing");
        }
        sys::allow_many_descriptors().expect("a soft limit may rise to the hard one");
        let topic = Topic { title: title.into(), quick: options.quick, workloads: Vec::new() };
        Self { options, topic, matched: false, failed: false }
    }

    /// Begins a workload. Its name says what is done and at what size.
    pub fn workload(&mut self, name: impl Into<String>, unit: Unit) -> Workload<'_> {
        let (entries, targets) = (Vec::new(), Vec::new());
        let measurement =
            Measurement { name: name.into(), unit, headline: false, entries, targets };
        Workload { suite: self, measurement, samplers: Vec::new(), rounds: 7, pinned: false }
    }

    /// Saves the results if asked to. A contender that failed fails the run; a missed target does
    /// not, because it may be the machine's doing.
    pub fn finish(self) -> ExitCode {
        if !self.matched {
            eprintln!("no workload matches; --list prints their names");
            return ExitCode::FAILURE;
        }
        if let Some(path) = &self.options.json {
            let json = serde_json::to_string_pretty(&self.topic).expect("results are plain data");
            if let Err(error) = std::fs::write(path, json) {
                eprintln!("cannot write {}: {error}", path.display());
                return ExitCode::FAILURE;
            }
        }
        if self.failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }
}

type Sampler<'a> = Box<dyn FnMut() -> Result<f64> + 'a>;

/// One job, the contenders that do it, and selio's targets among them.
#[must_use = "a workload does nothing until it is run"]
pub struct Workload<'a> {
    suite: &'a mut Suite,
    measurement: Measurement,
    samplers: Vec<Sampler<'a>>,
    rounds: usize,
    pinned: bool,
}

impl<'a> Workload<'a> {
    /// Adds a contender. `sample` does the job once, checks the result, and gives one figure.
    ///
    /// Names that begin with "selio" are ours, and all others are peers. Put ours first: ratios and
    /// targets are about the first contender.
    pub fn contender(self, name: &str, sample: impl FnMut() -> Result<f64> + 'a) -> Self {
        let side = if name.starts_with("selio") { Side::Ours } else { Side::Peer };
        self.enter(name, side, Box::new(sample))
    }

    /// Adds a bare program or an ideal, which never counts as the best peer.
    pub fn floor(self, name: &str, sample: impl FnMut() -> Result<f64> + 'a) -> Self {
        self.enter(name, Side::Floor, Box::new(sample))
    }

    /// The first contender should be `times` as good as `other`. "Within 5%" is 0.95.
    pub fn target(self, times: f64, other: &str) -> Self {
        self.aim(None, Goal::Times(times, other.into()))
    }

    /// The contender `subject` should be `times` as good as `other`.
    pub fn target_for(self, subject: &str, times: f64, other: &str) -> Self {
        self.aim(Some(subject), Goal::Times(times, other.into()))
    }

    /// The first contender should be `times` as good as the best peer. "No peer ahead" is 1.
    pub fn target_best(self, times: f64) -> Self {
        self.aim(None, Goal::TimesBest(times))
    }

    /// The first contender should reach `figure`, for what does not depend on the machine's speed.
    pub fn target_figure(self, figure: f64) -> Self {
        self.aim(None, Goal::Figure(figure))
    }

    /// Takes this many samples of each contender instead of 7. `--quick` takes at most 2.
    pub fn rounds(self, rounds: usize) -> Self {
        Self { rounds, ..self }
    }

    /// Runs the contenders on [`Core::Measured`], with any thread or process that they start.
    pub fn pinned(self) -> Self {
        Self { pinned: true, ..self }
    }

    /// Puts this workload in the book's chart, if `headline` is true.
    pub fn headline(mut self, headline: bool) -> Self {
        self.measurement.headline = headline;
        self
    }

    /// Measures and prints, unless the command line leaves this workload out.
    ///
    /// # Panics
    ///
    /// If a target names a contender that was not added.
    pub fn run(mut self) {
        self.check_targets();
        let options = self.suite.options;
        if !options.workloads.passes(&self.measurement.name) {
            return;
        }
        self.suite.matched = true;
        if options.list {
            return println!("{}", self.measurement.name);
        }
        let _pinned = self.pinned.then(|| pin(Core::Measured));
        let usual = if options.quick { self.rounds.min(2) } else { self.rounds };
        let count = self.samplers.len();
        for round in 0..options.rounds.unwrap_or(usual) {
            (0..count).for_each(|turn| self.sample((round + turn) % count));
        }
        self.measurement.entries.retain(|entry| options.contenders.passes(&entry.name));
        println!("{}", self.measurement);
        self.suite.topic.workloads.push(self.measurement);
    }

    fn sample(&mut self, index: usize) {
        let entry = &mut self.measurement.entries[index];
        if entry.absence.is_some() || !self.suite.options.contenders.passes(&entry.name) {
            return;
        }
        let error = match self.samplers[index]() {
            Ok(figure) if figure.is_finite() => return entry.samples.push(figure),
            Ok(figure) => format!("it measured {figure}").into(),
            Err(error) => error,
        };
        let skipped = error.is::<Skipped>();
        self.suite.failed |= !skipped;
        entry.samples.clear();
        entry.absence = Some(format!("{}: {error}", if skipped { "skipped" } else { "FAILED" }));
    }

    fn enter(mut self, name: &str, side: Side, sampler: Sampler<'a>) -> Self {
        let entry = Entry { name: name.into(), side, samples: Vec::new(), absence: None };
        self.measurement.entries.push(entry);
        self.samplers.push(sampler);
        self
    }

    fn aim(mut self, subject: Option<&str>, goal: Goal) -> Self {
        let first = self.measurement.entries.first().expect("contenders come before targets");
        let subject = subject.unwrap_or(&first.name).into();
        self.measurement.targets.push(Target { subject, goal });
        self
    }

    fn check_targets(&self) {
        let Measurement { name: workload, entries, targets, .. } = &self.measurement;
        for Target { subject, goal } in targets {
            let other = if let Goal::Times(_, other) = goal { other } else { subject };
            for name in [subject, other] {
                let known = entries.iter().any(|entry| entry.name == *name);
                assert!(known, "a target of {workload:?} names {name:?}, which does not compete");
            }
        }
    }
}
