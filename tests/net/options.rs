//! Default socket options, the user's own, and conversion from and to std's types.

use std::io::{ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd};

use futures::{AsyncReadExt, AsyncWriteExt};
use runtime::net::socket2::SockRef;
use runtime::net::{TcpListener, TcpStream, UdpSocket, UnixDatagram, UnixListener, UnixStream};

use crate::support::{on_every_backend, on_every_path};
use crate::{listen, tcp_pair};

fn is_nonblocking(socket: &impl AsFd) -> bool {
    SockRef::from(socket).nonblocking().unwrap()
}

#[allow(unsafe_code)]
fn closes_on_exec(socket: &impl AsFd) -> bool {
    // SAFETY: F_GETFD takes no argument and only reads the flags of a descriptor that is open.
    unsafe { libc::fcntl(socket.as_fd().as_raw_fd(), libc::F_GETFD) == libc::FD_CLOEXEC }
}

#[test]
fn every_socket_is_nonblocking_and_closes_on_exec() {
    on_every_path(async || {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("socket");
        let unix_listener = UnixListener::bind(&path).await.unwrap();
        let (client, server) = tcp_pair().await;
        let sockets: [&dyn AsFd; _] = [
            &client,
            &server,
            &listen().await.0,
            &UdpSocket::bind("127.0.0.1:0").await.unwrap(),
            &unix_listener,
            &UnixStream::connect(&path).await.unwrap(),
            &unix_listener.accept().await.unwrap().0,
            &UnixStream::pair().unwrap().0,
            &UnixDatagram::unbound().unwrap(),
            &UnixDatagram::pair().unwrap().1,
        ];
        for (index, socket) in sockets.iter().enumerate() {
            assert!(is_nonblocking(socket) && closes_on_exec(socket), "socket {index}");
        }
    });
}

#[test]
fn every_tcp_stream_starts_with_nodelay() {
    on_every_path(async || {
        let (client, server) = tcp_pair().await;
        assert!(client.nodelay().unwrap() && server.nodelay().unwrap());

        // This client is in the queue before the listener has the option to pass on.
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let early = TcpStream::from_std(std::net::TcpStream::connect(address).unwrap()).unwrap();
        let listener = TcpListener::from_std(listener).unwrap();
        assert!(early.nodelay().unwrap());
        assert!(listener.accept().await.unwrap().0.nodelay().unwrap());

        let (late, _client) = futures::join!(listener.accept(), TcpStream::connect(address));
        assert!(late.unwrap().0.nodelay().unwrap());
    });
}

#[test]
fn a_default_can_be_overridden() {
    on_every_path(async || {
        let listener =
            TcpListener::bind_with("127.0.0.1:0", |socket| socket.set_tcp_nodelay(false));
        let listener = listener.await.unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        client.set_nodelay(false).unwrap();
        assert!(!client.nodelay().unwrap());
        assert!(!listener.accept().await.unwrap().0.nodelay().unwrap());
    });
}

#[test]
fn a_server_can_restart_on_a_port_whose_connections_linger() {
    on_every_backend(async || {
        let (listener, address) = listen().await;
        let mut client = TcpStream::connect(address).await.unwrap();
        drop(listener.accept().await.unwrap());
        assert_eq!(client.read(&mut [0]).await.unwrap(), 0);
        drop(client);
        // Unlike closing, this ends the listening even if a child that another test is just
        // starting holds a copy of the descriptor.
        let _ = listener.options().shutdown(std::net::Shutdown::Both);
        drop(listener);
        assert_eq!(TcpListener::bind(address).await.unwrap().local_addr().unwrap(), address);
    });
}

#[test]
fn options_are_set_before_bind_and_connect() {
    on_every_path(async || {
        // ANCHOR: options
        let listener = TcpListener::bind_with("127.0.0.1:0", |socket| socket.set_reuse_port(true));
        let listener = listener.await.unwrap();
        let address = listener.local_addr().unwrap();

        let stream = TcpStream::connect_with(address, |socket| {
            socket.set_keepalive(true)?;
            socket.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into())
        });
        let stream = stream.await.unwrap();
        assert!(stream.options().keepalive().unwrap());
        // ANCHOR_END: options

        TcpListener::bind_with(address, |socket| socket.set_reuse_port(true)).await.unwrap();
        let shared =
            async |to| UdpSocket::bind_with(to, |socket| socket.set_reuse_port(true)).await;
        let first = shared(SocketAddr::from(([127, 0, 0, 1], 0))).await.unwrap();
        let address = first.local_addr().unwrap();
        shared(address).await.unwrap();
        assert_eq!(UdpSocket::bind(address).await.unwrap_err().kind(), ErrorKind::AddrInUse);
    });
}

#[test]
fn unix_sockets_take_options_and_a_failure_to_set_one_is_returned() {
    on_every_path(async || {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("socket");
        let failed = UnixListener::bind_with(&path, |_| Err(ErrorKind::Unsupported.into())).await;
        assert_eq!(failed.unwrap_err().kind(), ErrorKind::Unsupported);
        assert!(!path.exists());

        let _listener = UnixListener::bind(&path).await.unwrap();
        let stream = UnixStream::connect_with(&path, |socket| socket.set_send_buffer_size(4096));
        assert!(stream.await.unwrap().options().send_buffer_size().unwrap() <= 2 * 4096);
    });
}

#[test]
fn a_stream_goes_to_std_and_back_without_losing_a_byte() {
    on_every_backend(async || {
        let (mut client, mut server) = tcp_pair().await;
        let mut byte = [0];
        let (read, written) = futures::join!(server.read(&mut byte), client.write_all(b"abc"));
        read.and(written.map(|()| 0)).unwrap();

        let mut blocking = server.into_std().unwrap();
        assert!(!is_nonblocking(&blocking));
        blocking.read_exact(&mut byte).unwrap();
        blocking.write_all(&byte).unwrap();

        let mut server = TcpStream::from_std(blocking).unwrap();
        server.read_exact(&mut byte).await.unwrap();
        assert_eq!(&byte, b"c");
        let (read, written) = futures::join!(server.read(&mut byte), client.write_all(b"d"));
        read.and(written.map(|()| 0)).unwrap();
        assert_eq!(&byte, b"d");
        client.read_exact(&mut byte).await.unwrap();
        assert_eq!(&byte, b"b");
    });
}

#[test]
fn every_type_converts_from_and_to_std_with_no_loop() {
    macro_rules! round_trip {
        ($ours:ty, $std:expr) => {
            let socket = $std;
            let descriptor = socket.as_raw_fd();
            let ours = <$ours>::from_std(socket).unwrap();
            assert!(is_nonblocking(&ours));
            let back = ours.into_std().unwrap();
            assert!(!is_nonblocking(&back));
            assert_eq!(back.as_raw_fd(), descriptor);
        };
    }
    use std::os::unix::net as unix;
    let directory = tempfile::tempdir().unwrap();
    round_trip!(TcpListener, std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    round_trip!(UdpSocket, std::net::UdpSocket::bind("127.0.0.1:0").unwrap());
    round_trip!(UnixListener, unix::UnixListener::bind(directory.path().join("socket")).unwrap());
    round_trip!(UnixStream, unix::UnixStream::pair().unwrap().0);
    round_trip!(UnixDatagram, unix::UnixDatagram::unbound().unwrap());
}
