//! Clients that misbehave, against the `lines` example in a process of its own.
//!
//! Each time its memory stays bounded, it does not spin, a healthy client gets every byte, and its
//! descriptors return to where they began.

use std::io::{Read, Seek, Write};
use std::net::Shutdown;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use runtime::Backend;

use crate::support::*;
use crate::{Caller, SECOND};

/// How much the server may grow. The hostile clients offer it far more.
const MEMORY_BOUND: usize = 12 << 20;

impl Caller {
    fn reset(self) {
        socket2::SockRef::from(self.socket()).set_linger(Some(Duration::ZERO)).unwrap();
    }
}

struct Watched {
    server: ExampleServer,
    log: fs::File,
    healthy: Caller,
    descriptors: usize,
    memory: usize,
}

impl Watched {
    fn start(backend: Backend, descriptor_limit: usize) -> Self {
        println!("on {backend}");
        let log = tempfile::tempfile().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", r#"ulimit -Sn "$1" && exec "$0" 127.0.0.1:0"#]);
        command.arg(example("lines").get_program()).arg(descriptor_limit.to_string());
        command.env("SELIO_SELECTOR", backend.to_string()).stderr(log.try_clone().unwrap());
        let server = ExampleServer::spawn(command);
        let mut healthy = Caller::connect(server.addr);
        healthy.check_echo();
        let (descriptors, memory) = (descriptors_of(&server), resident_bytes(server.pid()));
        Self { server, log, healthy, descriptors, memory }
    }

    fn connect(&self) -> Caller {
        Caller::connect(self.server.addr)
    }

    /// The checks that hold even while the hostile client is there.
    fn check_health(&mut self) {
        let lines: String = (0..1000).map(|number| format!("line {number}\n")).collect();
        self.healthy.send(&lines);
        let mut echoed = vec![0; lines.len()];
        self.healthy.0.read_exact(&mut echoed).unwrap();
        assert!(echoed == lines.as_bytes());

        let grown = resident_bytes(self.server.pid()).saturating_sub(self.memory);
        assert!(grown < MEMORY_BOUND, "the server grew by {grown} bytes");
        wait_for("the server to rest", || {
            let before = cpu_time(self.server.pid());
            thread::sleep(SECOND / 10);
            cpu_time(self.server.pid()) - before < Duration::from_millis(2)
        });
    }

    /// The checks for after the hostile client has gone. Gives what the server reported.
    fn finish(mut self) -> String {
        self.connect().check_echo();
        wait_for("descriptors to be closed", || descriptors_of(&self.server) == self.descriptors);
        self.check_health();
        drop(self.healthy);
        self.server.stop();
        self.log.rewind().unwrap();
        std::io::read_to_string(self.log).unwrap()
    }
}

fn descriptors_of(server: &ExampleServer) -> usize {
    fs::read_dir(format!("/proc/{}/fd", server.pid())).unwrap().count()
}

