//! Subprocesses: moving bytes through a child, starting one, pipelines, live lines, many jobs, and memory.

use std::hint::black_box;
use std::io::{Seek, Write};
use std::process::{ExitCode, Output, Stdio};
use std::time::{Duration, Instant};

use harness::{
    Result, Suite, Unit, example, figure_from, grouped, is_quick, nanos_each, on_tokio, pattern,
    resident_bytes, role, time_each, time_each_async, tool,
};
use runtime::process::{Capture, Command};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

const MIB: usize = 1 << 20;
const HOUR: Duration = Duration::from_secs(3600);

fn main() -> ExitCode {
    harness::roles(&[("stream", stream_through), ("repeat", communicate_repeatedly)]);
    let mut suite = Suite::new("Subprocesses");
    for parent_mib in [0, 2048] {
        let parent = Parent { resident_mib: parent_mib, memory: Default::default() };
        communicate(&mut suite, &parent);
        run_true(&mut suite, &parent);
    }
    smaller_inputs(&mut suite);
    pipeline(&mut suite);
    live_lines(&mut suite);
    many_jobs(&mut suite);
    flat_memory(&mut suite);
    suite.finish()
}

/// Memory that makes this process large, which makes a `fork` slow.
struct Parent {
    resident_mib: usize,
    memory: std::cell::OnceCell<Vec<u8>>,
}

impl Parent {
    fn name(&self, workload: &str) -> String {
        match self.resident_mib {
            0 => workload.to_owned(),
            mib => format!("{workload}, from a {} GiB parent", mib / 1024),
        }
    }

    /// `sample`, once the memory is resident. A workload that is filtered out never pays for it.
    fn runs(&self, mut sample: impl FnMut() -> Result<f64>) -> impl FnMut() -> Result<f64> {
        move || {
            black_box(self.memory.get_or_init(|| vec![1; self.resident_mib * MIB]));
            sample()
        }
    }
}

fn command(program: &str, timeout: Option<Duration>) -> Command {
    let mut command = Command::new(program);
    if let Some(limit) = timeout {
        command.timeout(limit);
    }
    command
}

fn communicate(suite: &mut Suite, parent: &Parent) {
    let input = pattern(64 * MIB);
    let checked = |start: Instant, succeeded: bool, stdout: &[u8]| {
        let elapsed = start.elapsed();
        assert!(succeeded && stdout == input, "the bytes did not come back");
        Ok(nanos_each(elapsed, input.len() / MIB))
    };
    let selio = |timeout| {
        runtime::block_on(async {
            let start = Instant::now();
            let output = command("cat", timeout).communicate(&input).await?;
            checked(start, output.status.success(), &output.stdout)
        })
    };
    let tokio = || {
        on_tokio(async {
            let start = Instant::now();
            let output = tokio_communicate(&input).await?;
            checked(start, output.status.success(), &output.stdout)
        })?
    };
    suite
        .workload(parent.name("communicate, 64 MiB through cat"), Unit::time("a MiB"))
        .contender("selio", parent.runs(|| selio(None)))
        .contender("selio, with a timeout", parent.runs(|| selio(Some(HOUR))))
        .contender("tokio", parent.runs(tokio))
        .target(2.0, "tokio")
        .target_for("selio, with a timeout", 2.0, "tokio")
        .rounds(11)
        .headline(parent.resident_mib == 0)
        .run();
}

/// Each contender has a process of its own, as what one frees changes how the next is served.
fn smaller_inputs(suite: &mut Suite) {
    for (size, bytes) in [("1 KiB", 1024), ("1 MiB", MIB), ("10 MiB", 10 * MIB)] {
        let cost = |who: &str| figure_from(role("repeat")?.arg(who).arg(bytes.to_string()));
        suite
            .workload(format!("communicate, {size} through cat, repeatedly"), Unit::time("a run"))
            .contender("selio", || cost("selio"))
            .contender("tokio", || cost("tokio"))
            .target_best(1.0)
            .run();
    }
}

