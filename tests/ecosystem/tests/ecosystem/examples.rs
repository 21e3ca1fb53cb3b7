//! The `http` and `websocket` examples, run as their users run them, on every back end.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{self, Shutdown};
use std::process::Stdio;

use async_tungstenite::client_async;
use async_tungstenite::tungstenite::Message;
use async_tungstenite::tungstenite::protocol::frame::coding::CloseCode::Away;
use futures::StreamExt;
use http_body_util::BodyExt;
use hyper::Request;
use hyper::client::conn::http2;
use runtime::compat::{HyperExecutor, HyperIo};
use runtime::net::TcpStream;
use runtime::{EventLoop, spawn};
use tempfile::TempDir;

use crate::fixtures::Identity;
use crate::support::{ExampleServer, example, on_every_backend};
use crate::websockets::assert_echoes;

/// Starts an example on the back end of the current loop.
fn start(name: &str, args: &[&str]) -> ExampleServer {
    let mut command = example(name);
    let backend = EventLoop::current().backend().to_string();
    command.arg("127.0.0.1:0").args(args).env("SELIO_SELECTOR", backend);
    command.stderr(Stdio::piped());
    ExampleServer::spawn(command)
}

/// Checks that `signal` makes the server exit with 0, and that no client made it print an error.
fn stop(mut server: ExampleServer, signal: i32) {
    let stderr = server.child.stderr.take().unwrap();
    server.stop_with(signal);
    assert_eq!(io::read_to_string(stderr).unwrap(), "");
}

/// Sends `request`, half-closes, and reads the reply.
fn exchange(server: &ExampleServer, request: &str) -> String {
    let mut client = net::TcpStream::connect(server.addr).unwrap();
    client.write_all(request.as_bytes()).unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    let mut reply = String::new();
    client.read_to_string(&mut reply).unwrap();
    reply
}

/// Writes the certificate and the key of `identity` into `folder`, and gives their paths.
fn pem_files(identity: &Identity, folder: &TempDir) -> [String; 2] {
    [("cert", identity.0.cert.pem()), ("key", identity.0.signing_key.serialize_pem())].map(
        |(name, pem)| {
            let path = folder.path().join(name);
            fs::write(&path, pem).unwrap();
            path.into_os_string().into_string().unwrap()
        },
    )
}

#[test]
fn http_answers_both_versions_and_stops_with_clients_connected() {
    on_every_backend(async || {
        let server = start("http", &[]);
        let _silent = net::TcpStream::connect(server.addr).unwrap();
        assert!(exchange(&server, "nonsense\r\n\r\n").starts_with("HTTP/1.1 400"));
        assert!(exchange(&server, "GET /other HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 404"));
        let reply = exchange(&server, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n");
        assert!(reply.starts_with("HTTP/1.1 200") && reply.ends_with("Hello from selio!\n"));

        let stream = HyperIo::new(TcpStream::connect(server.addr).await.unwrap());
        let (mut sender, connection) = http2::handshake(HyperExecutor, stream).await.unwrap();
        let _connection = spawn(connection);
        let request = Request::get("http://localhost/").body(String::new()).unwrap();
        let page = sender.send_request(request).await.unwrap().collect().await.unwrap();
        assert_eq!(page.to_bytes(), "Hello from selio!\n");
        stop(server, libc::SIGINT);
    });
}

#[test]
fn http_says_nothing_of_clients_that_leave_their_replies_unread() {
    on_every_backend(async || {
        let server = start("http", &[]);
        for requests in [1, 2, 100, 2000] {
            let mut client = net::TcpStream::connect(server.addr).unwrap();
            client.write_all(&b"GET / HTTP/1.1\r\n\r\n".repeat(requests)).unwrap();
            client.read_exact(&mut [0]).unwrap();
        }
        assert!(exchange(&server, "GET / HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 200"));
        stop(server, libc::SIGTERM);
    });
}

#[test]
fn websocket_echoes_and_outlives_a_client_that_speaks_something_else() {
    on_every_backend(async || {
        let server = start("websocket", &[]);
        let _silent = net::TcpStream::connect(server.addr).unwrap();
        assert!(!exchange(&server, "GET / HTTP/1.1\r\n\r\n").contains("101"));
        assert_echoes(TcpStream::connect(server.addr).await.unwrap()).await;
        stop(server, libc::SIGINT);
    });
}

#[test]
fn websocket_tells_its_clients_that_it_is_going_away() {
    on_every_backend(async || {
        let server = start("websocket", &[]);
        let stream = TcpStream::connect(server.addr).await.unwrap();
        let (mut socket, _) = client_async("ws://localhost/", stream).await.unwrap();
        stop(server, libc::SIGTERM);
        let last = socket.next().await.unwrap().unwrap();
        assert!(matches!(&last, Message::Close(Some(frame)) if frame.code == Away), "{last:?}");
    });
}

#[test]
fn websocket_echoes_over_tls() {
    let (identity, folder) = (Identity::new(), TempDir::new().unwrap());
    let [certificate, key] = pem_files(&identity, &folder);
    on_every_backend(async || {
        let server = start("websocket", &["--tls", &certificate, &key]);
        let stream = TcpStream::connect(server.addr).await.unwrap();
        assert_echoes(identity.connect(stream).await.unwrap()).await;
        stop(server, libc::SIGTERM);
    });
}

#[test]
fn a_bad_argument_or_a_port_in_use_gets_one_line_that_names_it() {
    let taken = net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    let folders = [TempDir::new().unwrap(), TempDir::new().unwrap()];
    let [certificate, key] = pem_files(&Identity::new(), &folders[0]);
    let [_, other_key] = pem_files(&Identity::new(), &folders[1]);
    for (name, args, named) in [
        ("http", &[taken.as_str()][..], taken.as_str()),
        ("http", &["nonsense"], "nonsense"),
        ("http", &["127.0.0.1:0", "surplus"], "[ADDR]"),
        ("websocket", &[&taken], &taken),
        ("websocket", &["127.0.0.1:0", "surplus"], "surplus"),
        ("websocket", &["--tls", &certificate], "--tls"),
        ("websocket", &["--tls", "/no/such/file", &key], "/no/such/file"),
        ("websocket", &["--tls", &key, &key], &key),
        ("websocket", &["--tls", &certificate, &certificate], "private key"),
        ("websocket", &["--tls", &certificate, &other_key], &other_key),
    ] {
        let output = example(name).args(args).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &b""[..]), "{args:?}");
        assert!(error.lines().count() == 1 && error.contains(named), "{args:?}: {error}");
    }
}
