//! Echo servers over loopback TCP. Nearly all of their time is the kernel's, so the aim is the
//! floor that bare epoll sets. selio competes with its examples as they are.

mod busy;
mod floor;
mod peers;
mod protocol;

use std::process::{Command, ExitCode};
use std::time::Duration;

use harness::{Load, Result, Server, Suite, Unit, Workload};
use harness::{example, grouped, instructions_per_message, python, role, sample_time};

/// The size of the `echo` example's buffer, which every Rust contender is given too.
const BUFFER: usize = 16 * 1024;

const FLOOR: &str = "bare epoll";
const SPINNING: &str = "bare epoll, spinning";
const BUSY: &str = "selio, busy_poll";
const PROTOCOL: &str = "selio, Protocol";

fn main() -> ExitCode {
    harness::roles(&[
        (BUSY, busy::serve),
        (PROTOCOL, protocol::serve),
        (FLOOR, |_| floor::serve(-1)),
        (SPINNING, |_| floor::serve(0)),
        ("tokio", peers::tokio),
        ("smol", peers::smol),
        ("monoio", peers::monoio),
    ]);
    let mut suite = Suite::new("Echo over TCP");
    many_connections(&mut suite);
    one_connection(&mut suite);
    other_ways(&mut suite);
    protocols(&mut suite);
    sizes(&mut suite);
    suite.finish()
}

fn many_connections(suite: &mut Suite) {
    let names = ["selio", FLOOR, "tokio", "smol", "monoio", "uvloop", "asyncio"];
    cpu(suite, "echo, 64 connections, 64 B", Load::new(64, 64), &names)
        .target(0.95, FLOOR)
        .target_best(1.0)
        .rounds(15)
        .headline(true)
        .run();
}

fn one_connection(suite: &mut Suite) {
    let load = Load::new(1, 64);

    let unit = Unit::count("user-space instructions a message");
    let workload = suite.workload("echo, 1 connection, under callgrind", unit);
    let names = ["selio", "selio, selectors", FLOOR, "tokio", "smol"];
    enter(workload, &names, move |command| instructions_per_message(command, load))
        .target(2.0, "tokio")
        .rounds(1)
        .run();

    let workload = suite.workload("echo, 1 connection, round trips", Unit::rate("messages"));
    let names = [BUSY, SPINNING, "selio", FLOOR, "tokio", "smol", "monoio"];
    enter(workload, &names, move |command| load.rate(&Server::start(command)?))
        .target(1.6, "tokio")
        .target(0.95, SPINNING)
        .headline(true)
        .run();

    let workload = suite.workload("echo, 1 idle connection", Unit::time("of CPU a second"));
    let idle = move |command: &mut Command| {
        let server = Server::start(command)?;
        let _clients = load.connect(server.addr)?;
        std::thread::sleep(Duration::from_millis(10));
        let before = server.cpu_time()?;
        std::thread::sleep(sample_time());
        Ok((server.cpu_time()? - before).as_nanos() as f64 / sample_time().as_secs_f64())
    };
    enter(workload, &[BUSY, "selio", "tokio"], idle).target_figure(100_000.0).rounds(3).run();
}

fn other_ways(suite: &mut Suite) {
    let names =
        ["selio", "selio, callbacks", "selio, selectors", "selio, poll", "selio, select", FLOOR];
    cpu(suite, "echo in selio's other ways, 64 connections, 64 B", Load::new(64, 64), &names).run();
}

fn protocols(suite: &mut Suite) {
    for (shape, load) in [
        ("64 connections, 64 B", Load::new(64, 64)),
        ("4 connections, 256 KiB", Load::new(4, 256 << 10)),
    ] {
        let name = format!("echo as a Protocol, {shape}");
        cpu(suite, &name, load, &[PROTOCOL, "tokio", "uvloop"]).target_best(1.0).rounds(5).run();
    }
}

fn sizes(suite: &mut Suite) {
    let names = ["selio", FLOOR, "tokio", "smol", "monoio"];
    for (size, bytes) in
        [("1 B", 1), ("4 KiB", 4 << 10), ("256 KiB", 256 << 10), ("16 MiB", 16 << 20)]
    {
        let name = format!("echo, 4 connections, {size}");
        cpu(suite, &name, Load::new(4, bytes), &names).rounds(5).run();
    }
    for (connections, rounds) in [(1, 5), (1000, 5), (10_000, 3)] {
        let plural = if connections == 1 { "" } else { "s" };
        let name = format!("echo, {} connection{plural}, 64 B", grouped(connections));
        cpu(suite, &name, Load::new(connections, 64), &names).rounds(rounds).run();
    }
}

/// A workload that measures the CPU that each of the named servers spends on a message.
fn cpu<'a>(suite: &'a mut Suite, name: &str, load: Load, names: &[&'static str]) -> Workload<'a> {
    let workload = suite.workload(name, Unit::time("of server CPU a message"));
    enter(workload, names, move |command| load.cpu_per_message(&Server::start(command)?))
}

/// Enters each of the named servers, to be measured by `measure`.
fn enter<'a>(
    workload: Workload<'a>,
    names: &[&'static str],
    measure: impl Fn(&mut Command) -> Result<f64> + Copy + 'a,
) -> Workload<'a> {
    names.iter().fold(workload, |workload, &name| {
        let sample = move || measure(&mut server(name)?);
        match name {
            FLOOR | SPINNING => workload.floor(name, sample),
            _ => workload.contender(name, sample),
        }
    })
}

fn server(name: &str) -> Result<Command> {
    let ours = |example_name, backend| -> Result<Command> {
        let mut command = example(example_name)?;
        command.arg("127.0.0.1:0").env("SELIO_SELECTOR", backend);
        Ok(command)
    };
    match name {
        "selio" => ours("echo", "epoll"),
        "selio, poll" => ours("echo", "poll"),
        "selio, select" => ours("echo", "select"),
        "selio, callbacks" => ours("callbacks", "epoll"),
        "selio, selectors" => ours("selector_echo", "epoll"),
        "asyncio" | "uvloop" => {
            let mut command = python("echo.py")?;
            command.arg(name);
            Ok(command)
        }
        _ => role(name),
    }
}
