//! What TCP and Unix streams have in common, checked on both.

use std::io::{ErrorKind, IoSlice};
use std::net::Shutdown;
use std::rc::Rc;
use std::time::Duration;

use futures::future::{join, join3};
use futures::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, TryStreamExt};
use proptest::prelude::*;
use runtime::io::Async;
use runtime::net::{TcpListener, TcpStream, UnixStream};
use runtime::time::timeout;
use runtime::{block_on, spawn};

use crate::support::{in_own_process, on_every_backend, on_every_path, pattern, seeded};
use crate::{assert_waits_calmly, has_ipv6, listen, reset, tcp_pair};

trait Duplex: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Duplex for T {}

/// Runs `check` on the two ends of a TCP connection, and then of a Unix one.
fn on_both_kinds(check: impl AsyncFn(Box<dyn Duplex>, Box<dyn Duplex>)) {
    on_every_path(async || {
        let (one, other) = tcp_pair().await;
        check(Box::new(one), Box::new(other)).await;
        let (one, other) = UnixStream::pair().unwrap();
        check(Box::new(one), Box::new(other)).await;
    });
}

async fn read_all(reader: impl AsyncRead + Unpin) -> Vec<u8> {
    let mut bytes = Vec::new();
    futures::io::copy(reader, &mut bytes).await.unwrap();
    bytes
}

#[test]
fn each_end_knows_the_other_on_ipv4_and_ipv6() {
    on_every_path(async || {
        for host in ["127.0.0.1"].into_iter().chain(has_ipv6().then_some("::1")) {
            let listener = TcpListener::bind((host, 0)).await.unwrap();
            let address = listener.local_addr().unwrap();
            assert_eq!(address.ip().to_string(), host);
            let mut client = TcpStream::connect(address.to_string()).await.unwrap();
            let (server, peer) = listener.accept().await.unwrap();

            assert_eq!(client.peer_addr().unwrap(), address);
            assert_eq!(client.local_addr().unwrap(), peer);
            assert_eq!(server.peer_addr().unwrap(), peer);
            client.write_all(b"hello").await.unwrap();
            drop(client);
            assert_eq!(read_all(server).await, b"hello");
        }
    });
}

#[test]
fn megabytes_come_back_through_futures_combinators() {
    let sent = pattern(12 << 20);
    on_both_kinds(async |client, server| {
        let (server_input, mut server_output) = server.split();
        let echo = async {
            futures::io::copy(server_input, &mut server_output).await.unwrap();
            server_output.close().await.unwrap();
        };
        let (input, mut output) = client.split();
        let send = async {
            output.write_all(&sent).await.unwrap();
            output.close().await.unwrap();
        };
        assert!(join3(echo, send, read_all(input)).await.2 == sent);
    });
}

#[test]
fn after_a_half_close_input_is_kept_and_the_reply_gets_through() {
    on_both_kinds(async |mut client, mut server| {
        client.write_all(b"one\ntwo").await.unwrap();
        client.close().await.unwrap();
        let lines = futures::io::BufReader::new(&mut server).lines();
        assert_eq!(lines.try_collect::<Vec<_>>().await.unwrap(), ["one", "two"]);
        assert_eq!(server.read(&mut [0]).await.unwrap(), 0);

        assert_waits_calmly(client.read(&mut [0])).await;
        server.write_all(b"reply").await.unwrap();
        drop(server);
        assert_eq!(read_all(client).await, b"reply");
    });
}

#[test]
fn a_stalled_writer_sleeps_until_its_peer_reads() {
    on_both_kinds(async |mut client, server| {
        let block = pattern(1 << 20);
        let mut written = 0;
        assert_waits_calmly(async {
            loop {
                written += client.write(&block).await.unwrap();
            }
        })
        .await;
        let finish = async {
            client.write_all(b"end").await.unwrap();
            client.close().await.unwrap();
        };
        let ((), received) = join(finish, read_all(server)).await;
        assert_eq!(&received[written..], b"end");
    });
}

#[test]
fn one_task_reads_while_another_writes() {
    on_every_backend(async || {
        let (stream, peer) = tcp_pair().await;
        let _echo = spawn(async move {
            futures::io::copy(&peer, &mut &peer).await.unwrap();
        });
        let request = pattern(8 << 20);
        // ANCHOR: two_tasks
        let stream = Rc::new(stream);
        let reader = spawn({
            let stream = Rc::clone(&stream);
            async move {
                let mut reply = Vec::new();
                futures::io::copy(&*stream, &mut reply).await.map(|_| reply)
            }
        });
        (&*stream).write_all(&request).await.unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        let reply = reader.await.unwrap();
        // ANCHOR_END: two_tasks
        assert!(reply == request);
    });
}

