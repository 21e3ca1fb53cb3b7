//! `StreamReader`: bounded, cancel-safe, and honest about the end.

use std::io::{self, ErrorKind};
use std::time::Duration;

use futures::io::{Cursor, repeat};
use futures::{AsyncBufReadExt, AsyncWriteExt, FutureExt, StreamExt, TryStreamExt};
use proptest::collection::vec;
use proptest::prelude::*;
use runtime::stream::{StreamReader, split};
use runtime::time::timeout;
use runtime::{block_on, spawn, yield_now};

use crate::peers::*;
use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);

fn reading(bytes: impl Into<Vec<u8>>) -> StreamReader {
    StreamReader::new(Cursor::new(bytes.into()))
}

#[test]
fn lf_crlf_and_no_last_ending_give_the_same_lines() {
    on_every_backend(async || {
        for text in ["a\n\nb\rc\n", "a\r\n\r\nb\rc\r\n", "a\r\n\nb\rc"] {
            let (reader, _writer, mut far) = over_tcp().await;
            far.write_all(text.as_bytes()).await.unwrap();
            far.close().await.unwrap();
            let lines: Vec<_> = reader.lines().try_collect().await.unwrap();
            assert_eq!(lines, ["a", "", "b\rc"], "{text:?}");
        }
    });
}

// ANCHOR: cancel
#[test]
fn a_line_read_that_times_out_loses_nothing() {
    in_virtual_time(async || {
        let (mut reader, _writer, mut far) = over_unix();
        far.write_all(b"hel").await.unwrap();
        assert!(timeout(SECOND, reader.read_line()).await.is_err());

        far.write_all(b"lo\n").await.unwrap();
        assert_eq!(reader.read_line().await.unwrap().unwrap(), "hello");
    });
}
// ANCHOR_END: cancel

#[test]
fn an_exact_read_that_times_out_or_meets_the_end_loses_nothing() {
    in_virtual_time(async || {
        let (mut reader, _writer, mut far) = over_unix();
        let mut frame = [0; 4];
        far.write_all(b"ab").await.unwrap();
        assert!(timeout(SECOND, reader.read_exact(&mut frame)).await.is_err());
        far.write_all(b"cdef").await.unwrap();
        drop(far);
        reader.read_exact(&mut frame).await.unwrap();
        assert_eq!(&frame, b"abcd");

        let error = reader.read_exact(&mut frame).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::UnexpectedEof);
        assert_eq!(error.to_string(), "the input ended after 2 of 4 bytes");
        expect(reader, b"ef").await;
    });
}

#[test]
fn a_read_to_the_end_starts_with_what_is_buffered_and_resumes_after_a_timeout() {
    in_virtual_time(async || {
        let ((mut reader, _writer, mut far), mut bytes) = (over_unix(), Vec::new());
        far.write_all(b"head\nbody").await.unwrap();
        assert_eq!(reader.read_line().await.unwrap().unwrap(), "head");
        assert!(timeout(SECOND, reader.read_to_end(&mut bytes)).await.is_err());
        far.write_all(b" and tail").await.unwrap();
        drop(far);
        assert_eq!(reader.read_to_end(&mut bytes).await.unwrap(), 9);
        assert_eq!(bytes, b"body and tail");
    });
}

#[test]
fn a_read_to_the_end_of_too_much_input_is_an_error_at_the_limit() {
    block_on(async {
        let too_much = || reading(vec![0; (64 << 20) + 1]);
        let as_bytes = too_much().read_to_end(&mut Vec::new()).await;
        let as_text = too_much().read_to_string(&mut String::new()).await;
        for error in [as_bytes, as_text].map(Result::unwrap_err) {
            assert_eq!(error.kind(), ErrorKind::InvalidData);
            assert_eq!(error.to_string(), "the input is longer than the limit of 67108864 bytes");
        }
    });
}

