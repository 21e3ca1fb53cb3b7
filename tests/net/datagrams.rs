//! UDP and Unix datagrams.

use std::cell::Cell;
use std::io::ErrorKind;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures::future::{join, join_all};
use proptest::prelude::*;
use runtime::net::{UdpSocket, UnixDatagram};
use runtime::time::timeout;
use runtime::{spawn, yield_now};

use crate::support::{in_own_process, on_every_backend, on_every_path, pattern, seeded, ticks};
use crate::{assert_waits_calmly, has_ipv6};

async fn udp() -> UdpSocket {
    UdpSocket::bind("127.0.0.1:0").await.unwrap()
}

// ANCHOR: udp_echo
async fn echo(socket: UdpSocket) -> std::io::Result<()> {
    let mut buffer = vec![0; 65_536];
    loop {
        let (length, sender) = socket.recv_from(&mut buffer).await?;
        socket.send_to(&buffer[..length], sender).await?;
    }
}
// ANCHOR_END: udp_echo

#[test]
fn udp_datagrams_come_back_whole_on_ipv4_and_ipv6() {
    on_every_path(async || {
        for host in ["127.0.0.1"].into_iter().chain(has_ipv6().then_some("::1")) {
            let server = UdpSocket::bind((host, 0)).await.unwrap();
            let address = server.local_addr().unwrap();
            let _echo = spawn(echo(server));
            let client = UdpSocket::bind((host, 0)).await.unwrap();
            client.connect(address).await.unwrap();
            assert_eq!(client.peer_addr().unwrap(), address);

            let mut buffer = [0; 10_000];
            for size in [1, 0, 9000, 0, 512] {
                assert_eq!(client.send(&pattern(size)).await.unwrap(), size);
                assert_eq!(client.peek_from(&mut buffer).await.unwrap(), (size, address));
                let length = client.recv(&mut buffer).await.unwrap();
                assert_eq!(buffer[..length], pattern(size));
            }
            assert_waits_calmly(client.recv(&mut buffer)).await;
        }
    });
}

#[test]
fn port_unreachable_reaches_the_reader_once_and_the_socket_goes_on() {
    on_every_backend(async || {
        // A socket that is connected elsewhere holds its port, yet others' datagrams bounce.
        let (client, server) = (udp().await, udp().await);
        server.connect(server.local_addr().unwrap()).await.unwrap();
        client.connect(server.local_addr().unwrap()).await.unwrap();

        let mut buffer = [0; 8];
        let (received, sent) = join(client.recv(&mut buffer), client.send(b"anyone?")).await;
        sent.unwrap();
        assert_eq!(received.unwrap_err().kind(), ErrorKind::ConnectionRefused);
        assert_waits_calmly(client.recv(&mut buffer)).await;

        server.connect(client.local_addr().unwrap()).await.unwrap();
        client.send(b"ping").await.unwrap();
        assert_eq!(server.recv(&mut buffer).await.unwrap(), 4);
        server.send(b"pong!").await.unwrap();
        assert_eq!(client.recv(&mut buffer).await.unwrap(), 5);
    });
}

#[test]
fn misuse_of_udp_is_a_clear_error() {
    on_every_backend(async || {
        let socket = udp().await;
        let address = socket.local_addr().unwrap();
        assert_eq!(socket.send(b"x").await.unwrap_err().raw_os_error(), Some(libc::EDESTADDRREQ));
        let error = socket.send_to(&vec![0; 70_000], address).await.unwrap_err();
        assert!(error.to_string().starts_with(&format!("cannot send to {address}: ")), "{error}");
    });
}

#[test]
fn of_several_addresses_udp_takes_one_of_its_own_family() {
    on_every_backend(async || {
        let socket = udp().await;
        let own = socket.local_addr().unwrap();
        let both = [(std::net::Ipv6Addr::LOCALHOST, own.port()).into(), own];
        socket.send_to(b"hi", both).await.unwrap();
        assert_eq!(socket.recv_from(&mut [0; 8]).await.unwrap(), (2, own));
        socket.connect(both).await.unwrap();
        assert_eq!(socket.peer_addr().unwrap(), own);
    });
}

#[test]
fn several_tasks_receive_on_one_socket() {
    on_every_backend(async || {
        let socket = Rc::new(udp().await);
        let receivers = [(); 3].map(|()| {
            let socket = Rc::clone(&socket);
            spawn(async move { socket.recv(&mut [0; 8]).await.unwrap() })
        });
        yield_now().await;
        for size in 1..=3 {
            socket.send_to(&pattern(size), socket.local_addr().unwrap()).await.unwrap();
        }
        let mut sizes = join_all(receivers).await;
        sizes.sort();
        assert_eq!(sizes, [1, 2, 3]);
    });
}

