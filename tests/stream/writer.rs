//! `StreamWriter`: joined sends, bounded memory, and failures that reach someone.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{cell::RefCell, rc::Rc};

use futures::{AsyncReadExt, AsyncWrite, AsyncWriteExt, FutureExt, join};
use proptest::collection::vec;
use proptest::prelude::*;
use runtime::net::{TcpListener, UnixListener};
use runtime::process::{Command, Stdio};
use runtime::stream::{StreamReader, StreamWriter, open_connection, open_unix_connection, split};
use runtime::time::timeout;
use runtime::{EventLoop, block_on, spawn};

use crate::peers::*;
use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn the_writes_of_one_tick_leave_in_one_send_with_no_flush() {
    on_every_backend(async || {
        let sink = Recorder::default();
        let mut writer = StreamWriter::new(sink.clone());
        writer.write("HTTP/1.1 200 OK\r\n").await.unwrap();
        writer.write_nowait("\r\n").unwrap();
        writer.write_line("body").await.unwrap();

        ticks(1).await;
        assert_eq!(sink.0.borrow().writes, [b"HTTP/1.1 200 OK\r\n\r\nbody\n"]);
        assert_eq!(sink.0.borrow().flushed, 1);
    });
}

#[test]
fn open_connection_is_the_client_side() {
    on_every_backend(async || {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let (mut reader, mut writer) = open_connection(address).await.unwrap();
        assert_eq!(writer.connection().peer_addr().unwrap(), address);
        writer.write_line("ping").await.unwrap();
        writer.write_eof().await.unwrap();

        let (mut far, _) = listener.accept().await.unwrap();
        expect(&mut far, b"ping\n").await;
        far.write_all(b"pong\n").await.unwrap();
        assert_eq!(reader.read_line().await.unwrap().unwrap(), "pong");
    });
}

#[test]
fn a_unix_connection_carries_lines_and_has_no_ip_address() {
    on_every_backend(async || {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let listener = UnixListener::bind(&path).await.unwrap();
        let (_, mut writer) = open_unix_connection(&path).await.unwrap();
        assert_eq!(kind(writer.connection().peer_addr()), ErrorKind::Unsupported);
        writer.write_line("ping").await.unwrap();
        drop(writer);
        expect(listener.accept().await.unwrap().0, b"ping\n").await;
    });
}

#[test]
fn a_pipe_ends_at_write_eof_while_the_writer_lives() {
    on_every_backend(async || {
        let (output, input) = runtime::io::pipe().unwrap();
        let (mut writer, bytes) = (StreamWriter::new(input), pattern(1 << 20));
        let writing = async {
            writer.write(&bytes).await.unwrap();
            writer.write_eof().await.unwrap();
        };
        join!(writing, expect(StreamReader::new(output), &bytes));
        assert_eq!(kind(writer.write("more").await), ErrorKind::BrokenPipe);
    });
}

#[test]
fn lines_go_to_a_child_and_come_back() {
    on_every_backend(async || {
        let mut child =
            Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut writer = StreamWriter::new(child.stdin.take().unwrap());
        let mut reader = StreamReader::new(child.stdout.take().unwrap());
        writer.write_line("hello").await.unwrap();
        assert_eq!(reader.read_line().await.unwrap().unwrap(), "hello");
        writer.write("last").await.unwrap();
        drop(writer);
        expect(reader, b"last").await;
        assert!(child.wait().await.unwrap().success());
    });
}

#[test]
fn a_sink_that_panics_fails_its_stream() {
    on_every_backend(async || {
        let sink = Recorder::default();
        let mut writer = StreamWriter::new(sink.clone());
        std::mem::forget(sink.0.borrow_mut());
        writer.write("lost").await.unwrap();
        let error = writer.flush().await.unwrap_err().to_string();
        assert!(error.starts_with("cannot deliver 4 bytes: the sink panicked"), "{error}");
    });
}

