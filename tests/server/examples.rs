//! The `lines`, `chat` and `proxy` examples, run as their users run them.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener};
use std::process::Stdio;
use std::thread;

use crate::support::*;
use crate::{Caller, SECOND};

const ANY: &str = "127.0.0.1:0";

#[test]
fn lines_answers_with_lf_whatever_the_ending() {
    let server = ExampleServer::start("lines", &[ANY]);
    let caller = Caller::connect(server.addr);
    caller.send("unix\nwindows\r\n\nlast");
    caller.socket().shutdown(Shutdown::Write).unwrap();
    assert_eq!(io::read_to_string(caller.0).unwrap(), "unix\nwindows\n\nlast\n");
    server.stop();
}

#[test]
fn a_bad_argument_or_a_port_in_use_gets_one_line_and_a_failure() {
    let taken = TcpListener::bind(ANY).unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    let cases: [(&str, &[&str], &str); 9] = [
        ("lines", &[&taken], &taken),
        ("lines", &["nonsense"], "nonsense"),
        ("lines", &[ANY, ANY], "usage"),
        ("chat", &[&taken], &taken),
        ("chat", &["nonsense"], "nonsense"),
        ("chat", &[ANY, ANY], "usage"),
        ("proxy", &[&taken, &taken], &taken),
        ("proxy", &[ANY, "nonsense"], "nonsense"),
        ("proxy", &[ANY], "usage"),
    ];
    for (name, arguments, cause) in cases {
        let output = example(name).args(arguments).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && output.stdout.is_empty(), "{name} {arguments:?}");
        assert!(said.lines().count() == 1 && said.contains(cause), "{said}");
    }
}

#[test]
fn either_signal_stops_them_despite_idle_and_stalled_clients() {
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let start = |name, arguments: &[&str]| {
            let mut command = example(name);
            command.args(arguments).stderr(Stdio::null());
            ExampleServer::spawn(command)
        };
        let (lines, chat) = (start("lines", &[ANY]), start("chat", &[ANY]));
        let proxy = start("proxy", &[ANY, &lines.addr.to_string()]);
        let (mut idle, stalled) = (Caller::connect(proxy.addr), Caller::connect(proxy.addr));
        let (mut also_idle, also_stalled) =
            (Caller::connect(lines.addr), Caller::connect(lines.addr));
        let chunk = [&[b'x'; 9999][..], b"\n"].concat();
        stalled.flood(&chunk);
        also_stalled.flood(&chunk);
        idle.check_echo();
        also_idle.check_echo();
        let _members = join_chat::<2>(&chat);
        for server in [proxy, lines, chat] {
            server.stop_with(signal);
        }
    }
}

/// Clients who are all known to be in the room: they are accepted in order, and the last was heard.
fn join_chat<const N: usize>(chat: &ExampleServer) -> [Caller; N] {
    let mut members = [(); N].map(|()| Caller::connect(chat.addr));
    members[N - 1].send("all here\n");
    members[..N - 1].iter_mut().for_each(|member| assert_eq!(member.line(), b"all here\n"));
    members
}

#[test]
fn chat_sends_each_line_unchanged_to_everyone_else() {
    let chat = ExampleServer::start("chat", &[ANY]);
    let [mut ann, mut bob, mut cat] = join_chat(&chat);
    ann.send(b" \xff from ann \n");
    assert_eq!([bob.line(), cat.line()], [b" \xff from ann \n"; 2]);
    bob.send("from bob\r\nand goodbye");
    drop(bob);
    for member in [&mut ann, &mut cat] {
        assert_eq!([member.line(), member.line()], [&b"from bob\n"[..], b"and goodbye\n"]);
    }
    drop((ann, cat));
    chat.stop();
}

#[test]
fn a_client_that_ends_its_output_is_heard_out_and_leaves_the_chat() {
    let chat = ExampleServer::start("chat", &[ANY]);
    let [mut ann, mut bob] = join_chat(&chat);
    bob.send("\r\nbye");
    bob.socket().shutdown(Shutdown::Write).unwrap();
    assert_eq!([ann.line(), ann.line(), bob.line()], [&b"\n"[..], b"bye\n", b""]);
    drop(ann);
    chat.stop();
}

