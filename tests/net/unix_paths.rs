//! The names of Unix sockets, and their files.

use std::fs;
use std::io::ErrorKind;

use futures::{AsyncWriteExt, TryStreamExt};
use runtime::net::socket2::SockAddr;
use runtime::net::{UnixDatagram, UnixListener, UnixStream};

use crate::assert_waits_calmly;
use crate::support::{in_own_process, on_every_backend, on_every_path};

#[test]
fn a_client_reaches_a_listener_by_its_path() {
    on_every_path(async || {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("socket");
        let listener = UnixListener::bind(&path).await.unwrap();
        assert_eq!(listener.local_addr().unwrap().as_pathname(), Some(&*path));

        UnixStream::connect(&path).await.unwrap().write_all(b"hi").await.unwrap();
        let mut stream = listener.incoming().try_next().await.unwrap().unwrap();
        let mut text = String::new();
        stream.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "hi");
    });
}

#[test]
fn accept_gives_the_name_of_the_client_if_it_has_one() {
    on_every_path(async || {
        let directory = tempfile::tempdir().unwrap();
        let [path, name] = ["server", "client"].map(|file| directory.path().join(file));
        let listener = UnixListener::bind(&path).await.unwrap();

        let _unnamed = UnixStream::connect(&path).await.unwrap();
        assert!(listener.accept().await.unwrap().1.is_unnamed());
        let named = UnixStream::connect_with(&path, |socket| socket.bind(&SockAddr::unix(&name)?));
        let _named = named.await.unwrap();
        assert_eq!(listener.accept().await.unwrap().1.as_pathname(), Some(&*name));
    });
}

#[test]
fn the_file_of_a_closed_socket_is_replaced() {
    // A child that another test starts would keep the closed sockets open for a moment.
    in_own_process(|| {
        on_every_path(async || {
            let directory = tempfile::tempdir().unwrap();
            let path = directory.path().join("socket");
            drop(UnixListener::bind(&path).await.unwrap());
            let error = UnixStream::connect(&path).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::ConnectionRefused);

            drop(UnixDatagram::bind(&path).await.unwrap());
            let listener = UnixListener::bind(&path).await.unwrap();
            let _client = UnixStream::connect(&path).await.unwrap();
            listener.accept().await.unwrap();
        });
    });
}

#[test]
fn a_live_socket_or_another_file_is_neither_replaced_nor_disturbed() {
    on_every_path(async || {
        let directory = tempfile::tempdir().unwrap();
        let paths = ["stream", "datagram", "notes"].map(|file| directory.path().join(file));
        let listener = UnixListener::bind(&paths[0]).await.unwrap();
        let _datagram = UnixDatagram::bind(&paths[1]).await.unwrap();
        fs::write(&paths[2], "precious").unwrap();

        for path in &paths {
            let error = UnixListener::bind(path).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::AddrInUse);
            assert!(error.to_string().starts_with(&format!("cannot bind {}: ", path.display())));
            assert_eq!(UnixDatagram::bind(path).await.unwrap_err().kind(), ErrorKind::AddrInUse);
        }
        assert_eq!(fs::read_to_string(&paths[2]).unwrap(), "precious");
        assert_waits_calmly(listener.accept()).await;
    });
}

#[test]
fn a_bad_path_is_an_error_that_says_what_is_wrong() {
    on_every_backend(async || {
        let directory = tempfile::tempdir().unwrap();
        let inside = |name: &str| directory.path().join(name);
        let cases =
            [("".into(), "empty"), (inside("a\0b"), "NUL"), (inside(&"x".repeat(200)), "long")];
        for (path, reason) in cases {
            let bound = UnixListener::bind(&path).await.unwrap_err();
            for error in [bound, UnixStream::connect(&path).await.unwrap_err()] {
                assert_eq!(error.kind(), ErrorKind::InvalidInput);
                assert!(error.to_string().contains(reason), "{error}");
            }
        }
        let error = UnixStream::connect(inside("missing")).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
        assert!(error.to_string().contains("missing"), "{error}");
    });
}

#[test]
#[cfg(target_os = "linux")]
fn an_abstract_name_can_be_bound_connected_and_replied_to() {
    on_every_path(async || {
        let unique = tempfile::tempdir().unwrap();
        let name = |role| format!("\0{}/{role}", unique.path().display());
        let listener = UnixListener::bind(name("stream")).await.unwrap();
        let _client = UnixStream::connect(name("stream")).await.unwrap();
        listener.accept().await.unwrap();
        let error = UnixListener::bind(name("stream")).await.unwrap_err();
        assert!(error.to_string().starts_with("cannot bind @/"), "{error}");

        let socket = UnixDatagram::bind(name("datagram")).await.unwrap();
        socket.send_to(b"ping", name("datagram")).await.unwrap();
        let (_, sender) = socket.recv_from(&mut [0; 8]).await.unwrap();
        socket.send_to_addr(b"pong!", &sender).await.unwrap();
        assert_eq!(socket.recv(&mut [0; 8]).await.unwrap(), 5);
        assert_eq!(fs::read_dir(unique.path()).unwrap().count(), 0);
    });
}
