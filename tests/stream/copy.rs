//! `copy` and `copy_bidirectional`, spliced and plain.

use std::io::{self, ErrorKind};
use std::time::Duration;

use futures::future::{join_all, select};
use futures::io::{Cursor, empty, repeat, sink};
use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, TryStreamExt, join, stream};
use proptest::collection::vec;
use proptest::prelude::*;
use runtime::io::{copy, copy_bidirectional};
use runtime::net::{TcpStream, UnixStream};
use runtime::time::{sleep, timeout};
use runtime::{EventLoop, Task, block_on, spawn};

use crate::peers::*;
use crate::support::*;

/// A client and a server with a relay between them.
async fn relayed() -> (TcpStream, Task<io::Result<(u64, u64)>>, TcpStream) {
    let ((client, mut a), (mut b, server)) = (tcp_pair().await, tcp_pair().await);
    (client, spawn(async move { copy_bidirectional(&mut a, &mut b).await }), server)
}

async fn send_and_end(mut to: &TcpStream, bytes: &[u8]) {
    to.write_all(bytes).await.unwrap();
    to.close().await.unwrap();
}

#[test]
fn both_directions_carry_every_byte_at_once() {
    on_every_path(async || {
        let ((client, relay, server), bytes) = (relayed().await, pattern(HUGE));
        let (up, down) = (&bytes[..], &bytes[77..HUGE / 2]);
        join!(
            send_and_end(&client, up),
            send_and_end(&server, down),
            expect(&server, up),
            expect(&client, down)
        );
        assert_eq!(relay.await.unwrap(), (up.len() as u64, down.len() as u64));
    });
}

#[test]
fn a_half_close_is_carried_across_and_the_other_direction_goes_on() {
    on_every_path(async || {
        let (client, relay, server) = relayed().await;
        send_and_end(&client, b"request").await;
        expect(&server, b"request").await;
        send_and_end(&server, b"reply").await;
        expect(&client, b"reply").await;
        assert_eq!(relay.await.unwrap(), (7, 5));
    });
}

#[test]
fn tcp_and_unix_sockets_copy_into_each_other() {
    on_every_path(async || {
        let ((first, mut tcp_in), (mut tcp_out, last)) = (tcp_pair().await, tcp_pair().await);
        let ((mut unix_out, mut unix_in), bytes) = (UnixStream::pair().unwrap(), pattern(4 << 20));
        let inward = spawn(async move { copy(&mut tcp_in, &mut unix_out).await.unwrap() });
        let outward = spawn(async move { copy(&mut unix_in, &mut tcp_out).await.unwrap() });
        join!(send_and_end(&first, &bytes), expect(last, &bytes));
        assert_eq!([inward.await, outward.await], [4 << 20; 2]);
    });
}

#[test]
fn a_reset_is_passed_on_as_a_reset_after_what_came_before_it() {
    on_every_backend(async || {
        let (mut client, relay, mut server) = relayed().await;
        server.write_all(b"part of a reply").await.unwrap();
        client.read_exact(&mut [0; 15]).await.unwrap();
        server.options().set_linger(Some(Duration::ZERO)).unwrap();
        drop(server);
        assert_eq!(kind(relay.await), ErrorKind::ConnectionReset);
        assert_eq!(read_all(client).await.1, Err(ErrorKind::ConnectionReset));
    });
}

#[test]
fn an_early_reply_arrives_although_the_upload_fails() {
    let test = async || {
        let ((mut client, mut a), (mut b, mut server)) = (tcp_pair().await, tcp_pair().await);
        server.write_all(b"413 too large").await.unwrap();
        b.as_async().readable().await.unwrap();
        reset(server, b.get_ref()).await;
        client.write_all(b"upload").await.unwrap();
        a.as_async().readable().await.unwrap();

        assert!(copy_bidirectional(&mut a, &mut b).await.is_err());
        drop(a);
        let expected = (b"413 too large".to_vec(), Err(ErrorKind::ConnectionReset));
        assert_eq!(read_all(client).await, expected);
    };
    on_every_backend(test);
    on(EventLoop::builder().portable(), test);
}

