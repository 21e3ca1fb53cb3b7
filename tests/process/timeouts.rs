//! Timeouts. A script must be ready before its timeout strikes, however slow the machine. The
//! timeout is a task, so `start_ready` blocks the loop until then.

use std::io::{ErrorKind, Read};
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use futures::io::AsyncWriteExt;
use runtime::process::{Child, Command, Reason, Stdio};
use runtime::time::sleep;

use crate::support::{exceptions, in_own_process, on_every_backend, on_every_path, pattern};
use crate::{Gate, HOUR, is_dead, let_the_terminal_stop, shares_our_group, state, until};

const SHORT: Duration = Duration::from_millis(10);

/// Starts a shell command with a short timeout, and blocks until it writes a process id to the file
/// named by `$READY`.
fn start_ready(command: &mut Command) -> (Child, u32) {
    let ready = Gate::new();
    let child = command.env("READY", ready.path()).timeout(SHORT).live().unwrap();
    let mut line = [0; 32];
    let len = (&ready.open_end).read(&mut line).unwrap();
    (child, str::from_utf8(&line[..len]).unwrap().trim().parse().unwrap())
}

/// Blocks the loop until `pid` is in the state `wanted`.
fn block_until(pid: u32, wanted: char) {
    while state(pid) != Some(wanted) {
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn a_timeout_carries_the_output_so_far() {
    on_every_path(async || {
        let script = "echo out; echo err >&2; echo $$ >$READY; exec sleep 100";
        let (mut child, pid) = start_ready(Command::shell(script).grace(HOUR));
        // ANCHOR: so_far
        let error = child.finish().await.unwrap_err();
        assert_eq!(error.reason(), Reason::TimedOut);
        let output = error.output().unwrap();
        assert_eq!(output.stdout, b"out\n");
        // ANCHOR_END: so_far
        assert_eq!(output.stderr, b"err\n");
        assert_eq!(output.status.signal(), Some(libc::SIGTERM));
        assert_eq!(error.kind(), ErrorKind::TimedOut);
        assert_eq!(state(pid), None);
    });
}

#[test]
fn a_child_that_traps_term_cannot_pass_for_a_success() {
    on_every_path(async || {
        let script = "trap 'echo bye; exit 0' TERM; echo $$ >$READY; read _";
        let (mut child, _) = start_ready(Command::shell(script).stdin(Stdio::piped()).grace(HOUR));
        let _open_input = child.stdin.take();
        let error = child.finish().await.unwrap_err();
        assert_eq!(error.reason(), Reason::TimedOut);
        let output = error.into_output().unwrap();
        assert!(output.status.success());
        assert_eq!(output.stdout, b"bye\n");
    });
}

#[test]
fn what_ignores_term_is_killed_after_the_grace() {
    on_every_path(async || {
        let grace = Duration::from_millis(50);
        let script = "trap '' TERM; sleep 100 & echo $! >$READY; wait";
        let (mut child, grandchild) = start_ready(Command::shell(script).grace(grace));
        let start = std::time::Instant::now();
        let error = child.finish().await.unwrap_err();
        assert!(start.elapsed() >= grace);
        assert_eq!(error.output().unwrap().status.signal(), Some(libc::SIGKILL));
        until(|| is_dead(grandchild)).await;
    });
}

#[test]
#[cfg(target_os = "linux")]
fn descendants_get_their_grace_after_the_shell_has_died() {
    on_every_backend(async || {
        let script = "exec 3<&0
            (trap 'sleep 0.2; echo cleaned up; exit' TERM; echo $$ >$READY; read _ <&3) & wait";
        let (mut child, _) = start_ready(Command::shell(script).stdin(Stdio::piped()).grace(HOUR));
        let _open_input = child.stdin.take();
        let error = child.finish().await.unwrap_err();
        assert_eq!(error.output().unwrap().stdout, b"cleaned up\n");
    });
}

#[test]
fn the_timeout_covers_a_grandchild_that_holds_the_pipes() {
    on_every_path(async || {
        let (mut child, grandchild) =
            start_ready(&mut Command::shell("sleep 100 & echo $! >$READY"));
        block_until(child.id(), 'Z');
        let error = child.finish().await.unwrap_err();
        assert!(error.to_string().ends_with("a descendant was holding its output open"), "{error}");
        until(|| is_dead(grandchild)).await;
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_descendant_that_left_the_group_cannot_delay_the_timeout() {
    on_every_path(async || {
        // One holds all three pipes in silence, and one floods them.
        for activity in ["read _ <&4", "exec yes"] {
            let gate = Gate::new();
            let script = r#"exec 3<&0 4<"$1"; setsid sh -c "echo 0 >$READY; $2" & wait"#;
            let mut command = Command::shell(script);
            command.arg(gate.path()).arg(activity).stdin(Stdio::piped()).grace(HOUR);
            command.capture(runtime::process::Capture::NOTHING);
            let (mut child, _) = start_ready(&mut command);
            let error = child.communicate(&pattern(1 << 20)).await.unwrap_err();
            assert_eq!(error.reason(), Reason::TimedOut);
        }
    });
}

#[test]
fn a_command_that_finishes_in_time_leaves_its_descendants_alone() {
    // A child that another test is starting would hold a copy of the pipes until it executes.
    in_own_process(|| {
        on_every_path(async || {
            let gate = Gate::new();
            let answer = tempfile::NamedTempFile::new().unwrap();
            let script = r#"exec 3<"$1" >"$2" 2>&1; (read _ <&3; echo alive) & echo $$ >$READY"#;
            let (mut child, pid) =
                start_ready(Command::shell(script).arg(gate.path()).arg(answer.path()));
            block_until(pid, 'Z');
            // Nor does it matter that nobody asks until the limit has passed.
            sleep(SHORT * 2).await;
            assert!(child.finish().await.unwrap().status.success());
            assert_eq!(state(pid), None);
            drop(child);
            gate.open();
            until(|| std::fs::read(answer.path()).unwrap() == b"alive\n").await;
        })
    });
}

#[test]
fn a_drop_during_the_grace_kills_even_after_a_wait() {
    on_every_backend(async || {
        let script = "trap '' TERM; sleep 100 & echo $! >$READY";
        let (mut child, grandchild) = start_ready(Command::shell(script).grace(HOUR));
        block_until(child.id(), 'Z');
        assert!(child.try_wait().unwrap().is_some());
        // There is no status while the grace runs.
        until(|| !matches!(child.try_wait(), Ok(Some(_)))).await;
        drop(child);
        until(|| is_dead(grandchild)).await;
    });
}

#[test]
fn the_timeout_strikes_while_nobody_waits() {
    on_every_path(async || {
        let mut child = Command::new("sleep").arg("100").timeout(SHORT).spawn().unwrap();
        until(|| is_dead(child.id())).await;
        assert_eq!(child.wait().await.unwrap_err().reason(), Reason::TimedOut);
    });
}

#[test]
fn live_lines_and_taken_pipes_end_in_the_timeout() {
    on_every_path(async || {
        let script = "echo part; echo line >&2; echo $$ >$READY; exec sleep 100";
        let (mut child, _) = start_ready(Command::shell(script).stdin(Stdio::piped()));
        let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let error = stdin.write_all(&pattern(2 << 20)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TimedOut);

        let mut bytes = Vec::new();
        assert_eq!(stdout.read_to_end(&mut bytes).await.unwrap_err().kind(), ErrorKind::TimedOut);
        assert_eq!(bytes, b"part\n");

        assert_eq!(child.next_line().await.unwrap().unwrap().bytes, b"line");
        assert_eq!(child.next_line().await.unwrap_err().reason(), Reason::TimedOut);
    });
}

#[test]
fn a_stopped_child_is_continued_so_that_it_hears_term() {
    on_every_path(async || {
        let script = "trap 'exit 9' TERM; echo $$ >$READY; kill -STOP $$; while :; do :; done";
        let (mut child, pid) = start_ready(Command::shell(script).grace(HOUR));
        block_until(pid, 'T');
        let error = child.finish().await.unwrap_err();
        assert_eq!(error.output().unwrap().status.code(), Some(9));
        assert!(!error.to_string().contains("foreground"), "{error}");
    });
}

#[test]
fn a_child_stopped_for_using_the_terminal_gets_a_hint() {
    on_every_path(async || {
        let mut command = Command::shell("echo $$ >$READY; kill -TTIN $$");
        let_the_terminal_stop(command.as_std_mut());
        let (mut child, pid) = start_ready(&mut command);
        block_until(pid, 'T');
        let error = child.wait().await.unwrap_err();
        assert!(error.to_string().contains("`foreground()`"), "{error}");
    });
}

#[test]
#[allow(unsafe_code)]
fn with_no_terminal_a_stopped_child_is_left_to_whoever_stopped_it() {
    in_own_process(|| {
        // SAFETY: the call takes no arguments.
        assert!(unsafe { libc::setsid() } > 0);
        runtime::block_on(async {
            let mut command = Command::shell("kill -TTIN $$");
            let_the_terminal_stop(command.process_group().as_std_mut());
            let mut child = command.spawn().unwrap();
            block_until(child.id(), 'T');
            // Timers fire in order, so the child has been looked at by the end of this.
            sleep(Duration::from_millis(1200)).await;
            child.signal(runtime::signal::Signal::CONT).unwrap();
            assert!(child.wait().await.unwrap().success());
        });
    });
}

#[test]
fn a_timeout_makes_a_group_unless_in_the_foreground() {
    on_every_backend(async || {
        let mut command = Command::new("sleep");
        assert!(shares_our_group(command.arg("100").spawn().unwrap().id()));
        assert!(!shares_our_group(command.timeout(Duration::MAX).spawn().unwrap().id()));
        assert!(shares_our_group(command.foreground().spawn().unwrap().id()));

        let status = Command::new("sleep").arg("100").foreground().timeout(SHORT).status();
        assert_eq!(status.await.unwrap_err().reason(), Reason::TimedOut);
    });
}

#[test]
fn a_detached_child_still_times_out_and_is_reported() {
    on_every_backend(async || {
        let reports = exceptions();
        Command::new("sleep").arg("100").timeout(SHORT).spawn().unwrap().detach();
        until(|| !reports.borrow().is_empty()).await;
        assert!(reports.borrow()[0].contains("`sleep 100` timed out"), "{reports:?}");
    });
}

#[test]
fn a_timed_child_does_not_outlive_the_loop_that_enforces_its_timeout() {
    let child = runtime::block_on(async { Command::new("sleep").arg("100").timeout(HOUR).spawn() });
    let status = runtime::block_on(child.unwrap().wait()).unwrap();
    assert_eq!(status.signal(), Some(libc::SIGKILL));
}