fn communicate_repeatedly(arguments: &[String]) -> Result<()> {
    let input = pattern(arguments[1].parse()?);
    let nanos = match arguments[0].as_str() {
        "selio" => runtime::block_on(time_each_async(1, async || {
            assert!(Command::new("cat").communicate(&input).await.unwrap().stdout == input);
        })),
        _ => on_tokio(time_each_async(1, async || {
            assert!(tokio_communicate(&input).await.unwrap().stdout == input);
        }))?,
    };
    println!("{nanos}");
    Ok(())
}

async fn tokio_communicate(input: &[u8]) -> Result<Output> {
    let mut cat = tokio::process::Command::new("cat");
    let mut cat =
        cat.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut stdin = cat.stdin.take().expect("stdin is piped");
    let write = async move { stdin.write_all(input).await };
    Ok(tokio::try_join!(write, cat.wait_with_output())?.1)
}

fn run_true(suite: &mut Suite, parent: &Parent) {
    let check = |output: Output| assert!(output.status.success() && output.stdout.is_empty());
    let selio = |timeout| {
        Ok(runtime::block_on(time_each_async(1, async || {
            let output = command("true", timeout).output().await.unwrap();
            assert!(output.status.success() && output.stdout.is_empty());
        })))
    };
    let std = || Ok(time_each(1, || check(std::process::Command::new("true").output().unwrap())));
    let tokio = || {
        on_tokio(time_each_async(1, async || {
            check(tokio::process::Command::new("true").output().await.unwrap());
        }))
    };
    suite
        .workload(parent.name("run true and collect its output"), Unit::time("a run"))
        .contender("selio", parent.runs(|| selio(None)))
        .contender("selio, with a timeout", parent.runs(|| selio(Some(HOUR))))
        .contender("std", parent.runs(std))
        .contender("tokio", parent.runs(tokio))
        .target(0.95, "std")
        .target_for("selio, with a timeout", 0.95, "std")
        .rounds(15)
        .headline(parent.resident_mib == 0)
        .run();
}

fn pipeline(suite: &mut Suite) {
    for (size, bytes) in [("1 KiB", 1024), ("64 MiB", 64 * MIB)] {
        let count = bytes.to_string();
        let head = ["-c", &count, "/dev/zero"];
        let check = |succeeded: bool, stdout: &[u8]| {
            assert!(succeeded && stdout.trim_ascii() == count.as_bytes());
        };
        let selio = async || {
            let [mut first, mut cat, mut wc] = ["head", "cat", "wc"].map(Command::new);
            let output = first.args(head).pipe(&mut cat).pipe(wc.arg("-c")).output().await.unwrap();
            check(output.status.success(), &output.stdout);
        };
        let std = || -> Result<()> {
            let [mut first, mut cat, mut wc] =
                ["head", "cat", "wc"].map(std::process::Command::new);
            let mut first = first.args(head).stdout(Stdio::piped()).spawn()?;
            cat.stdin(first.stdout.take().expect("stdout is piped"));
            let mut cat = cat.stdout(Stdio::piped()).spawn()?;
            let output =
                wc.arg("-c").stdin(cat.stdout.take().expect("stdout is piped")).output()?;
            let statuses = [first.wait()?, cat.wait()?, output.status];
            check(statuses.iter().all(|status| status.success()), &output.stdout);
            Ok(())
        };
        suite
            .workload(format!("pipeline of head, cat and wc, {size}"), Unit::time("a run"))
            .contender("selio", || Ok(runtime::block_on(time_each_async(1, &selio))))
            .contender("std", || Ok(time_each(1, || std().unwrap())))
            .target(0.95, "std")
            .rounds(5)
            .run();
    }
}

