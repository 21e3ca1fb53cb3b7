//! Literal addresses and host names. No name here is asked of the network.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4};

use proptest::prelude::*;
use runtime::block_on;
use runtime::net::{TcpListener, TcpStream, UdpSocket, resolve};

use crate::listen;
use crate::support::{on_every_backend, seeded};

#[test]
fn every_form_of_a_literal_gives_the_same_address() {
    block_on(async {
        let expected = [SocketAddr::from(([127, 0, 0, 1], 80))];
        let found = [
            resolve("127.0.0.1:80").await,
            resolve("127.0.0.1:80\r\n").await,
            resolve(String::from("127.0.0.1:80")).await,
            resolve(("127.0.0.1", 80)).await,
            resolve((String::from("127.0.0.1"), 80)).await,
            resolve((Ipv4Addr::LOCALHOST, 80)).await,
            resolve(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 80)).await,
            resolve(&expected[..]).await,
            resolve(expected.to_vec()).await,
        ];
        for addresses in found {
            assert_eq!(addresses.unwrap(), expected);
        }
        assert_eq!(resolve(("[::1]", 80)).await.unwrap(), ["[::1]:80".parse().unwrap()]);
    });
}

#[test]
fn a_malformed_address_is_an_error_that_says_what_is_wrong() {
    let cases = [
        ("", "expected HOST:PORT"),
        ("localhost", "expected HOST:PORT"),
        ("1234", "expected HOST:PORT"),
        (":80", "the host is missing"),
        ("localhost:", "the port must be a number"),
        ("localhost:http", "the port must be a number"),
        ("127.0.0.1:65536", "the port must be a number"),
        ("::1:80", "[ADDRESS]:PORT for IPv6"),
        ("[::1]", "[ADDRESS]:PORT for IPv6"),
        ("http://localhost:80", "expected HOST:PORT"),
    ];
    block_on(async {
        for (text, reason) in cases {
            let error = resolve(text).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            let message = error.to_string();
            assert!(
                message.contains(&format!("{text:?}")) && message.contains(reason),
                "{message}"
            );
        }
        assert_eq!(TcpStream::connect([]).await.unwrap_err().kind(), ErrorKind::InvalidInput);
        assert_eq!(TcpListener::bind([]).await.unwrap_err().kind(), ErrorKind::InvalidInput);
    });
}

#[test]
fn localhost_can_be_bound_connected_and_sent_to() {
    on_every_backend(async || {
        let named = TcpListener::bind("localhost:0").await.unwrap();
        assert!(named.local_addr().unwrap().ip().is_loopback());

        let (listener, address) = listen().await;
        let stream = TcpStream::connect(("localhost", address.port())).await.unwrap();
        assert_eq!(listener.accept().await.unwrap().1, stream.local_addr().unwrap());

        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let port = socket.local_addr().unwrap().port();
        socket.send_to(b"hi", format!("localhost:{port}")).await.unwrap();
        assert_eq!(socket.recv(&mut [0; 8]).await.unwrap(), 2);
    });
}

#[test]
fn a_cleanup_task_can_resolve_a_name_during_shutdown() {
    let (sender, found) = std::sync::mpsc::channel();
    block_on(async {
        let lookup = async move { sender.send(resolve("localhost:80").await).unwrap() };
        runtime::EventLoop::current().spawn_cleanup(lookup);
        runtime::yield_now().await;
    });
    assert!(found.try_recv().unwrap().unwrap()[0].ip().is_loopback());
}

#[test]
fn errors_name_the_host() {
    on_every_backend(async || {
        // std refuses a NUL before it asks the resolver.
        let error = TcpStream::connect("no\0host:80").await.unwrap_err();
        assert!(error.to_string().starts_with(r#"cannot resolve "no\0host": "#), "{error}");

        let (_port, address) = crate::refusing_port();
        let error = TcpStream::connect(("localhost", address.port())).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
        assert!(error.to_string().starts_with("cannot connect to localhost at "), "{error}");
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_literal_starts_no_thread_and_a_name_is_resolved_on_one() {
    let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
    crate::support::in_own_process(|| {
        block_on(async {
            let before = threads();
            let (_listener, address) = listen().await;
            TcpStream::connect(address.to_string()).await.unwrap();
            TcpStream::connect(("127.0.0.1", address.port())).await.unwrap();
            resolve("[::1]:80").await.unwrap();
            assert_eq!(threads(), before);
            resolve("localhost:80").await.unwrap();
            assert_eq!(threads(), before + 1);
        });
    });
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_address_survives_printing_and_parsing(ip: IpAddr, port: u16) {
        let address = SocketAddr::new(ip, port);
        block_on(async {
            assert_eq!(resolve(address.to_string()).await.unwrap(), [address]);
            assert_eq!(resolve((ip.to_string(), port)).await.unwrap(), [address]);
        });
    }
}
