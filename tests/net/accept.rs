//! A plain accept loop neither spins nor dies, whatever its clients do.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Duration;

use futures::future::{join, join_all};
use futures::{AsyncReadExt, AsyncWriteExt, StreamExt, TryStreamExt};
use runtime::net::{TcpListener, TcpStream, UnixListener};
use runtime::time::{sleep, timeout};
use runtime::{EventLoop, spawn, yield_now};

use crate::support::{exceptions, in_own_process, on_every_backend, on_every_path};
use crate::{assert_waits_calmly, listen, reset};

#[test]
fn connections_aborted_in_the_queue_do_not_end_the_loop() {
    on_every_path(async || {
        let (listener, address) = listen().await;
        for _ in 0..20 {
            reset(TcpStream::connect(address).await.unwrap());
        }
        let mut client = TcpStream::connect(address).await.unwrap();
        client.write_all(b"!").await.unwrap();
        loop {
            let (mut stream, peer) = listener.accept().await.unwrap();
            if let Ok(1) = stream.read(&mut [0]).await {
                assert_eq!(peer, client.local_addr().unwrap());
                break;
            }
        }
        assert_waits_calmly(listener.accept()).await;
    });
}

#[test]
fn a_burst_larger_than_the_classic_backlog_waits_in_the_queue() {
    let limit = std::fs::read_to_string("/proc/sys/net/core/somaxconn");
    let burst = limit.map_or(64, |limit| limit.trim().parse::<usize>().unwrap().min(200));
    on_every_backend(async || {
        let (listener, address) = listen().await;
        for _ in 0..burst {
            TcpStream::connect(address).await.unwrap().write_all(b"!").await.unwrap();
        }
        let mut incoming = listener.incoming().take(burst);
        while let Some(mut stream) = incoming.try_next().await.unwrap() {
            assert_eq!(stream.read(&mut [0]).await.unwrap(), 1);
        }
        assert_waits_calmly(listener.accept()).await;
    });
}

#[test]
fn a_burst_after_single_clients_is_taken_in_a_few_ticks() {
    on_every_backend(async || {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("socket");
        let listener = UnixListener::bind(&path).await.unwrap();
        let connect = || drop(std::os::unix::net::UnixStream::connect(&path).unwrap());
        let ticks = || EventLoop::current().counters().ticks;
        for singles in 1..10 {
            for _ in 0..singles {
                join(listener.accept(), async { connect() }).await.0.unwrap();
            }
            (0..50).for_each(|_| connect());
            let before = ticks();
            for _ in 0..50 {
                listener.accept().await.unwrap();
            }
            assert!(ticks() - before <= 5, "{} ticks", ticks() - before);
        }
    });
}

#[test]
fn tasks_share_a_listener_and_cancelling_one_loses_no_client() {
    on_every_backend(async || {
        let (listener, address) = listen().await;
        let listener = Rc::new(listener);
        let mut waiters = Vec::from_iter((0..4).map(|_| {
            let listener = Rc::clone(&listener);
            spawn(async move { listener.accept().await.unwrap().1 })
        }));
        yield_now().await;

        let clients = [(); 3].map(|()| std::net::TcpStream::connect(address).unwrap());
        drop(waiters.remove(0));
        let mut peers = join_all(waiters).await;
        let mut expected = clients.each_ref().map(|client| client.local_addr().unwrap());
        peers.sort();
        expected.sort();
        assert_eq!(peers, expected);
    });
}

#[test]
fn a_queue_that_never_empties_does_not_starve_a_timer() {
    on_every_backend(async || {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("socket");
        let listener = UnixListener::bind(&path).await.unwrap();
        let flood = async {
            for _ in 0..1_000_000 {
                let _client = std::os::unix::net::UnixStream::connect(&path).unwrap();
                listener.accept().await.unwrap();
            }
        };
        assert!(timeout(Duration::from_millis(5), flood).await.is_err());
    });
}

#[test]
fn a_socket_that_does_not_listen_is_an_error_and_not_a_spin() {
    on_every_path(async || {
        let (socket, _) = crate::refusing_port();
        let error = TcpListener::from_std(socket.into()).unwrap().accept().await.unwrap_err();
        assert!(error.to_string().starts_with("cannot accept a connection: "), "{error}");

        let datagram = OwnedFd::from(std::os::unix::net::UnixDatagram::unbound().unwrap());
        let error = UnixListener::from_std(datagram.into()).unwrap().accept().await.unwrap_err();
        assert!(error.to_string().starts_with("cannot accept a connection: "), "{error}");
    });
}

/// Opens files until no descriptor is left.
fn use_up_descriptors() -> Vec<File> {
    crate::support::set_descriptor_limit(64);
    std::iter::from_fn(|| File::open("/dev/null").ok()).collect()
}

#[test]
fn out_of_descriptors_it_backs_off_reports_once_and_recovers() {
    in_own_process(|| {
        on_every_path(async || {
            let reports = exceptions();
            let (listener, address) = listen().await;
            let _clients = [(); 5].map(|()| std::net::TcpStream::connect(address).unwrap());
            let mut files = use_up_descriptors();
            assert_waits_calmly(listener.accept()).await;

            // Each descriptor that is freed lets one client in, and then the shortage is back.
            let mut accepted = Vec::new();
            for _ in 0..5 {
                let free_one = async {
                    sleep(Duration::from_millis(3)).await;
                    files.pop();
                };
                accepted.push(join(listener.accept(), free_one).await.0.unwrap());
            }
            let reports = reports.borrow();
            assert_eq!(reports.len(), 1, "{reports:?}");
            assert!(reports[0].contains("accepting a connection"), "{reports:?}");
            assert!(reports[0].contains(&format!("os error {}", libc::EMFILE)), "{reports:?}");
        });
    });
}
