//! Servers written the obvious way: the `lines`, `chat`, `proxy` and `prefork` examples, unchanged,
//! and movers of bulk data, beside the same programs on tokio and asyncio.

mod bulk;
mod clients;
mod receive;
mod servers;

use std::process::{Command, ExitCode};

use harness::{Load, Result, Server, Suite, Unit, example, grouped, is_quick, python, role};

use self::clients::Bulk;

const ANY_PORT: &str = "127.0.0.1:0";
const OBVIOUS: &str = "tokio, a write a line";
const TUNED: &str = "tokio, BufWriter and flush";

fn main() -> ExitCode {
    harness::roles(servers::ROLES);
    let mut suite = Suite::new("Streams and servers");
    pipelined_lines(&mut suite);
    long_lines(&mut suite);
    prefork(&mut suite);
    idle_memory(&mut suite);
    relay(&mut suite);
    copy(&mut suite);
    send(&mut suite);
    uploads(&mut suite);
    chat(&mut suite);
    connections(&mut suite);
    latency(&mut suite);
    suite.finish()
}

fn ours(name: &str) -> Result<Server> {
    Server::start(example(name)?.arg(ANY_PORT))
}

fn playing(name: &str) -> Result<Server> {
    Server::start(&mut role(name)?)
}

fn in_python(event_loop: &str, style: &str) -> Result<Server> {
    Server::start(python("lines.py")?.args([event_loop, style]))
}

fn pipelined_lines(suite: &mut Suite) {
    let load = Load::new(64, 64).in_flight(32).lines();
    suite
        .workload("line echo, 64 connections, 32 lines in flight", Unit::rate("lines"))
        .contender("selio", || load.rate(&ours("lines")?))
        .contender(OBVIOUS, || load.rate(&playing("lines")?))
        .contender(TUNED, || load.rate(&playing("tuned-lines")?))
        .contender("uvloop, streams", || load.rate(&in_python("uvloop", "streams")?))
        .floor("bytes echoed on a bare selector", || load.rate(&ours("selector_echo")?))
        .target(15.0, OBVIOUS)
        .target(0.9, TUNED)
        .rounds(21)
        .headline(true)
        .run();
}

fn long_lines(suite: &mut Suite) {
    let load = Load::new(4, 48 << 10).lines();
    suite
        .workload("line echo, 4 connections, lines of 48 KiB", Unit::time("of server CPU a line"))
        .contender("selio", || load.cpu_per_message(&ours("lines")?))
        .contender(OBVIOUS, || load.cpu_per_message(&playing("lines")?))
        .contender(TUNED, || load.cpu_per_message(&playing("tuned-lines")?))
        .target_best(1.0)
        .rounds(5)
        .run();
}

/// The load shares the cores with the workers.
fn prefork(suite: &mut Suite) {
    for (pace, burst) in [("1 line", 1), ("256 lines", 256)] {
        let rate =
            |server: &mut Command| clients::stamped(&Server::start_unpinned(server)?, 16, burst);
        let name = format!("prefork, 2 workers, 16 connections, {pace} in flight");
        suite
            .workload(name, Unit::rate("lines"))
            .contender("selio", || rate(example("prefork")?.args([ANY_PORT, "2"])))
            .contender("tokio, 2 threads and BufWriter", || rate(&mut role("stamp")?))
            .target_best(1.0)
            .rounds(5)
            .run();
    }
}

fn idle_memory(suite: &mut Suite) {
    const CONNECTIONS: usize = 10_000;
    let growth = |server: Server| {
        let _warm = Load::new(1, 64).lines().connect(server.addr)?;
        let before = server.resident_bytes()?;
        let _idle = Load::new(CONNECTIONS, 64).lines().connect(server.addr)?;
        Ok(server.resident_bytes()?.saturating_sub(before) as f64 / CONNECTIONS as f64)
    };
    let name = format!("{} idle connections, after one line each", grouped(CONNECTIONS));
    suite
        .workload(name, Unit::bytes("a connection"))
        .contender("selio", || growth(ours("lines")?))
        .contender("tokio", || growth(playing("lines")?))
        .contender("uvloop, protocol", || growth(in_python("uvloop", "protocol")?))
        .contender("asyncio, streams", || growth(in_python("asyncio", "streams")?))
        .target_figure(640.0)
        .rounds(1)
        .headline(true)
        .run();
}

