//! Output as it arrives, and talking to a child.

use std::io::ErrorKind;
use std::time::Duration;

use futures::io::Cursor;
use proptest::prelude::*;
use runtime::process::{Capture, Child, Command, Piece, Reason, Source, Stdio};
use runtime::time::timeout;

use crate::support::{on_every_backend, on_every_path, pattern, seeded};
use crate::{next_text, piped};

async fn all_lines(child: &mut Child) -> Vec<String> {
    let mut lines = Vec::new();
    while let Some(line) = child.next_line().await.unwrap() {
        lines.push(line.to_string());
    }
    lines
}

#[test]
fn lines_are_tagged_with_their_stream() {
    on_every_path(async || {
        let (mut out, mut err) = (Vec::new(), Vec::new());
        // ANCHOR: lines
        let mut child = Command::shell("echo a; echo b >&2; echo c").live().unwrap();
        while let Some(line) = child.next_line().await.unwrap() {
            match line.source {
                Source::Stdout => out.push(line.to_string()),
                Source::Stderr => err.push(line.to_string()),
            }
        }
        let output = child.finish().await.unwrap();
        // ANCHOR_END: lines
        assert_eq!((out.join(","), err.join(",")), ("a,c".into(), "b".into()));
        assert!(output.status.success() && output.stdout.is_empty());
    });
}

#[test]
fn chunks_add_up_to_the_whole() {
    let input = pattern(3 << 20);
    on_every_backend(async || {
        let mut child = piped(&mut Command::shell("cat >&2"));
        child.feed(Cursor::new(input.clone())).unwrap();
        let mut whole = Vec::new();
        while let Some(chunk) = child.next_chunk().await.unwrap() {
            assert_eq!(chunk.source, Source::Stderr);
            whole.extend_from_slice(chunk.bytes);
        }
        assert!(whole == input);
    });
}

#[test]
fn output_is_live_and_captured_at_once() {
    let text: String = (0..20_000).map(|n| format!("{n}\r\n")).collect();
    on_every_backend(async || {
        let ends = Capture::HeadAndTail { head: 3, tail: 7 };
        for (capture, expected) in [(Capture::default(), &*text), (ends, "0\r\n19999\r\n")] {
            let mut child = piped(Command::new("cat").tee().capture(capture));
            child.feed(Cursor::new(text.clone())).unwrap();
            assert!(all_lines(&mut child).await == text.lines().collect::<Vec<_>>());
            let output = child.finish().await.unwrap();
            assert!(output.stdout == expected.as_bytes());
            assert_eq!(output.stdout_omitted as usize, text.len() - expected.len());
        }
    });
}

#[test]
fn finish_gives_what_was_not_read_live() {
    on_every_backend(async || {
        let mut child = Command::new("printf").arg(r"one\ntwo\nthree").live().unwrap();
        assert_eq!(next_text(&mut child).await, "one");
        assert_eq!(child.finish().await.unwrap().stdout, b"two\nthree");
    });
}

#[test]
fn a_long_lived_child_is_talked_to_line_by_line() {
    on_every_path(async || {
        // ANCHOR: talk
        let mut command = Command::shell("while read n; do echo $((n * n)); done");
        let mut child = command.stdin(Stdio::piped()).live().unwrap();
        for n in 1..=20 {
            child.send_line(n.to_string()).await.unwrap();
            let answer = child.next_line().await.unwrap().unwrap();
            assert_eq!(answer.text(), (n * n).to_string());
        }
        // ANCHOR_END: talk
        assert!(child.wait().await.unwrap().success());
    });
}

#[test]
fn sending_far_ahead_of_reading_does_not_deadlock() {
    on_every_backend(async || {
        let line = "x".repeat(10_000);
        let mut child = piped(&mut Command::new("cat"));
        for _ in 0..400 {
            child.send_line(&line).await.unwrap();
        }
        child.stdin = None;
        assert!(all_lines(&mut child).await == vec![line; 400]);
    });
}

#[test]
fn talking_to_a_child_that_has_stopped_listening_is_an_error() {
    on_every_backend(async || {
        let mut child = piped(&mut Command::shell("exec <&-; echo deaf"));
        next_text(&mut child).await;
        // More than a pipe holds: a child that another test is starting may briefly share its end.
        let error = child.send_line(vec![b'x'; 2 << 20]).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BrokenPipe);
    });
}

#[test]
fn a_cancelled_line_read_loses_nothing() {
    on_every_backend(async || {
        let mut child = piped(&mut Command::shell("printf hel; echo sent >&2; read _; echo lo"));
        assert_eq!(next_text(&mut child).await, "sent");
        assert!(timeout(Duration::from_millis(10), child.next_line()).await.is_err());
        child.send_line("").await.unwrap();
        assert_eq!(next_text(&mut child).await, "hello");
    });
}

#[test]
fn an_endless_line_is_an_error_at_the_limit() {
    on_every_backend(async || {
        let mut child = Command::new("cat").arg("/dev/zero").live().unwrap();
        let error = child.next_line().await.unwrap_err();
        assert_eq!(error.reason(), Reason::LineTooLong);
        assert!(error.to_string().contains("a line of more than 65536 bytes"), "{error}");

        let mut child = Command::new("printf").arg(r"123\r\n1234\n").line_limit(3).live().unwrap();
        assert_eq!(next_text(&mut child).await, "123");
        assert_eq!(child.next_line().await.unwrap_err().reason(), Reason::LineTooLong);
        assert_eq!(child.finish().await.unwrap().stdout, b"1234\n");
    });
}

#[test]
fn a_flood_starves_neither_the_other_stream_nor_timers() {
    on_every_backend(async || {
        let mut child = piped(&mut Command::shell("yes & read _; echo heard >&2"));
        next_text(&mut child).await;
        child.send_line("").await.unwrap();
        while child.next_line().await.unwrap().unwrap().source == Source::Stdout {}
        let forever = async { while child.next_line().await.unwrap().is_some() {} };
        assert!(timeout(Duration::from_millis(10), forever).await.is_err());
    });
}

#[test]
fn a_bad_byte_anywhere_in_a_piece_is_replaced_in_its_text() {
    for len in 1..80 {
        for at in 0..len {
            let mut bytes = vec![b'a'; len];
            bytes[at] = 0x80;
            let text = Piece { source: Source::Stdout, bytes: &bytes }.text();
            assert_eq!(text, String::from_utf8_lossy(&bytes));
        }
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn lines_match_those_of_std(unit in "[aé\r\n]{0,30}", repeats in 1..2000usize) {
        let text = unit.repeat(repeats);
        let lines = runtime::block_on(async {
            let mut child = piped(Command::new("cat").line_limit(usize::MAX));
            child.feed(Cursor::new(text.clone())).unwrap();
            all_lines(&mut child).await
        });
        prop_assert!(lines == text.lines().collect::<Vec<_>>());
    }
}