#[test]
fn a_cancelled_relay_resets_each_peer_that_was_not_given_the_end() {
    on_every_backend(async || {
        let (mut client, relay, mut server) = relayed().await;
        server.write_all(b"part").await.unwrap();
        client.read_exact(&mut [0; 4]).await.unwrap();
        relay.cancel();
        for peer in [client, server] {
            assert_eq!(read_all(peer).await.1, Err(ErrorKind::ConnectionReset));
        }
    });
}

#[test]
fn a_cancelled_relay_does_not_reset_a_peer_that_was_given_the_end() {
    on_every_backend(async || {
        let ((client, mut a), (mut b, server)) = (tcp_pair().await, tcp_pair().await);
        send_and_end(&server, b"whole").await;
        let relaying = Box::pin(copy_bidirectional(&mut a, &mut b));
        drop(select(relaying, Box::pin(expect(&client, b"whole"))).await);
        // A reset would destroy what the kernel has yet to send.
        assert_eq!(a.options().linger().unwrap(), None);
        assert_eq!(b.options().linger().unwrap(), Some(Duration::ZERO));
    });
}

/// A side that sends `bytes` and then fails.
fn failing_after(bytes: Vec<u8>) -> impl AsyncRead + AsyncWrite + Unpin {
    let failure = [Err::<Vec<u8>, _>(io::Error::from(ErrorKind::InvalidData))];
    Joined(Cursor::new(bytes).chain(stream::iter(failure).into_async_read()), sink())
}

#[test]
fn what_came_before_a_failure_is_flushed_to_a_side_that_holds_bytes_back() {
    let (mut a, mut b) = (failing_after("last words".into()), Joined(empty(), Recorder::default()));
    assert_eq!(kind(block_on(copy_bidirectional(&mut a, &mut b))), ErrorKind::InvalidData);
    assert_eq!(b.1.flushed(), b"last words");
}

#[cfg(target_os = "linux")]
#[test]
fn the_reset_waits_until_a_slow_peer_has_what_came_before_the_failure() {
    on_every_backend(async || {
        // It fits in the kernel, but not all of it on the client's side.
        let ((client, mut a), reply) = (tcp_pair().await, pattern(250_000));
        a.options().set_send_buffer_size(1 << 20).unwrap();
        let mut b = failing_after(reply.clone());
        let _relay = spawn(async move { copy_bidirectional(&mut a, &mut b).await });
        sleep(Duration::from_millis(100)).await; // The client is slow to start reading.
        let (bytes, end) = read_all(client).await;
        assert_eq!((bytes.len(), end), (reply.len(), Err(ErrorKind::ConnectionReset)));
    });
}

/// Sends to an echo through a relay without reading, until all their buffers are full.
async fn jammed() -> (TcpStream, Task<io::Result<(u64, u64)>>, Task<io::Result<u64>>) {
    let (mut client, relay, server) = relayed().await;
    let echo = spawn(async move { futures::io::copy(&server, &mut &server).await });
    while timeout(Duration::from_millis(100), client.write(&[0; 1 << 16])).await.is_ok() {}
    client.options().set_linger(Some(Duration::ZERO)).unwrap();
    (client, relay, echo)
}

#[test]
fn a_reset_frees_a_server_that_is_blocked_writing() {
    let patient = every_builder().chain([EventLoop::builder().portable()]);
    for builder in patient.map(|builder| builder.stall_limit(Duration::from_secs(3600))) {
        on(builder, async || {
            let (client, relay, echo) = jammed().await;
            drop(client);
            assert!(relay.await.is_err());
            assert!(echo.await.is_err());
        });
    }
}

#[test]
fn a_relay_ends_at_once_when_both_sides_reset() {
    on(EventLoop::builder().stall_limit(Duration::from_secs(3600)), async || {
        let (client, relay, echo) = jammed().await;
        drop((client, echo));
        assert!(relay.await.is_err());
    });
}

#[test]
fn urgent_data_neither_ends_nor_stalls_a_busy_relay() {
    on_every_path(async || {
        let ((client, relay, server), bytes) = (relayed().await, pattern(2 << 20));
        let sending = async {
            (&client).write_all(&bytes[..1 << 20]).await.unwrap();
            client
                .as_async()
                .write_with(|_| client.options().send_out_of_band(b"!"))
                .await
                .unwrap();
            send_and_end(&client, &bytes[1 << 20..]).await;
        };
        join!(sending, expect(&server, &bytes));
        drop(server);
        relay.await.unwrap();
    });
}

