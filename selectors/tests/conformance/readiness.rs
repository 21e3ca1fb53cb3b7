//! When a socket counts as ready, and in which direction.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::Duration;

use selectors::{EVENT_READ, EVENT_WRITE};
use socket2::{Domain, SockRef, Socket, Type};

use crate::support::*;

#[test]
fn only_what_is_ready_is_listed() {
    on_every_backend(|backend| {
        let (reader, writer) = pair();
        let mut selector = open(backend);
        selector.register(reader, EVENT_READ, ()).unwrap();
        let writer = selector.register(writer, EVENT_WRITE, ()).unwrap();
        assert_eq!(ready_soon(&mut selector), [(writer, EVENT_WRITE)]);
    });
}

#[test]
fn both_directions_come_in_one_entry() {
    on_every_backend(|backend| {
        let (socket, _peer) = readable_pair();
        let mut selector = open(backend);
        let fd = selector.register(socket, EVENT_READ | EVENT_WRITE, ()).unwrap();
        assert_eq!(ready_soon(&mut selector), [(fd, EVENT_READ | EVENT_WRITE)]);
    });
}

// ANCHOR: level
#[test]
fn a_socket_is_listed_in_every_round_until_it_is_read() {
    on_every_backend(|backend| {
        let (socket, _peer) = readable_pair();
        let mut selector = open(backend);
        let fd = selector.register(&socket, EVENT_READ, ()).unwrap();
        for _ in 0..3 {
            assert_eq!(ready_now(&mut selector), [(fd, EVENT_READ)]);
        }
        (&socket).read_exact(&mut [0]).unwrap();
        assert_quiet(&mut selector);
    });
}
// ANCHOR_END: level

#[test]
fn each_message_readies_only_its_own_reader() {
    on_every_backend(|backend| {
        let pairs: Vec<_> = (0..12).map(|_| pair()).collect();
        let mut selector = open(backend);
        for (reader, writer) in &pairs {
            selector.register(reader, EVENT_READ, ()).unwrap();
            selector.register(writer, EVENT_WRITE, ()).unwrap();
        }
        for (done, (reader, writer)) in (0..12).map(|turn| &pairs[turn * 5 % 12]).enumerate() {
            deliver(writer, reader);
            let (readers, writers): (Vec<_>, Vec<_>) = ready_soon(&mut selector)
                .into_iter()
                .partition(|&(_, events)| events == EVENT_READ);
            assert_eq!((readers, writers.len()), (vec![(number(reader), EVENT_READ)], 12 - done));
            selector.unregister(number(reader)).unwrap();
            selector.unregister(number(writer)).unwrap();
        }
        assert_quiet(&mut selector);
    });
}

#[test]
fn a_full_socket_is_writable_again_once_its_peer_reads() {
    on_every_backend(|backend| {
        let (socket, mut peer) = pair();
        socket.set_nonblocking(true).unwrap();
        let mut selector = open(backend);
        let fd = selector.register(&socket, EVENT_WRITE, ()).unwrap();
        while !ready_now(&mut selector).is_empty() {
            fill(&socket);
        }
        std::thread::scope(|scope| {
            scope.spawn(|| std::io::copy(&mut peer, &mut std::io::sink()).unwrap());
            let ready = ready_soon(&mut selector);
            socket.shutdown(Shutdown::Write).unwrap();
            assert_eq!(ready, [(fd, EVENT_WRITE)]);
        });
    });
}

#[test]
fn a_listener_is_readable_while_a_connection_waits() {
    on_every_backend(|backend| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut selector = open(backend);
        let fd = selector.register(&listener, EVENT_READ, ()).unwrap();
        assert_quiet(&mut selector);
        let _client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        assert_eq!(ready_soon(&mut selector), [(fd, EVENT_READ)]);
        let _server = listener.accept().unwrap();
        assert_quiet(&mut selector);
    });
}

#[test]
fn a_half_close_is_readable_and_leaves_writing_open() {
    on_every_backend(|backend| {
        let (socket, mut peer) = pair();
        let mut selector = open(backend);
        let fd = selector.register(&socket, EVENT_READ, ()).unwrap();
        peer.shutdown(Shutdown::Write).unwrap();
        assert_eq!(ready_soon(&mut selector), [(fd, EVENT_READ)]);
        assert_eq!((&socket).read(&mut [0]).unwrap(), 0);
        selector.modify(fd, EVENT_WRITE).unwrap();
        assert_eq!(ready_soon(&mut selector), [(fd, EVENT_WRITE)]);
        (&socket).write_all(b"x").unwrap();
        assert_eq!(peer.read(&mut [0]).unwrap(), 1);
    });
}

#[test]
fn a_reset_wakes_whichever_direction_is_of_interest_and_nothing_once_unregistered() {
    on_every_backend(|backend| {
        for interest in [EVENT_READ, EVENT_WRITE] {
            let (socket, peer) = pair();
            socket.set_nonblocking(true).unwrap();
            fill(&socket);
            let mut selector = open(backend);
            let fd = selector.register(&socket, interest, ()).unwrap();
            SockRef::from(&peer).set_linger(Some(Duration::ZERO)).unwrap();
            drop(peer);
            assert_eq!(ready_soon(&mut selector), [(fd, interest)]);
            selector.unregister(fd).unwrap();
            assert_quiet(&mut selector);
        }
    });
}

#[test]
fn a_refused_connect_is_writable_and_keeps_its_error() {
    on_every_backend(|backend| {
        // The listener has gone, and its connection keeps anyone else from taking the port.
        let (server, _client) = pair();
        let address = server.local_addr().unwrap();
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.set_nonblocking(true).unwrap();
        let started = socket.connect(&address.into()).unwrap_err();
        let mut selector = open(backend);
        let fd = selector.register(&socket, EVENT_WRITE, ()).unwrap();
        assert_eq!(ready_soon(&mut selector), [(fd, EVENT_WRITE)]);
        // The BSDs refuse a loopback connection within `connect` itself.
        assert_eq!(
            socket.take_error().unwrap().unwrap_or(started).kind(),
            ErrorKind::ConnectionRefused
        );
    });
}

#[test]
fn a_hundred_sockets_are_listed_in_one_round() {
    // More than WinSock's FD_SETSIZE, and than any back end's first buffer.
    on_every_backend(|backend| {
        let mut selector = open(backend);
        for (one, other) in (0..50).map(|_| readable_pair()) {
            selector.register(one, EVENT_READ | EVENT_WRITE, EVENT_READ | EVENT_WRITE).unwrap();
            selector.register(other, EVENT_READ | EVENT_WRITE, EVENT_WRITE).unwrap();
        }
        let expected: Vec<_> = selector.get_map().map(|key| (key.fd, key.data)).collect();
        assert_eq!(ready_now(&mut selector), expected);
    });
}

#[test]
fn limited_batches_take_the_ready_keys_in_turn() {
    on_every_backend(|backend| {
        let pairs = [(); 6].map(|()| readable_pair());
        let mut selector = open(backend);
        selector.limit_batch(2);
        for (socket, _) in &pairs {
            selector.register(socket, EVENT_READ, ()).unwrap();
        }
        let rounds = [(); 3].map(|()| ready_now(&mut selector));
        assert_eq!(rounds[0].len(), if backend == selectors::Backend::Epoll { 2 } else { 6 });
        let seen: std::collections::BTreeSet<_> =
            rounds.iter().flatten().map(|(fd, _)| fd).collect();
        assert_eq!(seen.len(), 6);
    });
}