#[test]
fn a_sender_that_never_has_to_wait_does_not_starve_a_timer() {
    on_every_backend(async || {
        let (one, other) = UnixDatagram::pair().unwrap();
        let flood = async {
            for _ in 0..1_000_000 {
                one.send(b"x").await.unwrap();
                other.get_ref().recv(&mut [0]).unwrap();
            }
        };
        assert!(timeout(Duration::from_millis(5), flood).await.is_err());
    });
}

#[test]
fn a_unix_datagram_is_replied_to_only_if_its_sender_has_a_name() {
    on_every_path(async || {
        let directory = tempfile::tempdir().unwrap();
        let [path, name] = ["server", "client"].map(|file| directory.path().join(file));
        let server = UnixDatagram::bind(&path).await.unwrap();
        let client = UnixDatagram::bind(&name).await.unwrap();
        let mut buffer = [0; 8];

        UnixDatagram::unbound().unwrap().send_to(b"who?", &path).await.unwrap();
        let (_, nobody) = server.recv_from(&mut buffer).await.unwrap();
        let error = server.send_to_addr(b"you", &nobody).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);

        client.connect(&path).await.unwrap();
        assert_eq!(client.peer_addr().unwrap().as_pathname(), Some(&*path));
        client.send(b"ping").await.unwrap();
        let (length, sender) = server.recv_from(&mut buffer).await.unwrap();
        server.send_to_addr(&buffer[..length], &sender).await.unwrap();
        assert_eq!(client.recv(&mut buffer).await.unwrap(), 4);
    });
}

#[test]
fn a_sender_sleeps_while_the_unix_receiver_is_full_and_fails_when_it_closes() {
    // A child that another test starts would keep the closed receiver open for a moment.
    in_own_process(|| {
        on_every_path(async || {
            for connected in [false, true] {
                let directory = tempfile::tempdir().unwrap();
                let path = directory.path().join("socket");
                let receiver = UnixDatagram::bind(&path).await.unwrap();
                let sender = UnixDatagram::unbound().unwrap();
                if connected {
                    sender.connect(&path).await.unwrap();
                }
                let sent = Cell::new(0);
                let mut flood = pin!(async {
                    loop {
                        let result = match connected {
                            true => sender.send(b"x").await,
                            false => sender.send_to(b"x", &path).await,
                        };
                        match result {
                            Ok(_) => sent.set(sent.get() + 1),
                            Err(error) => break error,
                        }
                    }
                });
                assert_waits_calmly(&mut flood).await;
                assert!(sent.get() > 0);
                drop(receiver);
                assert_eq!(flood.await.kind(), ErrorKind::ConnectionRefused);
            }
        });
    });
}

/// Only Linux charges a sender for what its receivers have left unread.
#[cfg(target_os = "linux")]
#[test]
fn a_stalled_unix_receiver_does_not_hold_up_a_datagram_for_another() {
    on_every_path(async || {
        let directory = tempfile::tempdir().unwrap();
        let [stalled_path, path] = ["stalled", "slow"].map(|name| directory.path().join(name));
        let _stalled = UnixDatagram::bind(&stalled_path).await.unwrap();
        let slow = UnixDatagram::bind(&path).await.unwrap();
        let sender = UnixDatagram::unbound().unwrap();
        // Enough that the sender is not writable, and too little to stop it from sending.
        let backlog = vec![0; sender.options().send_buffer_size().unwrap() / 3];
        sender.send_to(&backlog, &stalled_path).await.unwrap();
        while UnixDatagram::unbound().unwrap().get_ref().send_to(b"x", &path).is_ok() {}

        let mut send = pin!(sender.send_to(b"last", &path));
        assert_waits_calmly(&mut send).await;
        while slow.get_ref().recv(&mut [0]).is_ok() {}
        assert_eq!(send.await.unwrap(), 4);
    });
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn unix_datagrams_reach_a_slow_receiver_whole_and_in_order(
        sizes in prop::collection::vec(0..2000_usize, 1..150),
        slowness in 0..3_usize,
    ) {
        let bytes = pattern(2000);
        on_every_path(async || {
            let directory = tempfile::tempdir().unwrap();
            let path = directory.path().join("socket");
            let receiver = UnixDatagram::bind(&path).await.unwrap();
            let sender = UnixDatagram::unbound().unwrap();
            let send = async {
                for &size in &sizes {
                    assert_eq!(sender.send_to(&bytes[..size], &path).await.unwrap(), size);
                }
            };
            let receive = async {
                let mut buffer = [0; 2000];
                for &size in &sizes {
                    let length = receiver.recv(&mut buffer).await.unwrap();
                    assert_eq!(buffer[..length], bytes[..size]);
                    ticks(slowness).await;
                }
            };
            join(send, receive).await;
        });
    }
}