#[test]
fn read_to_end_appends_and_loses_nothing_when_cancelled() {
    let sent = pattern(24 << 20);
    on_every_backend(async || {
        let (mut client, mut server) = UnixStream::pair().unwrap();
        let mut received = b"kept ".to_vec();
        client.write_all(b"early ").await.unwrap();
        assert_waits_calmly(server.read_to_end(&mut received)).await;
        assert_eq!(received, b"kept early ");

        let send = async {
            client.write_all(&sent).await.unwrap();
            client.close().await.unwrap();
        };
        assert_eq!(join(server.read_to_end(&mut received), send).await.0.unwrap(), sent.len());
        assert!(received.strip_prefix(b"kept early ") == Some(&sent));
    });
}

#[test]
fn read_to_string_appends_text_and_refuses_anything_else() {
    on_every_backend(async || {
        let cases =
            [("é".as_bytes(), Ok(2), "café"), (b"\xff", Err(ErrorKind::InvalidData), "caf")];
        for (sent, outcome, expected) in cases {
            let (mut client, mut server) = tcp_pair().await;
            client.write_all(sent).await.unwrap();
            drop(client);
            let mut text = String::from("caf");
            assert_eq!(server.read_to_string(&mut text).await.map_err(|e| e.kind()), outcome);
            assert_eq!(text, expected);
        }
    });
}

#[test]
fn a_reset_is_an_error_and_not_an_end_of_input() {
    on_every_backend(async || {
        let (client, mut server) = tcp_pair().await;
        let (read, ()) = join(server.read(&mut [0]), async { reset(client) }).await;
        assert_eq!(read.unwrap_err().kind(), ErrorKind::ConnectionReset);
    });
}

#[test]
#[allow(unsafe_code)]
fn writing_to_a_closed_peer_is_an_error_even_with_sigpipe_at_its_default() {
    in_own_process(|| {
        // SAFETY: the default action runs no code of ours, and this process is the test's own.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        on_both_kinds(async |mut client, server| {
            drop(server);
            while client.write(b"x").await.is_ok() {}
            assert_eq!(client.write(b"x").await.unwrap_err().kind(), ErrorKind::BrokenPipe);
            let slices = [IoSlice::new(b"x"), IoSlice::new(b"y")];
            let error = client.write_vectored(&slices).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::BrokenPipe);
        });
    });
}

#[test]
fn a_vectored_write_sends_every_slice() {
    on_both_kinds(async |mut client, server| {
        let slices = [IoSlice::new(b"ab"), IoSlice::new(b""), IoSlice::new(b"cd")];
        assert_eq!(client.write_vectored(&slices).await.unwrap(), 4);
        drop(client);
        assert_eq!(read_all(server).await, b"abcd");
    });
}

#[test]
fn peeking_leaves_the_bytes_to_be_read() {
    on_every_backend(async || {
        let (mut client, server) = tcp_pair().await;
        let mut first = [0];
        let (peeked, written) = join(server.peek(&mut first), client.write_all(b"hello")).await;
        written.unwrap();
        assert_eq!((peeked.unwrap(), &first), (1, b"h"));
        drop(client);
        assert_eq!(read_all(server).await, b"hello");
    });
}

#[test]
fn an_idle_stream_is_no_larger_than_its_async() {
    assert_eq!(size_of::<TcpStream>(), size_of::<Async<std::net::TcpStream>>());
    assert_eq!(size_of::<UnixStream>(), size_of::<Async<std::os::unix::net::UnixStream>>());
}

#[test]
fn a_listener_and_a_stream_go_on_in_a_later_loop() {
    let (listener, mut client) = block_on(async {
        let (listener, address) = listen().await;
        assert_waits_calmly(listener.accept()).await;
        let mut client = TcpStream::connect(address).await.unwrap();
        assert_waits_calmly(client.read(&mut [0])).await;
        (listener, client)
    });
    block_on(async {
        let greet = async { listener.accept().await.unwrap().0.write_all(b"hi").await.unwrap() };
        assert_eq!(join(read_all(&mut client), greet).await.0, b"hi");
    });
}

proptest! {
    #![proptest_config(seeded(8))]

    #[test]
    fn bytes_arrive_in_order_however_reads_are_cut_or_cancelled(
        writes in prop::collection::vec(1..60_000_usize, 1..12),
        reads in prop::collection::vec((1..40_000_usize, any::<bool>()), 4..8),
    ) {
        let sent = pattern(writes.iter().sum());
        on_both_kinds(async |mut client, mut server| {
            let send = async {
                let mut rest = &sent[..];
                for &size in &writes {
                    client.write_all(rest.split_off(..size).unwrap()).await.unwrap();
                    runtime::yield_now().await;
                }
                client.close().await.unwrap();
            };
            let receive = async {
                let mut received = Vec::new();
                for &(size, impatient) in reads.iter().cycle() {
                    let mut buffer = vec![0; size];
                    let patience = if impatient { Duration::ZERO } else { Duration::MAX };
                    match timeout(patience, server.read(&mut buffer)).await.map(Result::unwrap) {
                        Ok(0) => break,
                        Ok(length) => received.extend_from_slice(&buffer[..length]),
                        Err(_) => runtime::yield_now().await,
                    }
                }
                received
            };
            assert!(join(send, receive).await.1 == sent);
        });
    }
}