#[test]
fn a_peer_that_never_reads_costs_bounded_memory_and_later_gets_everything() {
    in_virtual_time(async || {
        let (_, mut writer, far) = over_unix();
        let (bytes, mut accepted) = (pattern(HUGE), 0);
        while timeout(SECOND, writer.write(&bytes[accepted..][..1000])).await.is_ok() {
            accepted += 1000;
        }
        assert!(writer.is_paused() && writer.buffered() <= (64 << 10) + 1000, "{writer:?}");
        drop(writer);
        expect(far, &bytes[..accepted]).await;
    });
}

#[test]
fn writes_wait_from_the_high_water_mark_down_to_the_low_one() {
    on_every_backend(async || {
        let sink = Recorder::default();
        sink.0.borrow_mut().script = [Ok(10), Ok(0)].repeat(20).into();
        let mut writer = StreamWriter::new(sink);
        writer.set_water_marks(30, 100);
        writer.write([0; 100]).await.unwrap();
        assert!(!writer.is_paused());
        writer.write([0; 10]).await.unwrap();
        assert!(writer.is_paused() && writer.write([0]).now_or_never().is_none());
        writer.drain().await.unwrap();
        assert_eq!(writer.buffered(), 30);
    });
}

#[test]
#[should_panic = "the low-water mark, 2, is above the high-water mark, 1"]
fn crossed_water_marks_are_refused() {
    StreamWriter::new(Recorder::default()).set_water_marks(2, 1);
}

#[test]
fn a_large_write_is_not_copied_while_it_waits_and_not_torn_if_cancelled() {
    in_virtual_time(async || {
        let (_, mut writer, far) = over_unix();
        let bytes = pattern(2 << 20);
        let mut write = writer.write_line(&bytes);
        assert!(timeout(SECOND, &mut write).await.is_err());
        std::mem::forget(write);
        assert!(writer.buffered() <= 128 << 10, "{writer:?}");
        writer.abort();
        drop(far);

        let (_, mut writer, far) = over_unix();
        assert!(timeout(SECOND, writer.write_line(&bytes)).await.is_err());
        writer.write_nowait("next").unwrap();
        drop(writer);
        expect(far, &[&bytes, &b"\nnext"[..]].concat()).await;
    });
}

/// Takes everything, and adds up how much that was in each tick.
struct PerTick(Rc<RefCell<BTreeMap<u64, usize>>>);

