//! Input and captured output.

use std::io;
use std::time::Duration;

use futures::io::{AsyncReadExt, Cursor};
use futures::{FutureExt, TryStreamExt, stream};
use proptest::prelude::*;
use runtime::process::{Capture, Command, Reason};
use runtime::time::timeout;

use crate::support::{on_every_backend, on_every_path, pattern, seeded};
use crate::{Gate, is_dead, piped, until};

#[test]
fn all_three_pipes_move_together() {
    let input = pattern(5 << 20);
    on_every_path(async || {
        // The child fills stderr before it reads a byte, and stdout while it reads.
        let mut command = Command::shell("head -c 300000 /dev/zero >&2; exec cat");
        let output = command.communicate(&input).await.unwrap();
        assert!(output.status.success());
        assert!(output.stdout == input);
        assert_eq!(output.stderr.len(), 300_000);
    });
}

#[test]
fn a_child_may_close_its_input_early() {
    let input = pattern(4 << 20);
    on_every_path(async || {
        let mut command = Command::shell("exec <&-; echo enough");
        assert_eq!(command.communicate(&input).await.unwrap().check().unwrap().stdout, b"enough\n");
    });
}

#[test]
fn a_child_that_closes_its_output_still_gets_all_its_input() {
    let input = pattern(1 << 20);
    on_every_backend(async || {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut command = Command::shell(r#"exec cat >"$1" 2>&1"#);
        command.arg(file.path()).communicate(&input).await.unwrap().check().unwrap();
        assert!(std::fs::read(file.path()).unwrap() == input);
    });
}

#[test]
fn finish_resumes_a_cancelled_communicate() {
    on_every_path(async || {
        let gate = Gate::new();
        let mut command = Command::shell(r#"echo early; read _ <"$1"; exec cat"#);
        let mut child = piped(command.arg(gate.path()));
        let input = pattern(1 << 20);
        // ANCHOR: resume
        let attempt = timeout(Duration::from_millis(20), child.communicate(&input)).await;
        assert!(attempt.is_err());
        gate.open();
        let output = child.finish().await.unwrap();
        // ANCHOR_END: resume
        assert!(output.stdout == [b"early\n", &input[..]].concat());
    });
}

#[test]
fn a_descendant_gets_all_the_input_after_the_child_has_exited() {
    const LEAVES_A_READER: &str = "exec 3<&0; cat <&3 &";
    let input = pattern(1 << 20);
    on_every_backend(async || {
        let mut child = piped(&mut Command::shell(LEAVES_A_READER));
        until(|| is_dead(child.id())).await;
        drop(child.communicate(&input));
        assert!(child.finish().await.unwrap().stdout == input, "after a cancellation");

        let mut child = piped(&mut Command::shell(LEAVES_A_READER));
        child.feed(Cursor::new(input.clone())).unwrap();
        child.wait().await.unwrap();
        assert!(child.finish().await.unwrap().stdout == input, "after a wait");
    });
}

#[test]
fn a_communicate_that_was_never_polled_loses_no_input() {
    on_every_backend(async || {
        let mut child = piped(&mut Command::new("cat"));
        drop(child.communicate(b"kept"));
        assert_eq!(child.finish().await.unwrap().stdout, b"kept");
    });
}

#[test]
fn finish_survives_being_cancelled_at_every_step() {
    let input = pattern(2 << 20);
    on_every_path(async || {
        let mut child = piped(&mut Command::new("cat"));
        let mut result = child.communicate(&input).now_or_never();
        while result.is_none() {
            runtime::time::sleep(Duration::from_micros(200)).await;
            result = child.finish().now_or_never();
        }
        assert!(result.unwrap().unwrap().stdout == input);
    });
}

#[test]
fn input_with_no_pipe_for_it_is_an_error() {
    on_every_backend(async || {
        let mut child = Command::new("cat").live().unwrap();
        let error = child.communicate(b"lost?").await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::InvalidInput);
        assert!(error.to_string().contains("stdin is not piped"), "{error}");
        assert!(child.communicate(b"").await.unwrap().status.success());
    });
}

#[test]
fn input_can_be_an_async_reader() {
    on_every_path(async || {
        let mut child = piped(Command::new("wc").arg("-c"));
        child.feed(futures::io::repeat(b'x').take(3_000_000)).unwrap();
        let output = child.finish().await.unwrap();
        assert_eq!(output.stdout.trim_ascii(), b"3000000");
    });
}

#[test]
fn an_idle_reader_does_not_outlast_the_child() {
    on_every_backend(async || {
        let mut child = piped(&mut Command::new("true"));
        child.feed(stream::pending::<io::Result<Vec<u8>>>().into_async_read()).unwrap();
        assert!(child.finish().await.unwrap().status.success());
    });
}

#[test]
fn a_failing_reader_never_looks_like_the_end_of_the_input() {
    on_every_path(async || {
        let broken = stream::iter([Err::<Vec<u8>, _>(io::Error::other("disk on fire"))]);
        let mut child = piped(&mut Command::shell("while read _; do :; done; echo complete"));
        child.feed(Cursor::new("a part\n").chain(broken.into_async_read())).unwrap();
        let error = child.finish().await.unwrap_err();
        assert!(error.to_string().contains("cannot read the input for `while read"), "{error}");
        assert!(error.to_string().ends_with("disk on fire"), "{error}");
        assert_eq!(error.output().unwrap().stdout, b"");
    });
}

#[test]
fn the_end_of_the_loop_never_looks_like_the_end_of_the_input() {
    let mut child = runtime::block_on(async {
        let mut child = piped(&mut Command::new("cat"));
        child.feed(stream::pending::<io::Result<Vec<u8>>>().into_async_read()).unwrap();
        child
    });
    assert!(!runtime::block_on(child.wait()).unwrap().success());
}

#[test]
fn output_past_the_limit_is_an_error_that_carries_it() {
    on_every_path(async || {
        let error = Command::new("yes").capture(Capture::UpTo(100_000)).output().await.unwrap_err();
        assert_eq!(error.reason(), Reason::TooMuchOutput);
        assert!(error.to_string().starts_with("`yes` wrote more than 100000 bytes to stdout"));
        assert!(error.into_output().unwrap().stdout == b"y\n".repeat(50_000));

        let mut command = Command::new("cat");
        command.capture(Capture::UpTo(4));
        assert_eq!(command.communicate(b"1234").await.unwrap().stdout, b"1234");
        assert_eq!(
            command.communicate(b"12345").await.unwrap_err().reason(),
            Reason::TooMuchOutput
        );
    });
}

#[test]
fn head_and_tail_count_what_lies_between() {
    on_every_backend(async || {
        let mut command = Command::shell("echo start; head -c 5000000 /dev/zero; echo end");
        let output = command.capture(Capture::HeadAndTail { head: 6, tail: 4 }).output().await;
        let output = output.unwrap();
        assert_eq!(output.stdout, b"start\nend\n");
        assert_eq!(output.stdout_omitted, 5_000_000);
        assert_eq!(output.stderr_omitted, 0);
    });
}

/// Sizes on both sides of a read's and a pipe's, and small ones.
fn size() -> impl Strategy<Value = usize> {
    prop_oneof![0..20usize, 8000..8400usize, 0..400_000usize]
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn head_and_tail_match_slicing(len in size(), head in size(), tail in size()) {
        let input = pattern(len);
        let output = runtime::block_on(async {
            Command::new("cat").capture(Capture::HeadAndTail { head, tail }).communicate(&input).await
        });
        let output = output.unwrap();
        let omitted = len.saturating_sub(head + tail);
        let head = head.min(len);
        prop_assert_eq!(output.stdout_omitted, omitted as u64);
        prop_assert!(output.stdout == [&input[..head], &input[head + omitted..]].concat());
    }
}

#[test]
fn an_output_keeps_little_spare_capacity() {
    runtime::block_on(async {
        for (size, multiple) in [(10, 1), (100_000, 1), (300_000, 4), (3 << 20, 4)] {
            let output = Command::new("cat").communicate(&pattern(size)).await.unwrap();
            assert!(output.stdout == pattern(size));
            let capacity = output.stdout.capacity();
            assert!(capacity <= size * multiple, "{capacity} for {size}");
        }
    });
}
