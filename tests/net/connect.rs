//! Success means connected; several addresses are tried in a staggered race.

use std::io::ErrorKind;
use std::time::Duration;

use runtime::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use runtime::time::timeout;

use crate::support::{on_every_backend, on_every_path};
use crate::{listen, refusing_port};

#[test]
fn a_refused_connection_is_an_error_that_names_the_address() {
    on_every_path(async || {
        let (_port, address) = refusing_port();
        let error = TcpStream::connect(address).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
        assert!(
            error.to_string().starts_with(&format!("cannot connect to {address}: ")),
            "{error}"
        );
    });
}

#[test]
fn when_every_address_fails_the_error_names_them_all() {
    on_every_path(async || {
        let [(_one, first), (_other, second)] = [refusing_port(), refusing_port()];
        let error = TcpStream::connect([first, second]).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
        let text = error.to_string();
        assert!(text.contains(&first.to_string()) && text.contains(&second.to_string()), "{text}");
    });
}

#[test]
fn a_port_in_use_is_an_error_that_names_it_and_the_next_address_is_tried() {
    on_every_path(async || {
        let (_listener, taken) = listen().await;
        let error = TcpListener::bind(taken).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::AddrInUse);
        assert!(error.to_string().starts_with(&format!("cannot bind {taken}: ")), "{error}");

        let listener = TcpListener::bind([taken, "127.0.0.1:0".parse().unwrap()]).await.unwrap();
        assert_ne!(listener.local_addr().unwrap(), taken);
    });
}

#[test]
fn retrying_a_bind_or_a_connect_without_a_pause_does_not_starve_a_timer() {
    async fn assert_times_out<T>(attempt: impl AsyncFn() -> std::io::Result<T>) {
        let retry = async {
            for _ in 0..100_000 {
                assert!(attempt().await.is_err());
            }
        };
        assert!(timeout(Duration::from_millis(2), retry).await.is_err());
    }
    on_every_backend(async || {
        let ((_listener, taken), (_port, refusing)) = (listen().await, refusing_port());
        let directory = tempfile::tempdir().unwrap();
        let missing = directory.path().join("missing/socket");
        assert_times_out(async || TcpListener::bind(taken).await).await;
        assert_times_out(async || TcpStream::connect(refusing).await).await;
        assert_times_out(async || UnixListener::bind(&missing).await).await;
        assert_times_out(async || UnixStream::connect(&missing).await).await;
    });
}

/// Linux ignores a handshake while the listener's queue is full, which makes a silent address on
/// loopback.
#[cfg(target_os = "linux")]
mod slow_peers {
    use std::cell::RefCell;
    use std::net::SocketAddr;
    use std::pin::pin;

    use futures::future::join;
    use runtime::net::socket2::Domain;
    use runtime::time::now;

    use super::*;
    use crate::support::{in_own_process, in_virtual_time, open_descriptors};
    use crate::{assert_waits_calmly, has_ipv6};

    /// A listener whose queue is full, and its address.
    async fn silent(host: &str) -> (TcpListener, SocketAddr) {
        let listener = TcpListener::bind((host, 0)).await.unwrap();
        listener.options().listen(0).unwrap();
        let address = listener.local_addr().unwrap();
        std::net::TcpStream::connect(address).unwrap();
        listener.as_async().readable().await.unwrap();
        (listener, address)
    }

    #[test]
    fn a_late_answer_or_a_late_refusal_ends_the_wait() {
        // The system repeats a handshake after a second, so the two cases share that wait.
        on_every_backend(async || {
            let (opening, opens) = silent("127.0.0.1").await;
            let (closing, closes) = silent("127.0.0.1").await;
            let mut both = pin!(join(TcpStream::connect(opens), TcpStream::connect(closes)));
            assert_waits_calmly(&mut both).await;
            opening.accept().await.unwrap();
            closing.options().shutdown(std::net::Shutdown::Read).unwrap();
            // That gave the port up. Take it again, so that nothing else can listen there.
            closing.options().bind(&closes.into()).unwrap();

            let (answered, refused) = both.await;
            assert_eq!(answered.unwrap().peer_addr().unwrap(), opens);
            assert_eq!(refused.unwrap_err().kind(), ErrorKind::ConnectionRefused);
        });
    }