impl AsyncWrite for PerTick {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        *self.0.borrow_mut().entry(EventLoop::current().counters().ticks).or_default() +=
            data.len();
        Poll::Ready(Ok(data.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

#[test]
fn a_large_reply_is_spread_over_many_ticks() {
    on_every_backend(async || {
        let sent = Rc::default();
        let mut writer = StreamWriter::new(PerTick(Rc::clone(&sent)));
        writer.write_nowait(vec![0; 4 << 20]).unwrap();
        writer.write(vec![0; 4 << 20]).await.unwrap();
        writer.close().await.unwrap();
        assert_eq!(sent.borrow().values().sum::<usize>(), 8 << 20);
        assert_eq!(sent.borrow().values().max(), Some(&(256 << 10)));
    });
}

#[test]
fn large_writes_go_to_a_socket_without_a_copy_but_a_bounded_piece_at_a_time() {
    on_every_backend(async || {
        let (near, far) = tcp_pair().await;
        near.options().set_send_buffer_size(1 << 20).unwrap();
        let (mut writer, bytes) = (StreamWriter::new(near), pattern(2 << 20));
        let (mut rest, chunk) = (&bytes[..], 64 << 10);
        writer.write_nowait(rest.split_off(..chunk).unwrap()).unwrap();
        assert_eq!(writer.buffered(), 0);
        writer.write(rest.split_off(..chunk).unwrap()).await.unwrap();
        assert_eq!(writer.buffered(), 0);

        // Cancelling it copies what was not sent in that one turn.
        assert!(writer.write(rest).now_or_never().is_none());
        assert!(writer.buffered() >= rest.len() - (256 << 10), "{writer:?}");
        drop(writer);
        expect(far, &bytes).await;
    });
}

#[test]
fn a_large_write_that_fits_under_the_high_water_mark_does_not_wait_for_the_peer() {
    in_virtual_time(async || {
        let ((_, mut writer, far), bytes) = (over_unix(), pattern(2 << 20));
        writer.set_water_marks(0, bytes.len());
        timeout(SECOND, writer.write(&bytes)).await.unwrap().unwrap();
        drop(writer);
        expect(far, &bytes).await;
    });
}

#[test]
fn the_longest_line_pauses_the_writer_of_a_full_socket_and_does_not_wait() {
    in_virtual_time(async || {
        for ahead in ["", "buffered already"] {
            let (near, _far) = runtime::net::UnixStream::pair().unwrap();
            while near.as_async().try_write(&[0; 4096]).is_ok() {}
            let mut writer = StreamWriter::new(near);
            writer.write_nowait(ahead).unwrap();
            timeout(SECOND, writer.write_line(vec![0; 64 << 10])).await.unwrap().unwrap();
            assert!(writer.is_paused());
            writer.abort();
        }
    });
}

#[test]
fn a_large_write_that_does_not_wait_stays_behind_what_is_buffered() {
    on_every_backend(async || {
        let ((_, mut writer, far), bytes) = (over_unix(), pattern(100_000));
        writer.write_nowait(&bytes[..3]).unwrap();
        writer.write_nowait(&bytes[3..]).unwrap();
        drop(writer);
        expect(far, &bytes).await;
    });
}

#[test]
fn large_and_small_writes_keep_their_order() {
    on_every_backend(async || {
        let (_, mut writer, far) = over_tcp().await;
        let bytes = pattern(HUGE);
        let writing = async {
            let (mut rest, mut sizes) =
                (&bytes[..], [1 << 20, 3, 65_536, 0, 70_000].iter().cycle());
            while !rest.is_empty() {
                let size = rest.len().min(*sizes.next().unwrap());
                writer.write(rest.split_off(..size).unwrap()).await.unwrap();
            }
            drop(writer);
        };
        join!(writing, expect(far, &bytes));
    });
}

#[test]
fn a_vectored_write_takes_all_its_parts_and_sends_large_ones_without_a_copy() {
    on_every_backend(async || {
        let ((_, mut writer, far), body) = (over_unix(), pattern(1 << 20));
        let mut parts = [&b"head"[..], b"", &body, b"tail"].map(IoSlice::new);
        let mut rest = &mut parts[..];
        let writing = async {
            let count = writer.write_vectored(rest).await.unwrap();
            assert!(count > 4 && writer.buffered() == 0, "{count}, {writer:?}");
            IoSlice::advance_slices(&mut rest, count);
            while !rest.is_empty() {
                let count = writer.write_vectored(rest).await.unwrap();
                IoSlice::advance_slices(&mut rest, count);
            }
            assert_eq!(writer.write_vectored(&[IoSlice::new(b"."); 100]).await.unwrap(), 100);
            drop(writer);
        };
        let expected = [&b"head"[..], &body, b"tail", &[b'.'; 100]].concat();
        join!(writing, expect(far, &expected));
    });
}

#[test]
fn a_line_whose_ending_alone_is_left_over_is_finished() {
    on_every_backend(async || {
        for size in [(64 << 10) - 1, 64 << 10, 256 << 10] {
            let (sink, line) = (Recorder::default(), vec![b'x'; size]);
            let mut writer = StreamWriter::new(sink.clone());
            writer.write_line(&line).await.unwrap();
            writer.close().await.unwrap();
            assert!(sink.flushed() == [line, vec![b'\n']].concat());
        }
    });
}

#[test]
fn a_failed_send_reaches_every_later_call_and_nobody_else() {
    on_every_backend(async || {
        let (_reader, mut writer, far) = over_unix();
        drop(far);
        writer.write("lost").await.unwrap();
        ticks(1).await;
        let error = writer.write("more").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BrokenPipe);
        assert!(error.to_string().starts_with("cannot deliver 4 bytes: "), "{error}");
        assert_eq!(kind(writer.flush().await), ErrorKind::BrokenPipe);
        assert_eq!(kind(writer.write_eof().await), ErrorKind::BrokenPipe);
        assert_eq!(kind(writer.close().await), ErrorKind::BrokenPipe);
    });
}

#[test]
#[allow(unsafe_code)]
fn no_send_of_a_stream_raises_sigpipe() {
    in_own_process(|| {
        // SAFETY: the default action runs no code of ours, and this process is the test's own.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        on_every_path(async || {
            // Small writes leave from the buffer, and large ones from where they are.
            for (len, parts) in [(1, 1), (1, 2), (100_000, 1), (100_000, 2)] {
                let (_reader, mut writer, far) = over_unix();
                drop(far);
                let bytes = pattern(len);
                let sent = async {
                    let _ = writer.write_vectored(&vec![IoSlice::new(&bytes); parts]).await?;
                    writer.flush().await
                };
                assert_eq!(kind(sent.await), ErrorKind::BrokenPipe);
            }
        });
    });
}