#[test]
fn more_stalled_relays_than_there_are_pipes_lose_and_mix_nothing() {
    on(EventLoop::builder(), async || {
        let bytes = pattern((1 << 20) + 50);
        let relays = (0..50).map(async |index| {
            let ((mut first, mut a), (mut b, last)) =
                (UnixStream::pair().unwrap(), UnixStream::pair().unwrap());
            b.options().set_send_buffer_size(8192).unwrap();
            let bytes = &bytes[index..][..1 << 20];
            let _relay = spawn(async move { copy(&mut a, &mut b).await });
            join!(async move { first.write_all(bytes).await.unwrap() }, expect(last, bytes));
        });
        join_all(relays).await;
    });
}

#[cfg(target_os = "linux")]
#[test]
fn only_a_busy_relay_takes_pipes_and_a_cancelled_one_leaves_no_bytes_or_descriptors() {
    in_own_process(|| {
        on_every_path(async || {
            let before = open_descriptors();
            let (mut client, relay, mut server) = relayed().await;
            client.write_all(b"small").await.unwrap();
            server.read_exact(&mut [0; 5]).await.unwrap();
            assert_eq!(open_descriptors(), before + 4);

            let (bytes, mut got) = (pattern(4 << 20), vec![0; 4 << 20]);
            let (sent, read) = join!(client.write_all(&bytes), server.read_exact(&mut got));
            sent.and(read).unwrap();
            assert_eq!(open_descriptors() > before + 4, !EventLoop::current().is_portable());

            let (mut stalled, cancelled, _deaf) = relayed().await;
            let flood = async { while stalled.write_all(&[b'x'; 1 << 16]).await.is_ok() {} };
            assert!(timeout(Duration::from_millis(100), flood).await.is_err());
            drop((cancelled, stalled, _deaf));

            join!(send_and_end(&client, &bytes), expect(server, &bytes));
            relay.await.unwrap();
            drop(client);
            assert_eq!(open_descriptors(), before);
        });
    });
}

#[test]
fn a_writer_that_holds_bytes_back_is_flushed_while_the_reader_waits() {
    on_every_backend(async || {
        let ((mut near, mut far), recorder) = (UnixStream::pair().unwrap(), Recorder::default());
        let mut writer = recorder.clone();
        let _copying = spawn(async move { copy(&mut near, &mut writer).await });
        far.write_all(b"prompt").await.unwrap();
        until(|| recorder.flushed() == b"prompt").await;
        assert!(!recorder.0.borrow().is_closed);
    });
}

#[test]
fn the_error_of_either_side_ends_a_copy() {
    block_on(async {
        let mut failing = Script::new([Err(ErrorKind::InvalidData.into())]);
        assert_eq!(kind(copy(&mut failing, &mut sink()).await), ErrorKind::InvalidData);
        assert_eq!(
            kind(copy(&mut repeat(0), &mut Cursor::new(Box::<[u8]>::from([0; 9]))).await),
            ErrorKind::WriteZero
        );
    });
}

#[test]
fn an_endless_copy_does_not_starve_its_timeout() {
    let copying =
        async { timeout(Duration::from_millis(5), copy(&mut repeat(0), &mut sink())).await };
    assert!(block_on(copying).is_err());
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_plain_copy_is_exact_however_the_sides_cut_it(
        reads in vec(1..100_000_usize, 0..8),
        writes in vec(prop_oneof![Just(Ok(0)), (1..70_000_usize).prop_map(Ok), Just(Err(ErrorKind::Interrupted))], 0..30),
    ) {
        let bytes = pattern(reads.iter().sum());
        let mut rest = &bytes[..];
        let mut reader = Script::new(reads.iter().map(|&size| Ok(rest.split_off(..size).unwrap().to_vec())));
        let mut writer = Recorder::default();
        writer.0.borrow_mut().script = writes.into();
        prop_assert_eq!(block_on(copy(&mut reader, &mut writer)).unwrap(), bytes.len() as u64);
        prop_assert!(writer.flushed() == bytes);
    }
}