fn relay(suite: &mut Suite) {
    let mebibytes = if is_quick() { 256 } else { 512 };
    let cost = |mut command: Command| clients::relay_cost(command.arg(ANY_PORT), mebibytes);
    suite
        .workload(format!("TCP relay, {mebibytes} MiB one way"), Unit::time("of CPU a KiB"))
        .contender("selio", || cost(example("proxy")?))
        .contender("tokio", || cost(role("proxy")?))
        .contender("tokio, 256 KiB buffers", || cost(role("tuned-proxy")?))
        .target(2.5, "tokio")
        .target(1.4, "tokio, 256 KiB buffers")
        .headline(true)
        .run();
}

fn copy(suite: &mut Suite) {
    for mebibytes in [1, 128] {
        let cost = |name| clients::relay_cost(&mut role(name)?, mebibytes);
        let name = format!("copy between sockets, {mebibytes} MiB");
        suite
            .workload(name, Unit::time("of CPU a KiB"))
            .contender("selio", || cost("selio-copy"))
            .contender("tokio", || cost("copy"))
            .target_best(1.0)
            .rounds(3)
            .run();
    }
}

fn send(suite: &mut Suite) {
    for (size, length) in [("4 KiB", 4 << 10), ("16 MiB", 16 << 20)] {
        let cost = |name| clients::send_cost(&mut role(name)?, length);
        suite
            .workload(format!("send in writes of {size}"), Unit::time("of CPU a KiB"))
            .contender("selio", || cost("selio-write"))
            .contender("tokio", || cost("write"))
            .target_best(1.0)
            .rounds(5)
            .run();
        suite
            .workload(format!("send a file of {size}"), Unit::time("of CPU a KiB"))
            .contender("selio, sendfile", || cost("selio-file"))
            .contender("tokio, copy", || cost("file"))
            .contender("tokio, copy_buf of 256 KiB", || cost("tuned-file"))
            .target_best(1.0)
            .rounds(7)
            .run();
    }
}

fn uploads(suite: &mut Suite) {
    for (how, frame) in [
        ("in frames of 128 bytes", Some(128)),
        ("in frames of 3 MiB", Some(3 << 20)),
        ("whole", None),
    ] {
        let cost = |name| receive::cost(&mut role(name)?, frame);
        let name = format!("receive {} MiB {how}", receive::MEBIBYTES);
        suite
            .workload(name, Unit::time("of CPU a KiB"))
            .contender("selio", || cost("selio-receive"))
            .contender("tokio", || cost("receive"))
            .target_best(1.0)
            .rounds(5)
            .run();
    }
}

fn chat(suite: &mut Suite) {
    for (pace, burst, target) in [("16 lines", 16, Some(2.0)), ("1 line", 1, None)] {
        let name = format!("chat to 1,000 clients, {pace} at a time");
        let workload = suite
            .workload(name, Unit::rate("lines delivered"))
            .contender("selio", || clients::fan_out(&ours("chat")?, 1000, burst))
            .contender("tokio", || clients::fan_out(&playing("chat")?, 1000, burst));
        match target {
            Some(times) => workload.target(times, "tokio").run(),
            // One line is one send to each client, whoever makes it.
            None => workload.run(),
        }
    }
}

fn connections(suite: &mut Suite) {
    let name = "connect, one line, close";
    suite
        .workload(format!("{name}: rate"), Unit::rate("connections"))
        .contender("selio", || Ok(clients::churn(&ours("lines")?)?.per_second))
        .contender("tokio", || Ok(clients::churn(&playing("lines")?)?.per_second))
        .target_best(1.0)
        .run();
    suite
        .workload(format!("{name}: server's cost"), Unit::time("of CPU a connection"))
        .contender("selio", || Ok(clients::churn(&ours("lines")?)?.cpu_each))
        .contender("tokio", || Ok(clients::churn(&playing("lines")?)?.cpu_each))
        .target_best(1.0)
        .run();
}

fn latency(suite: &mut Suite) {
    suite
        .workload("a small client beside a flood of lines", Unit::time("a round trip, p99"))
        .contender("selio", || clients::latency(&ours("lines")?, Bulk::Echo))
        .contender(OBVIOUS, || clients::latency(&playing("lines")?, Bulk::Echo))
        .contender(TUNED, || clients::latency(&playing("tuned-lines")?, Bulk::Echo))
        .target_best(1.0)
        .run();
    suite
        .workload("a small client beside a download", Unit::time("a round trip, p99"))
        .contender("selio", || clients::latency(&playing("selio-download")?, Bulk::Download))
        .contender("tokio", || clients::latency(&playing("download")?, Bulk::Download))
        .target_best(1.0)
        .run();
}
