//! Closing: the reply arrives, the wait is bounded, and a loss is reported.

use std::io::{ErrorKind, Read, Write};
use std::rc::Rc;
use std::time::Duration;

use futures::{AsyncReadExt, AsyncWriteExt, join};
use runtime::net::{TcpStream, UnixStream};
use runtime::stream::{StreamWriter, split};
use runtime::time::{now, sleep, timeout};
use runtime::{EndOfTick, EventLoop, block_on, spawn};

use crate::peers::*;
use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);

// ANCHOR: unread_input
#[test]
fn the_whole_reply_arrives_although_input_was_left_unread() {
    on_every_path(async || {
        let (reader, mut writer, mut far) = over_tcp().await;
        let reply = pattern(500_000);
        far.write_all(b"a request that nobody reads").await.unwrap();
        let replying = async {
            writer.write(&reply).await.unwrap();
            drop((reader, writer));
        };
        join!(replying, expect(far, &reply));
    });
}
// ANCHOR_END: unread_input

#[test]
fn a_lone_writer_and_a_wrapped_socket_protect_their_reply_too() {
    on_every_backend(async || {
        let makers: [fn(TcpStream) -> StreamWriter; 2] =
            [StreamWriter::new, |io| split(opaque(io)).1];
        for make in makers {
            let ((near, mut far), reply) = (tcp_pair().await, pattern(500_000));
            far.write_all(b"unread").await.unwrap();
            let mut writer = make(near);
            writer.write_nowait(&reply).unwrap();
            let (closed, ()) = join!(writer.close(), expect(far, &reply));
            closed.unwrap();
        }
    });
}