#[test]
fn a_failed_send_with_no_later_call_reaches_the_exception_handler_once() {
    on_every_backend(async || {
        for ticks_before_drop in [0, 2] {
            let seen = exceptions();
            let (_, mut writer, _) = over_unix();
            writer.write("lost").await.unwrap();
            ticks(ticks_before_drop).await;
            drop(writer);
            ticks(3).await;
            let seen = seen.borrow();
            assert!(seen.len() == 1 && seen[0].contains("cannot deliver 4 bytes"), "{seen:?}");
        }
    });
}

#[test]
fn a_failed_send_wakes_a_writer_that_waits_for_room() {
    in_virtual_time(async || {
        let (_, mut writer, far) = over_unix();
        let mut writing = spawn(async move { writer.write(vec![0; HUGE]).await });
        assert!(timeout(SECOND, &mut writing).await.is_err());
        drop(far);
        assert!(writing.await.is_err());
    });
}

#[test]
fn input_can_be_read_after_the_output_has_failed() {
    on_every_backend(async || {
        let (reader, mut writer, mut far) = over_unix();
        far.write_all(b"413 too large").await.unwrap();
        drop(far);
        assert_eq!(kind(writer.write(vec![0; HUGE]).await), ErrorKind::BrokenPipe);
        expect(reader, b"413 too large").await;
    });
}

#[test]
fn both_halves_of_a_wrapped_socket_work_at_once() {
    on_every_backend(async || {
        let (near, far) = tcp_pair().await;
        let (reader, mut writer) = split(opaque(near));
        let bytes = pattern(HUGE);
        let echoing = async {
            let (mut from, mut to) = far.split();
            futures::io::copy(&mut from, &mut to).await.unwrap();
        };
        let writing = async {
            writer.write(&bytes).await.unwrap();
            writer.write_eof().await.unwrap();
        };
        join!(echoing, writing, expect(reader, &bytes));
    });
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn what_was_accepted_arrives_in_order_however_the_sink_takes_it(
        writes in vec((0..5_u8, prop_oneof![4 => 0..50_usize, 1 => 65_000..140_000_usize]), 0..20),
        script in vec(prop_oneof![Just(Ok(0)), (1..70_000_usize).prop_map(Ok), Just(Err(ErrorKind::Interrupted))], 0..40),
        high in prop_oneof![Just(0), Just(40), Just(65_536_usize)],
    ) {
        let (sink, bytes, mut expected) = (Recorder::default(), pattern(141_000), Vec::new());
        sink.0.borrow_mut().script = script.into();
        block_on(async {
            let mut writer = StreamWriter::new(sink.clone());
            writer.set_water_marks(high / 2, high);
            for (index, (how, size)) in writes.into_iter().enumerate() {
                let data = &bytes[index..][..size];
                match how {
                    0 => writer.write(data).await.unwrap(),
                    1 => writer.write_nowait(data).unwrap(),
                    2 => writer.write_all(data).await.unwrap(),
                    // A cancelled write counts if there was room for it to start.
                    3 => {
                        ticks(1).await;
                        let starts = !writer.is_paused();
                        writer.write(data).now_or_never();
                        if !starts {
                            continue;
                        }
                    }
                    _ => {
                        writer.flush().await.unwrap();
                        assert!(sink.flushed() == expected);
                        continue;
                    }
                }
                expected.extend_from_slice(data);
            }
        });
        prop_assert!(sink.flushed() == expected && sink.0.borrow().is_closed);
    }
}
