//! Frames so large that `StreamReader` reads them in place, past its buffer.

use std::io::ErrorKind;
use std::pin::pin;

use futures::{AsyncWriteExt, FutureExt, poll};
use proptest::collection::vec;
use proptest::prelude::*;
use runtime::stream::StreamReader;
use runtime::{block_on, yield_now};

use crate::peers::*;
use crate::support::*;

const KIB: usize = 1 << 10;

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
        let (mut reader, _writer, mut far) = over_unix();
        far.write_all(&[1; 100 * KIB]).await.unwrap();
        for is_touched in [true, false] {
            let mut frame = vec![0; 1024 * KIB];
            assert!(reader.read_exact(&mut frame).now_or_never().is_none());
            assert_eq!(frame[0] == 1, is_touched);
        }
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