#[test]
fn a_peer_that_reads_only_after_it_has_sent_everything_is_not_deadlocked() {
    on_every_backend(async || {
        let (reader, mut writer, mut far) = over_tcp().await;
        let bytes = pattern(HUGE);
        writer.write_nowait(&bytes).unwrap();
        drop((reader, writer));
        far.write_all(&bytes).await.unwrap();
        expect(far, &bytes).await;
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_socket_stays_open_while_the_kernel_still_has_its_reply() {
    on(EventLoop::builder(), async || {
        let (near, mut far) = tcp_pair().await;
        near.options().set_send_buffer_size(1 << 20).unwrap();
        let ((reader, mut writer), reply) = (split(near), pattern(250_000));
        writer.write(&reply).await.unwrap();
        drop((reader, writer));
        // Longer than a peer that has everything would be listened to.
        sleep(Duration::from_millis(700)).await;
        far.write_all(b"this would bring a reset from a closed socket").await.unwrap();
        expect(far, &reply).await;
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_reply_that_is_lost_in_the_kernel_to_a_peer_that_only_sends_is_reported() {
    on(EventLoop::builder().stall_limit(Duration::from_millis(50)), async || {
        let (near, mut far) = tcp_pair().await;
        near.options().set_send_buffer_size(1 << 20).unwrap();
        let mut writer = StreamWriter::new(near);
        writer.write(pattern(250_000)).await.unwrap();
        writer.write_eof().await.unwrap();
        let sending = async { while far.write_all(&[0; 1 << 16]).await.is_ok() {} };
        let error = join!(sending, writer.close()).1.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TimedOut);
        assert!(error.to_string().starts_with("cannot deliver "), "{error}");
    });
}

#[test]
fn writing_goes_on_after_the_peer_has_half_closed() {
    on_every_backend(async || {
        let (mut reader, mut writer, mut far) = over_tcp().await;
        far.write_all(b"last").await.unwrap();
        far.close().await.unwrap();
        assert_eq!(reader.read_line().await.unwrap().unwrap(), "last");
        assert_eq!(reader.read_line().await.unwrap(), None);
        writer.write("reply").await.unwrap();
        writer.close().await.unwrap();
        expect(far, b"reply").await;
    });
}

#[test]
fn dropping_one_half_leaves_the_other_working() {
    on_every_backend(async || {
        let (reader, _, mut far) = over_tcp().await;
        expect(&mut far, b"").await;
        far.write_all(b"still read").await.unwrap();
        drop(far);
        expect(reader, b"still read").await;

        let (_, mut writer, far) = over_tcp().await;
        ticks(2).await;
        writer.write("still written").await.unwrap();
        drop(writer);
        expect(far, b"still written").await;
    });
}

#[test]
fn closing_gives_a_waiting_reader_an_error_and_not_an_end() {
    on_every_backend(async || {
        let (mut reader, writer, far) = over_tcp().await;
        let reading = spawn(async move { (kind(reader.read_line().await), reader) });
        ticks(2).await;
        let (closed, ()) = join!(writer.close(), expect(far, b""));
        closed.unwrap();
        let (first, mut reader) = reading.await;
        assert_eq!([first, kind(reader.read_line().await)], [ErrorKind::NotConnected; 2]);
    });
}

#[test]
fn closing_on_a_stalled_peer_has_a_deadline_and_reports_the_loss() {
    in_virtual_time(async || {
        let (_, mut writer, _far) = over_unix();
        writer.write_nowait(vec![0; HUGE]).unwrap();
        let (began, limit) = (now(), EventLoop::current().stall_limit());
        let error = writer.close().await.unwrap_err();
        assert!((limit..limit + SECOND).contains(&(now() - began)), "{:?}", now() - began);
        assert_eq!(error.kind(), ErrorKind::TimedOut);
        let message = error.to_string();
        assert!(
            message.starts_with("cannot deliver ") && message.contains("took nothing"),
            "{error}"
        );
    });
}

#[test]
fn a_peer_that_stalls_a_dropped_stream_gets_a_reset_and_the_loss_is_reported() {
    for builder in every_builder() {
        on(builder.stall_limit(Duration::from_millis(50)), async || {
            let (seen, (_, mut writer, far)) = (exceptions(), over_tcp().await);
            let connection = writer.connection().clone();
            writer.write_nowait(vec![0; HUGE]).unwrap();
            drop(writer);
            connection.closed().await;
            assert_eq!(read_all(far).await.1, Err(ErrorKind::ConnectionReset));
            assert_eq!(seen.borrow().len(), 1);
        });
    }
}

#[test]
fn a_slow_peer_that_keeps_reading_gets_everything() {
    in_virtual_time(async || {
        let (_, mut writer, mut far) = over_unix();
        let bytes = pattern(2 << 20);
        writer.write_nowait(&bytes).unwrap();
        let reading = async {
            for expected in bytes.chunks(256 << 10) {
                sleep(EventLoop::current().stall_limit() - SECOND).await;
                let mut chunk = vec![0; expected.len()];
                far.read_exact(&mut chunk).await.unwrap();
                assert!(chunk == expected);
            }
        };
        join!(writer.close(), reading).0.unwrap();
    });
}

#[test]
fn a_stop_of_the_whole_loop_is_not_held_against_a_peer_that_reads() {
    for builder in every_builder() {
        on(builder.portable().stall_limit(SECOND / 2), async || {
            let ((_, mut writer, far), bytes) = (over_unix(), pattern(1 << 20));
            // The socket is full before the close begins, so nothing moves until the stop is over.
            writer.write_nowait(&bytes).unwrap();
            ticks(3).await;
            let closing = spawn(writer.close());
            ticks(2).await;
            std::thread::sleep(SECOND * 6 / 10);
            expect(far, &bytes).await;
            closing.await.unwrap();
        });
    }
}

#[test]
fn a_peer_that_sent_while_the_loop_was_stopped_is_not_taken_for_silent() {
    struct Stop(std::os::unix::net::UnixStream);

    impl EndOfTick for Stop {
        fn run(self: Rc<Self>) {
            (&self.0).write_all(b"more").unwrap();
            std::thread::sleep(SECOND / 4);
        }
    }

    on_every_backend(async || {
        let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
        let connection = split(UnixStream::from_std(near).unwrap()).1.connection().clone();
        ticks(1).await;
        let stop = Rc::new(Stop(far));
        EventLoop::current().at_end_of_tick(stop.clone());
        ticks(1).await;
        assert!(!connection.is_closed());
    });
}

#[test]
fn an_open_stream_waits_for_its_peer_as_long_as_it_takes() {
    in_virtual_time(async || {
        let (_reader, mut writer, far) = over_unix();
        writer.write_nowait(pattern(1 << 20)).unwrap();
        assert!(timeout(3600 * SECOND, writer.write_eof()).await.is_err());
        expect(far, &pattern(1 << 20)).await;
    });
}

#[test]
fn input_is_discarded_for_a_bounded_time() {
    in_virtual_time(async || {
        let ((_, writer, _silent), began) = (over_unix(), now());
        writer.close().await.unwrap();
        assert!(now() - began < SECOND);

        let ((_, writer, mut endless), began) = (over_unix(), now());
        let sending = async {
            while endless.write_all(b"more").await.is_ok() {
                sleep(Duration::from_millis(50)).await;
            }
        };
        join!(writer.close(), sending).0.unwrap();
        let limit = EventLoop::current().stall_limit();
        assert!((limit..limit + SECOND).contains(&(now() - began)));
    });
}

#[test]
fn a_failure_to_close_is_reported_unless_the_peer_only_left_first() {
    on_every_backend(async || {
        for (error, reports) in [(ErrorKind::StorageFull, 1), (ErrorKind::BrokenPipe, 0)] {
            let (seen, sink) = (exceptions(), Recorder::default());
            sink.0.borrow_mut().close_error = Some(error);
            StreamWriter::new(sink.clone()).write("all").await.unwrap();
            ticks(2).await;
            assert_eq!((sink.flushed(), seen.borrow().len()), (b"all".to_vec(), reports));
        }
    });
}

#[test]
fn abort_resets_and_reports_nothing() {
    on_every_backend(async || {
        let (mut reader, mut writer, far) = over_tcp().await;
        writer.write("never sent").await.unwrap();
        writer.abort();
        assert!(reader.connection().is_closed());
        assert_eq!(read_all(far).await, (vec![], Err(ErrorKind::ConnectionReset)));
        assert_eq!(kind(reader.read_line().await), ErrorKind::ConnectionAborted);
    });
}

#[test]
fn a_large_write_that_is_cut_short_does_not_look_whole_although_the_reader_waits() {
    on_every_backend(async || {
        // The cut finds the write between two of its pieces, and then waiting for the peer.
        for turns in [1, 100] {
            let (mut reader, mut writer, far) = over_tcp().await;
            let connection = writer.connection().clone();
            let _reading = spawn(async move { reader.read_line().await.is_err() });
            let _writing = spawn(async move { writer.write(vec![0; HUGE]).await.is_err() });
            ticks(turns).await;
            connection.fail(ErrorKind::TimedOut.into());
            assert_eq!(read_all(far).await.1, Err(ErrorKind::ConnectionReset));
        }
    });
}

#[test]
fn bytes_in_the_buffer_are_delivered_when_the_loop_ends() {
    with_every_loop(|event_loop| {
        let (near, mut far) = std::os::unix::net::UnixStream::pair().unwrap();
        let reading = std::thread::spawn(move || {
            let mut bytes = Vec::new();
            far.read_to_end(&mut bytes).map(|_| bytes)
        });
        event_loop.block_on(async {
            let (reader, mut writer) = split(UnixStream::from_std(near).unwrap());
            writer.write_nowait(pattern(HUGE)).unwrap();
            spawn(async move {
                let _held = (reader, writer);
                std::future::pending::<()>().await;
            })
            .detach();
        });
        assert!(reading.join().unwrap().unwrap() == pattern(HUGE));
    });
}

#[test]
fn what_the_end_of_the_loop_cannot_deliver_is_reported() {
    for builder in every_builder() {
        with(builder.close_limit(Duration::from_millis(20)), |event_loop| {
            let seen = exceptions_of(event_loop);
            let (near, _far) = UnixStream::pair().unwrap();
            event_loop.block_on(async { split(near).1.write_nowait(vec![0; HUGE]).unwrap() });
            let seen = seen.borrow();
            assert!(seen.iter().any(|said| said.contains("cannot deliver")), "{seen:?}");
        });
    }
}

#[test]
fn a_stream_that_outlives_its_loop_gives_a_clear_error_and_closes() {
    let (near, mut far) = std::os::unix::net::UnixStream::pair().unwrap();
    let (reader, mut writer) = split(UnixStream::from_std(near).unwrap());
    block_on(writer.write("sent")).unwrap();
    let error = writer.write_nowait("too late").unwrap_err();
    assert!(error.to_string().contains("no event loop"), "{error}");
    drop((reader, writer));
    let mut text = String::new();
    far.read_to_string(&mut text).unwrap();
    assert_eq!(text, "sent");
}
