//! Commands joined by pipes.

use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use runtime::io::Async;
use runtime::process::{Capture, Command, Pipeline, Reason, Stdio};

use crate::support::{on_every_backend, on_every_path, pattern};
use crate::{HOUR, is_dead, next_pid, shares_our_group, state, until};

#[test]
fn bytes_flow_through_every_stage() {
    on_every_path(async || {
        // ANCHOR: pipeline
        let output = Command::new("sort")
            .pipe(&mut Command::new("uniq"))
            .pipe(Command::new("tr").args(["a-z", "A-Z"]))
            .timeout(Duration::from_secs(60))
            .communicate(b"b\na\nb\n")
            .await
            .unwrap();
        assert_eq!(output.stdout, b"A\nB\n");
        assert!(output.statuses.iter().all(|status| status.success()));
        // ANCHOR_END: pipeline

        let input = pattern(2 << 20);
        let mut cats: Vec<_> = (0..5).map(|_| Command::new("cat")).collect();
        assert!(Pipeline::new(&mut cats).communicate(&input).await.unwrap().stdout == input);
    });
}

#[test]
fn stages_run_while_this_process_does_nothing() {
    on_every_backend(async || {
        let gate = crate::Gate::new();
        let mut source = Command::shell("head -c 3000000 /dev/zero");
        let mut sink = Command::shell(r#"wc -c >"$1""#);
        let _child = source.pipe(sink.arg(gate.path())).spawn().unwrap();
        // This read blocks the loop, so the bytes cannot be passing through it.
        let mut count = [0; 64];
        let len = std::io::Read::read(&mut &gate.open_end, &mut count).unwrap();
        assert_eq!(count[..len].trim_ascii(), b"3000000");
    });
}

#[test]
fn a_failure_in_any_stage_fails_the_whole_and_is_named() {
    on_every_path(async || {
        let mut stages = ["true", "echo broken >&2; exit 2", "cat"].map(|script| {
            let mut command = Command::new("sh");
            command.args(["-c", script]);
            command
        });
        let output = Pipeline::new(&mut stages).output().await.unwrap();
        let codes: Vec<_> = output.statuses.iter().map(|status| status.code().unwrap()).collect();
        assert_eq!(codes, [0, 2, 0]);
        assert_eq!(
            output.check().unwrap_err().to_string(),
            "`sh -c 'echo broken >&2; exit 2'` exited with status 2; its stderr ends:\n    broken"
        );
    });
}

#[test]
fn a_stage_that_loses_its_reader_has_not_failed() {
    on_every_backend(async || {
        let output = Command::new("yes").pipe(Command::new("head").arg("-n1")).output().await;
        let output = output.unwrap().check().unwrap();
        assert_eq!(output.statuses[0].signal(), Some(libc::SIGPIPE));
        assert_eq!(output.stdout, b"y\n");
    });
}

#[test]
fn stderr_is_shared_unless_a_stage_merges_its_own() {
    on_every_backend(async || {
        let output = Command::shell("echo one >&2")
            .pipe(Command::shell("cat; echo two >&2").merge_stderr())
            .pipe(&mut Command::shell("cat; echo three >&2"))
            .output();
        let output = output.await.unwrap();
        assert_eq!((&output.stdout[..], &output.stderr[..]), (&b"two\n"[..], &b"one\nthree\n"[..]));
    });
}

#[test]
fn one_timeout_covers_every_stage() {
    on_every_path(async || {
        let (mut first, mut last) = (Command::new("sleep"), Command::new("true"));
        // The shortest timeout holds, wherever it was set.
        last.timeout(Duration::from_millis(30));
        let error = first.arg("100").pipe(&mut last).timeout(HOUR).output().await.unwrap_err();
        assert_eq!(error.reason(), Reason::TimedOut);
        assert_eq!(error.to_string(), "`sleep 100 | true` timed out after 30ms");
        assert_eq!(error.output().unwrap().statuses[0].signal(), Some(libc::SIGTERM));
    });
}

#[test]
fn a_setting_on_any_stage_holds_for_the_whole() {
    on_every_backend(async || {
        let (mut echo, mut cat) = (Command::new("echo"), Command::new("cat"));
        echo.arg("whole").capture(Capture::HeadAndTail { head: 1, tail: 2 });
        let mut child = echo.pipe(cat.tee().capture(Capture::NOTHING)).live().unwrap();
        assert_eq!(crate::next_text(&mut child).await, "whole");
        assert_eq!(child.finish().await.unwrap().stdout, b"we\n");
    });
}

#[test]
fn a_drop_kills_and_reaps_every_stage() {
    on_every_path(async || {
        let mut stages = [(); 3].map(|()| Command::shell("echo $$ >&2; exec sleep 100"));
        let mut child = Pipeline::new(&mut stages).live().unwrap();
        let pids =
            [next_pid(&mut child).await, next_pid(&mut child).await, next_pid(&mut child).await];
        drop(child);
        for pid in pids {
            until(|| state(pid).is_none()).await;
        }
    });
}

#[test]
fn the_group_outlives_the_stage_that_leads_it() {
    on_every_path(async || {
        let mut last = Command::shell("cat; sleep 100 & echo $!; wait");
        let mut child = Command::new("true").pipe(&mut last).process_group().live().unwrap();
        let grandchild = next_pid(&mut child).await;
        drop(child);
        until(|| is_dead(grandchild)).await;
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_stage_that_left_the_group_is_still_killed() {
    on_every_backend(async || {
        let mut last = Command::new("setsid");
        last.args(["sh", "-c", "echo $$; exec sleep 100"]);
        let mut child = Command::new("true").pipe(&mut last).process_group().live().unwrap();
        let stage = next_pid(&mut child).await;
        drop(child);
        until(|| state(stage).is_none()).await;
    });
}

#[test]
fn a_stage_that_cannot_start_ends_those_before_it() {
    on_every_path(async || {
        let (reader, writer) = std::io::pipe().unwrap();
        let mut first = Command::new("sleep");
        first.arg("100").stderr(writer);
        let error =
            first.pipe(&mut Command::new("no-such-tool")).timeout(HOUR).spawn().unwrap_err();
        assert_eq!(error.reason(), Reason::ProgramNotFound);
        // The pipe ends only when the first stage is dead.
        assert_eq!(
            futures::io::copy(Async::new(reader).unwrap(), &mut futures::io::sink()).await.unwrap(),
            0
        );
    });
}

#[test]
fn a_stage_can_later_run_alone() {
    on_every_backend(async || {
        let mut stage = Command::shell("echo $$; exec sleep 100");
        let mut inside = Command::new("true").pipe(&mut stage).process_group().live().unwrap();
        assert!(!shares_our_group(next_pid(&mut inside).await));
        assert!(shares_our_group(stage.live().unwrap().id()));
    });
}

#[test]
fn a_pipeline_that_makes_no_sense_is_refused() {
    on_every_backend(async || {
        assert_eq!(Pipeline::new([]).spawn().unwrap_err().kind(), ErrorKind::InvalidInput);
        let mut silenced = Command::new("echo");
        let error = silenced.stdout(Stdio::null()).pipe(&mut Command::new("cat")).spawn();
        assert_eq!(
            error.unwrap_err().to_string(),
            "cannot run `echo`: its stdout is redirected, but the pipeline needs it"
        );
        let mut adopted = std::process::Command::new("echo");
        adopted.stdout(Stdio::null());
        let error = Command::from(adopted).pipe(&mut Command::new("cat")).spawn().unwrap_err();
        assert!(error.to_string().ends_with("but the pipeline needs it"), "{error}");
        let mut stages = [(); 2].map(|()| {
            let mut command = Command::new("true");
            command.as_std_mut().stderr(Stdio::piped());
            command
        });
        let error = Pipeline::new(&mut stages).spawn().unwrap_err();
        assert!(error.to_string().ends_with("which cannot be shared"), "{error}");
    });
}
