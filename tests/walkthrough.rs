//! The book's small examples print what the book says that they do.

mod support;

use std::io::{self, Write};
use std::net::{Shutdown, TcpStream};

fn output_of(name: &str) -> String {
    let output = support::example(name).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn waiting_for_readiness_takes_one_read() {
    let output = output_of("readiness");
    assert!(output.starts_with("blocking  reads: 1\n") && output.ends_with("selecting reads: 1\n"));
}

#[test]
fn a_tick_runs_things_in_the_order_shown() {
    assert_eq!(output_of("turns"), include_str!("../book/src/output/turns.txt"));
}

#[test]
fn masks_change_as_shown() {
    let shown = include_str!("../book/src/output/masks.txt").lines();
    assert!(output_of("masks").lines().eq(shown.filter(|line| line.starts_with("after"))));
}

#[test]
fn a_timeout_cancels_the_tree_as_shown() {
    assert_eq!(output_of("timeouts"), include_str!("../book/src/output/timeouts.txt"));
}

#[test]
fn the_first_program_shouts() {
    let server = support::ExampleServer::start("hello", &["127.0.0.1:0"]);
    let mut client = TcpStream::connect(server.addr).unwrap();
    client.write_all(b"one\r\ntwo").unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    assert_eq!(io::read_to_string(client).unwrap(), "ONE\nTWO\n");
    server.stop();
}
