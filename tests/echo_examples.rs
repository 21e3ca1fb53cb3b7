//! The three echo servers, run as their users run them, on every back end.

mod support;

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use selectors::Backend;
use socket2::SockRef;
use support::{ExampleServer, example, pattern};

const EXAMPLES: [&str; 3] = ["echo", "callbacks", "selector_echo"];

/// Runs `test` on each server, and checks that it then stops cleanly, having printed nothing more.
fn on_every_server(test: impl Fn(&ExampleServer)) {
    for command in every_command() {
        let server = start(command);
        test(&server);
        assert_eq!(stop(server, libc::SIGTERM), "");
    }
}

fn every_command() -> impl Iterator<Item = Command> {
    EXAMPLES.into_iter().flat_map(|name| {
        Backend::available().into_iter().map(move |backend| {
            println!("{name} on {backend}");
            let mut command = example(name);
            command.arg("127.0.0.1:0").env("SELIO_SELECTOR", backend.to_string());
            command
        })
    })
}

fn start(mut command: Command) -> ExampleServer {
    command.stderr(Stdio::piped());
    ExampleServer::spawn(command)
}

/// Checks that `signal` makes the server exit with 0 within 2 s, and gives what it printed.
fn stop(mut server: ExampleServer, signal: i32) -> String {
    let asked = Instant::now();
    support::send_signal(server.pid(), signal);
    assert_eq!(server.child.wait().unwrap().code(), Some(0));
    assert!(asked.elapsed() < Duration::from_secs(2));
    let mut printed = String::new();
    server.stdout.read_to_string(&mut printed).unwrap();
    server.child.stderr.take().unwrap().read_to_string(&mut printed).unwrap();
    printed
}

fn assert_echoes(mut client: &TcpStream) {
    let mut reply = [0; 5];
    client.write_all(b"hello").unwrap();
    client.read_exact(&mut reply).unwrap();
    assert_eq!(&reply, b"hello");
}

fn served_client(address: SocketAddr) -> TcpStream {
    let client = TcpStream::connect(address).unwrap();
    assert_echoes(&client);
    client
}

/// A client that never reads, and has sent until the server would take no more.
fn stalled_client(address: SocketAddr) -> TcpStream {
    let mut client = served_client(address);
    client.set_write_timeout(Some(Duration::from_millis(30))).unwrap();
    let block = vec![0; 1 << 20];
    let refusal = (0..256).find_map(|_| client.write(&block).err());
    assert_eq!(refusal.expect("the server buffers without limit").kind(), ErrorKind::WouldBlock);
    client
}

#[test]
fn a_hundred_mebibytes_come_back_to_a_slow_reader_that_half_closes() {
    let sent = pattern(100 << 20);
    on_every_server(|server| {
        let client = TcpStream::connect(server.addr).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| {
                (&client).write_all(&sent).unwrap();
                client.shutdown(Shutdown::Write).unwrap();
            });
            // The pauses fill every buffer, and the last ones come after the half-close.
            let mut received = vec![0; 1 << 20];
            for (index, expected) in sent.chunks(received.len()).enumerate() {
                if index % 20 == 0 || index >= 97 {
                    thread::sleep(Duration::from_millis(15));
                }
                (&client).read_exact(&mut received).unwrap();
                assert!(received == expected, "mebibyte {index} came back changed");
            }
            assert_eq!((&client).read(&mut received).unwrap(), 0);
        });
    });
}

#[test]
#[cfg(target_os = "linux")]
fn idle_and_stalled_clients_cost_no_cpu_and_hold_up_nobody() {
    on_every_server(|server| {
        let _idle = served_client(server.addr);
        let _stalled = stalled_client(server.addr);
        let half_closed = stalled_client(server.addr);
        half_closed.shutdown(Shutdown::Write).unwrap();
        served_client(server.addr);
        let rested = (0..300).any(|_| {
            let before = support::cpu_time(server.pid());
            thread::sleep(Duration::from_millis(100));
            support::cpu_time(server.pid()) == before
        });
        assert!(rested, "the server never sleeps");
    });
}

#[test]
fn one_clients_reset_disturbs_no_other() {
    on_every_server(|server| {
        let bystander = served_client(server.addr);
        let unannounced = TcpStream::connect(server.addr).unwrap();
        for client in [unannounced, served_client(server.addr), stalled_client(server.addr)] {
            SockRef::from(&client).set_linger(Some(Duration::ZERO)).unwrap();
            drop(client);
            assert_echoes(&bystander);
        }
        served_client(server.addr);
    });
}

#[test]
fn either_signal_stops_a_server_with_idle_and_stalled_clients() {
    for signal in [libc::SIGINT, libc::SIGTERM] {
        for command in every_command() {
            let server = start(command);
            let _clients = (served_client(server.addr), stalled_client(server.addr));
            assert_eq!(stop(server, signal), "");
        }
    }
}

#[test]
fn a_signal_straight_after_the_first_line_is_already_handled() {
    for command in every_command() {
        assert_eq!(stop(start(command), libc::SIGINT), "");
    }
}

#[test]
fn a_server_that_runs_out_of_descriptors_serves_everyone_in_turn() {
    for command in every_command() {
        let mut limited = Command::new("sh");
        limited.args(["-c", r#"ulimit -n 24 && exec "$@""#, "sh"]).arg(command.get_program());
        limited.args(command.get_args());
        limited.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let server = start(limited);
        let clients: Vec<_> = (0..30).map(|_| TcpStream::connect(server.addr).unwrap()).collect();
        clients.into_iter().for_each(|client| assert_echoes(&client));
        let printed = stop(server, libc::SIGTERM);
        assert!(printed.lines().count() <= 1, "{printed}");
    }
}

#[test]
fn a_bad_argument_or_a_port_in_use_gets_one_line_that_names_it() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    for name in EXAMPLES {
        for (args, named) in [
            (&[taken.as_str()][..], taken.as_str()),
            (&["127.0.0.1"], "127.0.0.1"),
            (&["127.0.0.1:99999"], "127.0.0.1:99999"),
            (&["nonsense"], "nonsense"),
            (&["127.0.0.1:0", "surplus"], "[ADDR]"),
        ] {
            let output = example(name).args(args).output().unwrap();
            let error = String::from_utf8(output.stderr).unwrap();
            assert!(output.status.code().is_some_and(|code| code != 0), "{name} {args:?}");
            assert!(output.stdout.is_empty(), "{name} {args:?}");
            assert!(error.lines().count() == 1 && error.contains(named), "{name}: {error}");
        }
    }
}