#[test]
fn a_read_to_the_end_that_fails_loses_nothing() {
    block_on(async {
        let (mut reader, mut bytes) = (reading(*b"1234\xff"), Vec::new());
        assert_eq!(kind(reader.read_to_string(&mut String::new()).await), ErrorKind::InvalidData);
        assert_eq!(kind(reader.read_to_end_within(&mut bytes, 4).await), ErrorKind::InvalidData);
        assert_eq!(bytes, b"1234");
        assert_eq!(reader.read_to_end_within(&mut bytes, 5).await.unwrap(), 1);
        assert_eq!(bytes, b"1234\xff");
    });
}

#[test]
fn an_endless_line_is_an_error_at_the_limit() {
    block_on(async {
        let mut reader = StreamReader::new(repeat(b'x'));
        for _ in 0..3 {
            let error = reader.read_line().await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidData);
            assert_eq!(error.to_string(), "a line is longer than the limit of 65536 bytes");
        }
        assert_eq!(kind(reader.read_until(0).await), ErrorKind::InvalidData);
        assert!(reader.fill_buf().await.unwrap().len() <= 128 << 10);
    });
}

#[test]
fn the_limit_does_not_count_the_ending_and_loses_nothing() {
    block_on(async {
        for ending in ["\n", "\r\n", ""] {
            let mut reader = reading(format!("1234\r\n12345{ending}"));
            reader.set_limit(4);
            assert_eq!(reader.read_line().await.unwrap().unwrap(), "1234");
            assert_eq!(kind(reader.read_line().await), ErrorKind::InvalidData);
            reader.set_limit(usize::MAX);
            assert_eq!(reader.read_line().await.unwrap().unwrap(), "12345");
            assert_eq!(reader.read_line().await.unwrap(), None);
        }
    });
}

#[test]
fn a_line_that_is_not_utf8_is_an_error_as_text_and_whole_as_bytes() {
    block_on(async {
        let mut reader = reading(*b"\xff\n\xfe\x00\r\nok\n");
        let error = reader.read_line().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidData);
        assert!(error.to_string().starts_with("a line is not UTF-8"), "{error}");
        assert_eq!(reader.read_line_bytes().await.unwrap().unwrap(), b"\xfe\x00");
        assert_eq!(reader.read_line().await.unwrap().unwrap(), "ok");
    });
}

#[test]
fn the_stream_of_lines_outlives_bad_text_and_ends_after_a_failure() {
    block_on(async {
        let script = Script::new([Ok(b"\xff\nok\ntorn".to_vec()), Err(ErrorKind::TimedOut.into())]);
        let lines = StreamReader::new(script).lines().map_err(|error| error.kind());
        let expected = [Err(ErrorKind::InvalidData), Ok("ok".into()), Err(ErrorKind::TimedOut)];
        assert_eq!(lines.collect::<Vec<_>>().await, expected);
    });
}

#[test]
fn a_search_for_another_delimiter_starts_afresh() {
    in_virtual_time(async || {
        let (mut reader, _writer, mut far) = over_unix();
        far.write_all(b"a;b;c").await.unwrap();
        assert!(timeout(SECOND, reader.read_line()).await.is_err());
        drop(far);
        for piece in ["a;", "b;", "c"] {
            assert_eq!(reader.read_until(b';').await.unwrap().unwrap(), piece.as_bytes());
        }
        assert_eq!(reader.read_until(b';').await.unwrap(), None);
    });
}

#[test]
fn a_reset_is_an_error_every_time_and_never_a_last_line() {
    on_every_backend(async || {
        let (near, mut far) = tcp_pair().await;
        let probe = near.get_ref().try_clone().unwrap();
        let (mut reader, _writer) = split(near);
        far.write_all(b"whole\ntorn").await.unwrap();
        assert_eq!(reader.read_line().await.unwrap().unwrap(), "whole");
        reset(far, &probe).await;
        for _ in 0..3 {
            assert_eq!(kind(reader.read_line().await), ErrorKind::ConnectionReset);
        }
    });
}

#[test]
fn a_reset_that_a_send_saw_first_is_still_no_end_of_input() {
    on_every_backend(async || {
        let (near, far) = tcp_pair().await;
        let probe = near.get_ref().try_clone().unwrap();
        let (mut reader, mut writer) = split(near);
        reset(far, &probe).await;
        writer.write("anyone?").await.unwrap();
        assert!(writer.flush().await.is_err());
        assert_eq!(kind(reader.read_line().await), ErrorKind::ConnectionReset);
    });
}

