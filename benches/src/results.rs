//! What a run measured, as it is saved in JSON, and the verdicts that follow from it. Only samples
//! and targets are stored; medians and ratios are always worked out from them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Unit, percentile};

/// The results of one topic binary.
#[derive(Debug, Deserialize, Serialize)]
pub struct Topic {
    /// The heading that its results stand under.
    pub title: String,
    /// Whether it ran with `--quick`.
    pub quick: bool,
    /// Its workloads, in the order that they ran.
    pub workloads: Vec<Measurement>,
}

/// The results of one workload.
#[derive(Debug, Deserialize, Serialize)]
pub struct Measurement {
    /// What was done, and at what size.
    pub name: String,
    /// What the samples mean.
    pub unit: Unit,
    /// Whether it belongs in the chart.
    pub headline: bool,
    /// The contenders, the one that targets are about by default first.
    pub entries: Vec<Entry>,
    /// What selio aims for.
    pub targets: Vec<Target>,
}

/// One contender's results.
#[derive(Debug, Deserialize, Serialize)]
pub struct Entry {
    /// Its name.
    pub name: String,
    /// Whose it is.
    pub side: Side,
    /// One figure a round. Empty if it did not run.
    pub samples: Vec<f64>,
    /// Why it did not run: "skipped: …" or "FAILED: …".
    pub absence: Option<String>,
}

/// Whose a contender is.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Side {
    /// selio's.
    Ours,
    /// Another library's.
    Peer,
    /// Nobody's: a bare program, or an ideal, that shows how much there is to gain.
    Floor,
}

/// An aim for one contender.
#[derive(Debug, Deserialize, Serialize)]
pub struct Target {
    /// The contender that it is about.
    pub subject: String,
    /// What that has to reach.
    pub goal: Goal,
}

/// What a contender has to reach.
#[derive(Debug, Deserialize, Serialize)]
pub enum Goal {
    /// This many times as good as the named contender.
    Times(f64, String),
    /// This many times as good as the best peer.
    TimesBest(f64),
    /// This figure, or a better one.
    Figure(f64),
}

/// How a target fared.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// The medians meet it.
    Met,
    /// The medians miss it, but our better quartile and their worse one meet it.
    WithinNoise,
    /// It is missed.
    Missed,
    /// A contender that it needs did not run.
    NotMeasured,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Met => "met",
            Self::WithinNoise => "missed, within noise",
            Self::Missed => "MISSED",
            Self::NotMeasured => "not measured",
        })
    }
}

/// A target held against the samples.
pub struct Verdict {
    /// The comparison in words: "selio 5.41× tokio (target 4×)".
    pub text: String,
    /// How it fared.
    pub outcome: Outcome,
}

impl Entry {
    /// The median sample, if it ran.
    pub fn median(&self) -> Option<f64> {
        (!self.samples.is_empty()).then(|| percentile(&self.samples, 50.0))
    }
}

impl Measurement {
    /// Each contender that ran, with its median.
    pub fn medians(&self) -> impl Iterator<Item = (&Entry, f64)> {
        self.entries.iter().filter_map(|entry| Some((entry, entry.median()?)))
    }

    /// The peer with the best median.
    pub fn best_peer(&self) -> Option<(&Entry, f64)> {
        let peers = self.medians().filter(|(entry, _)| entry.side == Side::Peer);
        peers.max_by(|a, b| self.unit.advantage(a.1, b.1).total_cmp(&1.0))
    }

    /// How each target fared.
    pub fn verdicts(&self) -> impl Iterator<Item = Verdict> {
        self.targets.iter().map(|target| {
            self.judge(target).unwrap_or_else(|| Verdict {
                text: match &target.goal {
                    Goal::Times(times, peer) => format!("target {times}× {peer}"),
                    Goal::TimesBest(times) => format!("target {times}× the best peer"),
                    Goal::Figure(figure) => format!("target {}", self.unit.format(*figure)),
                },
                outcome: Outcome::NotMeasured,
            })
        })
    }

