//! TCP, UDP and Unix sockets, seen from outside. All traffic stays on loopback.

#[path = "../support/mod.rs"]
mod support;

mod accept;
mod addresses;
mod connect;
mod datagrams;
mod options;
mod streams;
mod unix_paths;

use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use runtime::net::socket2::{Domain, Socket, Type};
use runtime::net::{TcpListener, TcpStream};
use runtime::time::timeout;

/// A listener on a free port, and its address.
async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// Both ends of a TCP connection: the one that connected, and the one that was accepted.
async fn tcp_pair() -> (TcpStream, TcpStream) {
    let (listener, address) = listen().await;
    (TcpStream::connect(address).await.unwrap(), listener.accept().await.unwrap().0)
}

/// A port that refuses connections. It stays bound, so that no other test can be given it.
fn refusing_port() -> (Socket, SocketAddr) {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    let address = socket.local_addr().unwrap().as_socket().unwrap();
    (socket, address)
}

/// Closes `stream` with a reset.
fn reset(stream: TcpStream) {
    stream.options().set_linger(Some(Duration::ZERO)).unwrap();
}

/// Whether this machine has IPv6 on loopback. Many containers do not.
fn has_ipv6() -> bool {
    std::net::UdpSocket::bind("[::1]:0").is_ok()
}

/// Checks that `future` stays pending for 50 ms, and that it sleeps rather than spins meanwhile.
async fn assert_waits_calmly(future: impl Future) {
    let mut future = pin!(future);
    let mut polls = 0;
    let counted = poll_fn(|cx| {
        polls += 1;
        future.as_mut().poll(cx)
    });
    assert!(timeout(Duration::from_millis(50), counted).await.is_err(), "it did not wait");
    assert!(polls < 30, "it was polled {polls} times");
}
