//! The results as Markdown: the machine and the versions, then a table for each topic.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use harness::results::{Measurement, Outcome, Topic};
use harness::{Result, python};

const LOCK_FILE: &str = include_str!("../../../Cargo.lock");
const PEERS: [&str; 7] = ["tokio", "smol", "monoio", "mio", "polling", "procspawn", "hyper"];

pub fn markdown(topics: &[Topic]) -> Result<String> {
    let mut text = String::new();
    writeln!(text, "<!-- Written by `cargo run --release -- --book` in benches/. -->\n")?;
    writeln!(text, "Machine: {}.\n\nVersions: {}.", machine()?, versions()?)?;
    for topic in topics {
        writeln!(text, "\n### {}\n", topic.title)?;
        writeln!(text, "| workload | measure | medians | ratios |\n|---|---|---|---|")?;
        for workload in &topic.workloads {
            let (name, measure) = (&workload.name, workload.unit.label());
            writeln!(
                text,
                "| {name} | {measure} | {} | {} |",
                medians(workload),
                ratios(workload)
            )?;
        }
    }
    Ok(text)
}

fn medians(workload: &Measurement) -> String {
    let cells = workload.entries.iter().map(|entry| {
        let figure = entry.median().map_or("skipped".into(), |value| workload.unit.format(value));
        format!("{}: {}", entry.name, figure.replace(' ', "&nbsp;"))
    });
    cells.collect::<Vec<_>>().join("<br>")
}

/// The verdicts, or without targets the ratio to the best peer.
fn ratios(workload: &Measurement) -> String {
    let verdicts = workload.verdicts().map(|verdict| match verdict.outcome {
        Outcome::Met => verdict.text,
        Outcome::Missed => format!("{}: **missed**", verdict.text),
        outcome => format!("{}: {outcome}", verdict.text),
    });
    match (workload.medians().next(), workload.best_peer()) {
        (Some((first, ours)), Some((peer, theirs))) if workload.targets.is_empty() => {
            format!("{} {:.2}× {}", first.name, workload.unit.advantage(ours, theirs), peer.name)
        }
        _ => verdicts.collect::<Vec<_>>().join("<br>"),
    }
}

fn machine() -> Result<String> {
    let cpus = fs::read_to_string("/proc/cpuinfo")?;
    let field = |name| cpus.lines().find_map(|line| line.strip_prefix(name)?.split_once(": "));
    let model = field("model name").map_or(std::env::consts::ARCH, |(_, model)| model);
    let is_virtual = field("flags").is_some_and(|(_, flags)| flags.contains("hypervisor"));
    let kind = if is_virtual { ", virtual machine" } else { "" };
    let cores = std::thread::available_parallelism()?;
    let release = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    let kernel: Vec<_> = release.trim().split(['.', '-']).take(2).collect();
    Ok(format!("{model}, {cores} cores{kind}, Linux {}", kernel.join(".")))
}

fn versions() -> Result<String> {
    let rustc = printed_by(Command::new("rustc").arg("--version"))?;
    let number = rustc.split(' ').nth(1).ok_or("rustc gave no version")?;
    let mut versions = vec![format!("Rust {number} with thin LTO")];
    for peer in PEERS {
        let heading = format!("name = \"{peer}\"\nversion = \"");
        // An older version may be there too, for another crate. The newest comes last.
        let (_, rest) = LOCK_FILE.rsplit_once(&heading).ok_or(format!("{peer} is not locked"))?;
        versions.extend(rest.split_once('"').map(|(version, _)| format!("{peer} {version}")));
    }
    if let Ok(mut script) = python("versions.py") {
        versions.push(printed_by(&mut script)?);
    }
    Ok(versions.join(", "))
}

fn printed_by(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("{command:?} ended with {}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?.trim().into())
}