    #[test]
    fn a_silent_first_address_costs_one_head_start_and_its_attempt_is_closed() {
        in_own_process(|| {
            on_every_path(async || {
                let (_silent, first) = silent("127.0.0.1").await;
                let (_listener, second) = listen().await;
                let (descriptors, start) = (open_descriptors(), now());
                let stream = TcpStream::connect([first, second]).await.unwrap();
                assert!(now() - start >= Duration::from_millis(250));
                assert_eq!(stream.peer_addr().unwrap(), second);
                assert_eq!(open_descriptors(), descriptors + 1);

                let cancelled = timeout(Duration::from_millis(1), TcpStream::connect([first; 2]));
                assert!(cancelled.await.is_err());
                assert_eq!(open_descriptors(), descriptors + 1);
            });
        });
    }

    #[test]
    fn families_take_turns_at_intervals_of_250_ms() {
        if !has_ipv6() {
            return;
        }
        in_virtual_time(async || {
            let ((_four, v4), (_six, v6)) = (silent("127.0.0.1").await, silent("::1").await);
            let (start, attempts) = (now(), RefCell::new(Vec::new()));
            let race = TcpStream::connect_with([v6, v6, v6, v4, v4], |socket| {
                let family = if socket.domain()? == Domain::IPV6 { 6 } else { 4 };
                attempts.borrow_mut().push(((now() - start).as_millis(), family));
                Ok(())
            });
            assert!(timeout(Duration::from_secs(2), race).await.is_err());
            assert_eq!(*attempts.borrow(), [(0, 6), (250, 4), (500, 6), (750, 4), (1000, 6)]);
        });
    }

    #[test]
    fn a_failed_attempt_starts_the_next_at_once() {
        in_virtual_time(async || {
            let (_silent, address) = silent("127.0.0.1").await;
            let (start, attempts) = (now(), RefCell::new(Vec::new()));
            let race = TcpStream::connect_with([address; 4], |_| {
                attempts.borrow_mut().push((now() - start).as_millis());
                let second = attempts.borrow().len() == 2;
                if second { Err(ErrorKind::Unsupported.into()) } else { Ok(()) }
            });
            assert!(timeout(Duration::from_secs(2), race).await.is_err());
            assert_eq!(*attempts.borrow(), [0, 250, 250, 500]);
        });
    }

    #[test]
    fn an_earlier_attempt_can_still_win() {
        runtime::block_on(async {
            let (slow, first) = silent("127.0.0.1").await;
            let (_never, second) = silent("127.0.0.1").await;
            let mut race = pin!(TcpStream::connect([first, second]));
            assert!(timeout(Duration::from_millis(300), &mut race).await.is_err());
            slow.accept().await.unwrap();
            let stream = timeout(Duration::from_secs(60), race).await.unwrap().unwrap();
            assert_eq!(stream.peer_addr().unwrap(), first);
        });
    }

    #[test]
    fn a_full_unix_backlog_is_waited_out_and_success_means_connected() {
        on_every_path(async || {
            let directory = tempfile::tempdir().unwrap();
            let path = directory.path().join("socket");
            let listener = UnixListener::bind(&path).await.unwrap();
            listener.options().listen(0).unwrap();
            let _first = UnixStream::connect(&path).await.unwrap();

            let mut second = pin!(UnixStream::connect(&path));
            assert_waits_calmly(&mut second).await;
            listener.accept().await.unwrap();
            assert_eq!(second.await.unwrap().peer_addr().unwrap().as_pathname(), Some(&*path));
        });
    }
}
