//! What a workload's figures mean: which way is better, and how they are written.

use serde::{Deserialize, Serialize};

/// The unit of a workload's samples.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Unit {
    quantity: Quantity,
    label: String,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
enum Quantity {
    Time,
    Bytes,
    Count,
    Rate,
}

impl Unit {
    /// Nanoseconds, less being better: `Unit::time("a task")`, `Unit::time("of CPU a message")`.
    pub fn time(label: &str) -> Self {
        Self { quantity: Quantity::Time, label: format!("time {label}") }
    }

    /// Bytes, less being better: `Unit::bytes("a connection")`.
    pub fn bytes(label: &str) -> Self {
        Self { quantity: Quantity::Bytes, label: format!("memory {label}") }
    }

    /// A count, less being better: `Unit::count("instructions a message")`.
    pub fn count(label: &str) -> Self {
        Self { quantity: Quantity::Count, label: label.into() }
    }

    /// Things a second, more being better: `Unit::rate("lines")`.
    pub fn rate(things: &str) -> Self {
        Self { quantity: Quantity::Rate, label: format!("{things} a second") }
    }

    /// What is measured, in words: "time a task".
    pub fn label(&self) -> &str {
        &self.label
    }

    /// Whether a larger figure is the better one.
    pub fn more_is_better(&self) -> bool {
        self.quantity == Quantity::Rate
    }

    /// How many times better `ours` is than `theirs`.
    pub fn advantage(&self, ours: f64, theirs: f64) -> f64 {
        if ours == theirs {
            1.0
        } else if self.more_is_better() {
            ours / theirs
        } else {
            theirs / ours
        }
    }

    /// Writes `value` to three significant digits, with the prefix that suits it.
    pub fn format(&self, mut value: f64) -> String {
        let (step, suffixes): (f64, &[&str]) = match self.quantity {
            Quantity::Time => (1000.0, &[" ns", " µs", " ms", " s"]),
            Quantity::Bytes => (1024.0, &[" B", " KiB", " MiB", " GiB"]),
            Quantity::Rate => (1000.0, &["/s", " k/s", " M/s", " G/s"]),
            Quantity::Count => (1000.0, &["", " k", " M", " G"]),
        };
        let mut scale = 0;
        while value.abs() >= step && scale + 1 < suffixes.len() {
            value /= step;
            scale += 1;
        }
        let decimals = usize::from(value.abs() < 99.95) + usize::from(value.abs() < 9.995);
        format!("{value:.decimals$}{}", suffixes[scale])
    }
}

/// Writes a number with commas between its thousands, for workloads' names.
pub fn grouped(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_have_three_digits_and_a_prefix() {
        assert_eq!(Unit::time("a task").format(33.333), "33.3 ns");
        assert_eq!(Unit::time("a task").format(6400.0), "6.40 µs");
        assert_eq!(Unit::bytes("a task").format(640.0), "640 B");
        assert_eq!(Unit::rate("lines").format(3.6e6), "3.60 M/s");
        assert_eq!(grouped(1_000_050), "1,000,050");
    }

    #[test]
    fn an_advantage_is_above_one_whichever_way_is_better() {
        assert_eq!(Unit::time("a task").advantage(10.0, 40.0), 4.0);
        assert_eq!(Unit::rate("lines").advantage(40.0, 10.0), 4.0);
    }
}