fn wait_for(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < 40 * SECOND, "waited in vain for {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// Runs `client` against a fresh server of each back end, and `check_log` on what that reported.
fn against_every_backend(client: impl Fn(&mut Watched), check_log: impl Fn(&str) -> bool) {
    for backend in Backend::available() {
        let mut watched = Watched::start(backend, 256);
        client(&mut watched);
        let log = watched.finish();
        assert!(check_log(&log), "the server reported: {log}");
    }
}

#[test]
fn an_endless_line_ends_only_its_own_connection() {
    let client = |watched: &mut Watched| {
        let mut hostile = watched.connect();
        hostile.send("a fair line\n");
        // Input is discarded for a while, but the server may close before this is all sent.
        let _ = (0..64).try_for_each(|_| hostile.socket().write_all(&[b'x'; 1 << 20]));
        watched.check_health();
        assert_eq!((hostile.line(), hostile.line()), (b"a fair line\n".to_vec(), vec![]));
    };
    against_every_backend(client, |log| {
        log.lines().count() == 1 && log.contains("a line is longer than the limit of 65536 bytes")
    });
}

#[test]
fn bytes_that_are_not_utf8_come_back_as_they_were() {
    let client = |watched: &mut Watched| {
        let line: Vec<u8> = (11..=255).chain(0..=b'\n').collect();
        let mut hostile = watched.connect();
        hostile.send(&line);
        assert_eq!(hostile.line(), line);
    };
    against_every_backend(client, str::is_empty);
}

#[test]
fn clients_that_send_a_byte_at_a_time_hold_little_and_delay_nobody() {
    let client = |watched: &mut Watched| {
        let mut slow: Vec<_> = (0..50).map(|_| watched.connect()).collect();
        for byte in *b"abc" {
            slow.iter().for_each(|caller| caller.send([byte]));
            watched.check_health();
        }
        let grown = resident_bytes(watched.server.pid()).saturating_sub(watched.memory);
        assert!(grown < 1 << 20, "the server grew by {grown} bytes");
        for caller in &mut slow {
            caller.send("\r\n");
            assert_eq!(caller.line(), b"abc\n");
        }
    };
    against_every_backend(client, str::is_empty);
}

#[test]
fn a_client_that_never_reads_is_no_longer_read() {
    let client = |watched: &mut Watched| {
        let hostile = watched.connect();
        hostile.flood(&[&[b'x'; 999][..], b"\n"].concat().repeat(64));
        watched.check_health();
    };
    against_every_backend(client, str::is_empty);
}

#[test]
fn resets_at_every_stage_leave_nothing_behind() {
    let stages: [fn(&mut Caller); 6] = [
        |_| {},
        |caller| caller.send("half a li"),
        |caller| caller.send("a line whose echo is never read\n"),
        |caller| caller.check_echo(),
        |caller| caller.send("pipelined\n".repeat(5000)),
        |caller| {
            caller.send("closing");
            caller.socket().shutdown(Shutdown::Write).unwrap();
        },
    ];
    let client = |watched: &mut Watched| {
        for stage in stages.repeat(20) {
            let mut hostile = watched.connect();
            stage(&mut hostile);
            hostile.reset();
        }
    };
    // A last reply that meets the reset has no handler left to be told, so it is reported.
    against_every_backend(client, |log| log.lines().all(|line| line.contains("cannot deliver")));
}

#[test]
fn a_client_that_half_closes_gets_its_whole_reply() {
    let client = |watched: &mut Watched| {
        let (mut hostile, lines) = (watched.connect(), "some line\n".repeat(100_000) + "last");
        let mut socket = hostile.socket().try_clone().unwrap();
        let mut echoed = String::new();
        thread::scope(|scope| {
            scope.spawn(|| {
                socket.write_all(lines.as_bytes()).unwrap();
                socket.shutdown(Shutdown::Write).unwrap();
            });
            hostile.0.read_to_string(&mut echoed).unwrap();
        });
        assert!(echoed == lines + "\n");
    };
    against_every_backend(client, str::is_empty);
}

#[test]
fn running_out_of_descriptors_is_reported_once_and_passes_by_itself() {
    for backend in Backend::available() {
        let mut watched = Watched::start(backend, 32);
        let mut crowd: Vec<_> = (0..40).map(|_| watched.connect()).collect();
        wait_for("descriptors to run out", || watched.log.metadata().unwrap().len() > 0);
        watched.check_health();
        let mut waiting = crowd.pop().unwrap();
        drop(crowd);
        waiting.check_echo();
        drop(waiting);
        let log = watched.finish();
        assert!(log.lines().count() == 1 && log.contains("open files"), "{log}");
    }
}

#[test]
fn as_many_connections_as_are_allowed_are_all_served_and_hold_no_buffers() {
    const SPARE: usize = 50;
    example("lines");
    in_own_process(|| {
        let limit = set_descriptor_limit(10_000 + SPARE);
        for backend in Backend::available() {
            let limit =
                if backend == Backend::Select { limit.min(libc::FD_SETSIZE) } else { limit };
            let mut watched = Watched::start(backend, limit);
            let mut crowd = Vec::new();
            // A hundred at a time fit into any backlog.
            while crowd.len() < limit - SPARE {
                let count = 100.min(limit - SPARE - crowd.len());
                let mut batch: Vec<_> = (0..count).map(|_| watched.connect()).collect();
                batch.iter().for_each(|caller| caller.send("hello\n"));
                batch.iter_mut().for_each(|caller| assert_eq!(caller.line(), b"hello\n"));
                crowd.extend(batch);
            }
            assert_eq!(descriptors_of(&watched.server), watched.descriptors + crowd.len());
            watched.check_health();
            // A reset leaves no port in TIME_WAIT for later tests to miss.
            crowd.into_iter().for_each(Caller::reset);
            assert_eq!(watched.finish(), "");
        }
    });
}

#[test]
fn a_client_beyond_the_reach_of_select_is_turned_away_and_the_rest_are_served() {
    example("lines");
    in_own_process(|| {
        let limit = set_descriptor_limit(libc::FD_SETSIZE + 100);
        let mut watched = Watched::start(Backend::Select, limit);
        let (mut crowd, mut turned_away) = (Vec::new(), 0);
        while crowd.len() < limit - 50 {
            let mut caller = watched.connect();
            let mut ask = || {
                caller.socket().write_all(b"\n").is_ok() && matches!(caller.0.read(&mut [0]), Ok(1))
            };
            // The first line may be there before the server has to wait, but not the second.
            turned_away += usize::from(!(ask() && ask()));
            crowd.push(caller);
        }
        watched.check_health();
        // One that the server inherited may lie beyond the range, and take no room in it.
        let beyond = |taken| crowd.len().saturating_sub(libc::FD_SETSIZE - taken);
        assert!((beyond(0)..=beyond(watched.descriptors)).contains(&turned_away));
        crowd.into_iter().for_each(Caller::reset);
        assert_eq!(watched.finish().lines().count(), turned_away);
    });
}