#[test]
fn the_error_of_any_source_is_kept_and_an_interruption_is_not() {
    block_on(async {
        let failure = io::Error::new(ErrorKind::InvalidInput, "bad record");
        let steps = [Err(ErrorKind::Interrupted.into()), Ok(b"a\n".to_vec()), Err(failure)];
        let mut reader = StreamReader::new(Script::new(steps));
        assert_eq!(reader.read_line().await.unwrap().unwrap(), "a");
        for _ in 0..2 {
            assert_eq!(reader.read(&mut [0]).await.unwrap_err().to_string(), "bad record");
        }
    });
}

#[test]
fn a_source_that_is_always_ready_does_not_starve_a_timeout() {
    block_on(async {
        let mut reader = StreamReader::new(repeat(b'\n'));
        let lines = async { while reader.read_line().await.unwrap().is_some() {} };
        assert!(timeout(Duration::from_millis(5), lines).await.is_err());
        let chunks = async { while reader.read(&mut [0; 1 << 16]).await.unwrap() > 0 {} };
        assert!(timeout(Duration::from_millis(5), chunks).await.is_err());
    });
}

#[test]
fn a_reader_can_read_from_a_reader() {
    block_on(async {
        let bytes = pattern(300_000);
        expect(StreamReader::new(reading(bytes.clone())), &bytes).await;
        let mut reader = StreamReader::new(StreamReader::new(Joined(reading("a\nb"), ())));
        assert_eq!(reader.read_line().await.unwrap().unwrap(), "a");
    });
}

#[test]
fn an_abort_wakes_a_waiting_reader() {
    on_every_backend(async || {
        let (mut reader, writer, _far) = over_unix();
        let reading = spawn(async move { reader.read_line().await });
        ticks(2).await;
        writer.abort();
        assert_eq!(kind(reading.await), ErrorKind::ConnectionAborted);
    });
}

/// Drops `read` whenever it would wait, and starts it again.
async fn restarting<T>(mut read: impl AsyncFnMut() -> T) -> T {
    loop {
        match read().now_or_never() {
            Some(output) => return output,
            None => yield_now().await,
        }
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_mix_of_cancelled_reads_agrees_with_a_slice(
        packets in vec(vec(prop::sample::select(&b"\n\r;ab"[..]), 1..40), 0..12),
        reads in vec((0..4_u8, 1..9_usize), 1..60),
    ) {
        let input = packets.concat();
        let mut rest = &input[..];
        let through = |rest: &[u8], byte| rest.iter().position(|&b| b == byte).map_or(rest.len(), |i| i + 1);
        block_on(async {
            let mut reader = StreamReader::new(Script::new(packets.into_iter().map(Ok)));
            for (read, size) in reads {
                let mut into = vec![0; size];
                let taken = match read {
                    0 => {
                        let whole = &rest[..through(rest, b'\n')];
                        let line = whole.strip_suffix(b"\r\n").or(whole.strip_suffix(b"\n")).unwrap_or(whole);
                        let got = restarting(async || reader.read_line().await).await.unwrap();
                        assert_eq!(got.as_ref().map(String::as_bytes), (!rest.is_empty()).then_some(line));
                        whole.len()
                    }
                    1 => {
                        let got = restarting(async || reader.read_until(b';').await).await.unwrap();
                        assert_eq!(got.unwrap_or_default(), rest[..through(rest, b';')]);
                        through(rest, b';')
                    }
                    2 => {
                        let got = restarting(async || reader.read_exact(&mut into).await).await;
                        assert_eq!(got.ok().map(|()| &into[..]), rest.get(..size));
                        if size <= rest.len() { size } else { 0 }
                    }
                    _ => {
                        let count = restarting(async || reader.read(&mut into).await).await.unwrap();
                        assert_eq!((&into[..count], count == 0), (&rest[..count], rest.is_empty()));
                        count
                    }
                };
                rest = &rest[taken..];
            }
            expect(reader, rest).await;
        });
    }
}
