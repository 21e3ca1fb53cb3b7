//! Frames and inputs so large that `StreamReader` reads them past its buffer.

use std::io::ErrorKind;
use std::pin::pin;

use futures::io::{Cursor, repeat};
use futures::{
    AsyncBufReadExt, AsyncRead, AsyncWriteExt, FutureExt, StreamExt, TryStreamExt, poll, stream,
};
use proptest::collection::vec;
use proptest::prelude::*;
use runtime::stream::StreamReader;
use runtime::{block_on, yield_now};

use crate::peers::*;
use crate::support::*;

const KIB: usize = 1 << 10;

fn silent_after(bytes: Vec<u8>) -> impl AsyncRead {
    stream::iter([Ok(bytes)]).chain(stream::pending()).into_async_read()
}

#[test]
fn a_large_frame_takes_no_memory_of_the_readers() {
    on_every_backend(async || {
        let (mut reader, _writer, mut far) = over_unix();
        let (sent, mut frame) = (pattern(HUGE), vec![0; HUGE]);
        let (most, last) = sent.split_at(HUGE - 1);
        let before = heap::bytes_in_use();
        let send = async {
            far.write_all(most).await.unwrap();
            let growth = heap::bytes_in_use() - before;
            assert!(growth < 1 << 20, "the reader took {growth} bytes");
            far.write_all(last).await.unwrap();
        };
        futures::join!(reader.read_exact(&mut frame), send).0.unwrap();
        assert!(frame == sent);
    });
}

#[test]
fn what_came_of_a_large_frame_before_an_error_can_still_be_read() {
    block_on(async {
        let sent = pattern(100 * KIB);
        let steps = [Ok(sent.clone()), Err(ErrorKind::ConnectionReset.into())];
        let mut reader = StreamReader::new(Script::new(steps));
        let outcome = reader.read_exact(&mut vec![0; 200 * KIB]).await;
        assert_eq!(kind(outcome), ErrorKind::ConnectionReset);
        assert!(read_all(reader).await == (sent, Err(ErrorKind::ConnectionReset)));
    });
}

#[test]
fn a_frame_that_was_cancelled_far_in_is_not_copied_at_each_new_try() {
    block_on(async {
        let mut reader = StreamReader::new(silent_after(vec![1; 100 * KIB]));
        for is_touched in [true, false] {
            let mut frame = vec![0; 1024 * KIB];
            assert!(reader.read_exact(&mut frame).now_or_never().is_none());
            assert_eq!(frame[0] == 1, is_touched);
        }
    });
}

#[test]
fn a_frame_that_was_cancelled_at_its_start_keeps_little_memory() {
    block_on(async {
        let before = heap::bytes_in_use();
        let mut readers = Vec::new();
        for _ in 0..100 {
            // A busy neighbour leaves a large block for the next buffer to take.
            StreamReader::new(repeat(0)).fill_buf().await.unwrap();
            let mut reader = StreamReader::new(silent_after(vec![1]));
            assert!(reader.read_exact(&mut [0; 40 * KIB]).now_or_never().is_none());
            readers.push(reader);
            yield_now().await;
        }
        let growth = heap::bytes_in_use() - before;
        assert!(growth < 1 << 20, "the readers keep {growth} bytes");
    });
}

#[test]
fn a_large_frame_that_is_always_ready_gives_way() {
    block_on(async {
        let (mut reader, mut frame) = (StreamReader::new(repeat(1)), vec![0; 48 << 20]);
        assert!(reader.read_exact(&mut frame).now_or_never().is_none());
    });
}

#[test]
fn a_large_input_is_read_up_to_each_limit_and_little_further() {
    block_on(async {
        let (sent, mut bytes) = (pattern(5 << 20), Vec::new());
        let mut reader = StreamReader::new(Cursor::new(sent.clone()));
        for limit in [100, 300 * KIB, 3 << 20, sent.len() - 1] {
            let outcome = reader.read_to_end_within(&mut bytes, limit).await;
            assert_eq!(kind(outcome), ErrorKind::InvalidData);
            assert!(bytes == sent[..limit]);
            assert!(reader.fill_buf().await.unwrap().len() <= 64 * KIB);
        }
        assert_eq!(reader.read_to_end_within(&mut bytes, sent.len()).await.unwrap(), 1);
        assert!(bytes == sent);
    });
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn frames_agree_with_a_slice_wherever_they_are_cancelled(
        packets in vec(1..90 * KIB, 0..16),
        reads in vec((prop_oneof![1..9_usize, 1..300 * KIB], 1..6_usize), 1..10),
    ) {
        let input = pattern(packets.iter().sum());
        let mut unsent = &input[..];
        let packets = packets.iter().map(|&size| Ok(unsent.split_off(..size).unwrap().to_vec()));
        let (script, mut rest) = (Script::new(packets), &input[..]);
        block_on(async {
            let mut reader = StreamReader::new(script);
            for (size, polls) in reads {
                let (outcome, frame) = loop {
                    let mut frame = vec![0; size];
                    if let Some(outcome) = within_polls(polls, reader.read_exact(&mut frame)).await {
                        break (outcome, frame);
                    }
                };
                match rest.split_off(..size) {
                    Some(expected) => assert!(outcome.is_ok() && frame == expected),
                    None => assert_eq!(kind(outcome), ErrorKind::UnexpectedEof),
                }
            }
            expect(reader, rest).await;
        });
    }
}

/// Cancels `future` unless it is ready within so many polls.
async fn within_polls<F: Future>(polls: usize, future: F) -> Option<F::Output> {
    let mut future = pin!(future);
    for _ in 0..polls {
        if let std::task::Poll::Ready(output) = poll!(&mut future) {
            return Some(output);
        }
        yield_now().await;
    }
    None
}