    fn judge(&self, Target { subject, goal }: &Target) -> Option<Verdict> {
        let find = |name: &str| self.medians().find(|(entry, _)| entry.name == name);
        let (ours, our_median) = find(subject)?;
        let against = |times: f64, (peer, median): (&Entry, f64)| {
            let ratio = self.unit.advantage(our_median, median);
            let text = format!("{subject} {ratio:.2}× {} (target {times}×)", peer.name);
            (text, times, peer.samples.clone())
        };
        let (text, times, theirs) = match goal {
            Goal::Times(times, peer) => against(*times, find(peer)?),
            Goal::TimesBest(times) => against(*times, self.best_peer()?),
            Goal::Figure(figure) => {
                let [got, aim] = [our_median, *figure].map(|value| self.unit.format(value));
                (format!("{subject} {got} (target {aim})"), 1.0, vec![*figure])
            }
        };
        let meets = |percent: f64| {
            let ours = percentile(&ours.samples, percent);
            // Memory that shrank gives a figure below zero, of which a ratio means nothing.
            self.unit.advantage(ours.max(0.0), percentile(&theirs, 100.0 - percent)) >= times
        };
        let outcome = if meets(50.0) {
            Outcome::Met
        } else if meets(if self.unit.more_is_better() { 75.0 } else { 25.0 }) {
            Outcome::WithinNoise
        } else {
            Outcome::Missed
        };
        Some(Verdict { text, outcome })
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}", self.name, self.unit.label())?;
        let width = self.entries.iter().map(|entry| entry.name.len()).max().unwrap_or(0);
        let first = self.entries.first().and_then(Entry::median);
        for (index, entry) in self.entries.iter().enumerate() {
            write!(f, "  {:width$}  ", entry.name)?;
            let Some(median) = entry.median() else {
                writeln!(f, "{}", entry.absence.as_deref().unwrap_or_default())?;
                continue;
            };
            let spread = percentile(&entry.samples, 75.0) - percentile(&entry.samples, 25.0);
            let percent = if spread == 0.0 { 0.0 } else { 50.0 * spread / median.abs() };
            write!(f, "{:>9} ±{percent:2.0}%", self.unit.format(median))?;
            match first {
                Some(first) if index > 0 => {
                    writeln!(f, " {:6.2}×", self.unit.advantage(first, median))?
                }
                _ => writeln!(f)?,
            }
        }
        self.verdicts()
            .try_for_each(|Verdict { text, outcome }| writeln!(f, "  => {text}: {outcome}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(unit: Unit, goal: Goal) -> Outcome {
        let entry = |name: &str, side, samples: &[f64]| Entry {
            name: name.into(),
            side,
            samples: samples.into(),
            absence: None,
        };
        let entries = vec![
            entry("selio", Side::Ours, &[9.0, 10.0, 11.0]),
            entry("slow", Side::Peer, &[40.0]),
            entry("fast", Side::Peer, &[20.0]),
            entry("absent", Side::Peer, &[]),
            entry("bare", Side::Floor, &[5.0]),
        ];
        let targets = vec![Target { subject: "selio".into(), goal }];
        let measurement =
            Measurement { name: String::new(), unit, headline: false, entries, targets };
        measurement.verdicts().next().unwrap().outcome
    }

    #[test]
    fn targets_are_judged_by_medians() {
        let time = |goal| outcome(Unit::time("a task"), goal);
        assert_eq!(time(Goal::Times(4.0, "slow".into())), Outcome::Met);
        assert_eq!(time(Goal::Times(4.1, "slow".into())), Outcome::WithinNoise);
        assert_eq!(time(Goal::Times(5.0, "slow".into())), Outcome::Missed);
        assert_eq!(time(Goal::Times(1.0, "absent".into())), Outcome::NotMeasured);
        assert_eq!(time(Goal::Figure(10.0)), Outcome::Met);
        assert_eq!(time(Goal::Figure(8.0)), Outcome::Missed);
    }

    #[test]
    fn the_best_peer_is_never_a_floor_and_follows_the_unit() {
        assert_eq!(outcome(Unit::time("a task"), Goal::TimesBest(2.0)), Outcome::Met);
        assert_eq!(outcome(Unit::time("a task"), Goal::TimesBest(3.0)), Outcome::Missed);
        assert_eq!(outcome(Unit::rate("lines"), Goal::TimesBest(0.25)), Outcome::Met);
        assert_eq!(outcome(Unit::rate("lines"), Goal::TimesBest(0.5)), Outcome::Missed);
    }
}