/// Every contender watches both streams and sees each line as text.
fn live_lines(suite: &mut Suite) {
    const LINES: usize = 500_000;
    let log: String =
        (0..LINES).map(|n| format!("test suite::case_{n} ... ok ({} ms)\n", n % 977)).collect();
    let mut file = tempfile::NamedTempFile::new().expect("a temporary file");
    file.write_all(log.as_bytes()).expect("room for the log");
    let checked = |start: Instant, (lines, bytes): (usize, usize)| {
        assert_eq!((lines, bytes), (LINES, log.len() - LINES));
        Ok(nanos_each(start.elapsed(), LINES))
    };
    let selio = async || {
        let (start, mut seen) = (Instant::now(), (0, 0));
        let mut cat = Command::new("cat").arg(file.path()).live()?;
        while let Some(line) = cat.next_line().await? {
            seen = (seen.0 + 1, seen.1 + black_box(&*line.text()).len());
        }
        cat.finish().await?.check()?;
        checked(start, seen)
    };
    let tokio = async || {
        let start = Instant::now();
        let mut cat = tokio::process::Command::new("cat");
        let mut cat = cat.arg(file.path()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (out, err) = tokio::try_join!(
            tokio_lines(cat.stdout.take().expect("stdout is piped")),
            tokio_lines(cat.stderr.take().expect("stderr is piped")),
        )?;
        let seen = (out.0 + err.0, out.1 + err.1);
        assert!(cat.wait().await?.success());
        checked(start, seen)
    };
    suite
        .workload(format!("live lines, {} from cat", grouped(LINES)), Unit::time("a line"))
        .contender("selio", || runtime::block_on(selio()))
        .contender("tokio", || on_tokio(tokio())?)
        .target(2.0, "tokio")
        .rounds(11)
        .run();
}

async fn tokio_lines(pipe: impl tokio::io::AsyncRead + Unpin) -> Result<(usize, usize)> {
    let (mut lines, mut seen) = (BufReader::new(pipe).lines(), (0, 0));
    while let Some(line) = lines.next_line().await? {
        seen = (seen.0 + 1, seen.1 + black_box(&*line).len());
    }
    Ok(seen)
}

fn many_jobs(suite: &mut Suite) {
    const JOBS: usize = 500;
    let run = |command: &mut std::process::Command| {
        let mut input = tempfile::tempfile()?;
        input.write_all((0..JOBS).map(|n| format!("echo {n}\n")).collect::<String>().as_bytes())?;
        input.rewind()?;
        let start = Instant::now();
        let output = command.stdin(input).output()?;
        let elapsed = start.elapsed();
        let printed = str::from_utf8(&output.stdout)?.lines().map(str::parse);
        let mut printed = printed.collect::<std::result::Result<Vec<usize>, _>>()?;
        printed.sort();
        assert!(output.status.success() && printed.into_iter().eq(0..JOBS));
        Ok(nanos_each(elapsed, JOBS))
    };
    suite
        .workload(format!("{JOBS} shell commands, 4 at a time"), Unit::time("a command"))
        .contender("selio, jobs", || run(example("jobs")?.args(["-j", "4"])))
        .contender("xargs -P", || run(tool("xargs")?.args(["-P4", "-n1", "-d\n", "/bin/sh", "-c"])))
        .target(1.0, "xargs -P")
        .run();
}

fn flat_memory(suite: &mut Suite) {
    let gib = if is_quick() { 1 } else { 10 };
    let growth = |how: &str| figure_from(role("stream")?.arg(how).arg(gib.to_string()));
    suite
        .workload(format!("{gib} GiB of output"), Unit::bytes("of resident growth at the peak"))
        .contender("selio, live chunks", || growth("live"))
        .contender("selio, live with head and tail", || growth("tee"))
        .target_figure(MIB as f64)
        .rounds(1)
        .run();
}

/// Reads a child's output as it comes, and prints by how much that made this process grow.
fn stream_through(arguments: &[String]) -> Result<()> {
    let (tee, total) = (arguments[0] == "tee", arguments[1].parse::<usize>()? << 30);
    let resident = || resident_bytes(std::process::id());
    let mut dd = Command::new("dd");
    dd.args(["if=/dev/zero", "bs=1M", "status=none"]).arg(format!("count={}", total / MIB));
    if tee {
        dd.tee().capture(Capture::HeadAndTail { head: 64 << 10, tail: 64 << 10 });
    }
    runtime::block_on(async {
        let mut dd = dd.live()?;
        let before = resident()?;
        let (mut received, mut peak, mut next_look) = (0, before, 0);
        while let Some(chunk) = dd.next_chunk().await? {
            received += chunk.bytes.len();
            if received >= next_look {
                (peak, next_look) = (peak.max(resident()?), next_look + 64 * MIB);
            }
        }
        let output = dd.finish().await?.check()?;
        let accounted = output.stdout.len() + output.stdout_omitted as usize;
        assert_eq!((received, accounted), (total, if tee { total } else { 0 }));
        println!("{}", peak - before);
        Ok(())
    })
}