#[test]
fn chat_gives_a_whole_burst_to_those_who_read_and_disconnects_one_who_does_not() {
    // Made beforehand, so that the listeners do nothing but read: one that dawdles is disconnected.
    let filler = "x".repeat(990);
    let burst: String = (0..24_000).map(|number| format!("{number} {filler}\n")).collect();
    let mut inboxes = [vec![0; burst.len()], vec![0; burst.len()]];
    let chat = ExampleServer::start("chat", &[ANY]);
    let [mut stalled, first, second, speaker] = join_chat(&chat);
    thread::scope(|scope| {
        for (mut listener, inbox) in [first, second].into_iter().zip(&mut inboxes) {
            scope.spawn(move || listener.0.read_exact(inbox).unwrap());
        }
        speaker.send(&burst);
    });
    assert!(inboxes.iter().all(|inbox| inbox == burst.as_bytes()));
    let error = io::copy(&mut stalled.0, &mut io::sink()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    drop(speaker);
    chat.stop();
}

#[test]
fn a_chat_that_is_stopped_for_a_while_keeps_a_client_that_read_meanwhile() {
    let chat = ExampleServer::start("chat", &[ANY]);
    let [mut listener, speaker] = join_chat(&chat);
    let burst = ("x".repeat(999) + "\n").repeat(24_000);
    let mut inbox = vec![0; burst.len()];
    thread::scope(|scope| {
        scope.spawn(|| speaker.send(&burst));
        // Long enough for the room to be waiting for the listener, and well within its patience.
        listener.socket().peek(&mut [0]).unwrap();
        thread::sleep(SECOND / 4);
        send_signal(chat.pid(), libc::SIGSTOP);
        scope.spawn(|| listener.0.read_exact(&mut inbox).unwrap());
        thread::sleep(SECOND * 5 / 2);
        send_signal(chat.pid(), libc::SIGCONT);
    });
    assert!(inbox == burst.as_bytes());
    drop((listener, speaker));
    chat.stop();
}

#[test]
fn proxy_relays_both_ways_and_carries_a_half_close() {
    let upstream = TcpListener::bind(ANY).unwrap();
    let proxy = ExampleServer::start("proxy", &[ANY, &upstream.local_addr().unwrap().to_string()]);
    let (mut caller, bytes, mut reply) =
        (Caller::connect(proxy.addr), pattern(8 << 20), Vec::new());
    thread::scope(|scope| {
        scope.spawn(|| {
            let ((mut socket, _), mut request) = (upstream.accept().unwrap(), Vec::new());
            socket.read_to_end(&mut request).unwrap();
            socket.write_all(&request).unwrap();
        });
        caller.send(&bytes);
        caller.socket().shutdown(Shutdown::Write).unwrap();
        caller.0.read_to_end(&mut reply).unwrap();
    });
    assert!(reply == bytes);
    proxy.stop();
}

#[test]
fn a_transfer_that_stopping_the_proxy_cuts_short_does_not_look_whole() {
    let upstream = TcpListener::bind(ANY).unwrap();
    let proxy = ExampleServer::start("proxy", &[ANY, &upstream.local_addr().unwrap().to_string()]);
    let mut caller = Caller::connect(proxy.addr);
    let (mut server, _) = upstream.accept().unwrap();
    server.write_all(b"first half\n").unwrap();
    assert_eq!(caller.line(), b"first half\n");
    proxy.stop();
    assert_eq!(caller.0.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
    assert_eq!(server.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
}

#[test]
fn proxy_outlives_an_upstream_that_refuses() {
    let upstream =
        socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    upstream.bind(&ANY.parse::<std::net::SocketAddr>().unwrap().into()).unwrap();
    let address = upstream.local_addr().unwrap().as_socket().unwrap().to_string();
    let mut command = example("proxy");
    command.args([ANY, &address]).stderr(Stdio::piped());
    let mut proxy = ExampleServer::spawn(command);
    let log = proxy.child.stderr.take().unwrap();
    assert_eq!(Caller::connect(proxy.addr).line(), b"");

    upstream.listen(1).unwrap();
    let mut caller = Caller::connect(proxy.addr);
    upstream.accept().unwrap().0.send(b"up again\n").unwrap();
    assert_eq!(caller.line(), b"up again\n");
    proxy.stop();
    let log = io::read_to_string(log).unwrap();
    assert!(log.lines().count() == 1 && log.contains(&address), "{log}");
}
