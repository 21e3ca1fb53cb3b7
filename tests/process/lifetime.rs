//! Dropping, detaching and reaping, and process groups.

use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;

use futures::io::{AsyncReadExt, Cursor};
use runtime::block_on;
use runtime::io::Async;
use runtime::process::Command;
use runtime::signal::Signal;

use crate::support::{on_every_backend, on_every_path, pattern};
use crate::{Gate, HOUR, is_dead, next_pid, next_text, piped, state, until};

const WITH_GRANDCHILD: &str = "sleep 100 & echo $!; wait";

#[test]
fn a_dropped_child_is_killed_and_reaped() {
    on_every_path(async || {
        let pid = Command::new("sleep").arg("100").spawn().unwrap().id();
        until(|| state(pid).is_none()).await;
    });
}

#[test]
fn block_on_returns_with_its_children_reaped() {
    let pid = block_on(async {
        let mut child = Command::new("sleep").arg("100").spawn().unwrap();
        let pid = child.id();
        runtime::spawn(async move { child.wait().await.map(drop) }).detach();
        runtime::yield_now().await;
        pid
    });
    assert_eq!(state(pid), None);
}

#[test]
fn a_child_dropped_with_no_loop_is_killed_and_reaped() {
    let pid = block_on(async { Command::new("sleep").arg("100").spawn() }).unwrap().id();
    on_every_backend(async || until(|| state(pid).is_none()).await);
}

#[test]
fn a_dropped_child_never_sees_a_clean_end_of_input() {
    on_every_backend(async || {
        let verdict = tempfile::NamedTempFile::new().unwrap();
        let mut command = Command::shell(r#"echo ready; read _; echo complete >"$1""#);
        let mut child = piped(command.arg(verdict.path()));
        next_text(&mut child).await;
        let pid = child.id();
        drop(child);
        until(|| state(pid).is_none()).await;
        assert_eq!(std::fs::read(verdict.path()).unwrap(), b"");
    });
}

#[test]
fn a_taken_pipe_keeps_the_child_alive_until_it_is_dropped() {
    on_every_path(async || {
        let gate = Gate::new();
        let mut command = Command::shell(r#"read _ <"$1"; echo late; exec sleep 100"#);
        let mut child = command.arg(gate.path()).live().unwrap();
        let (pid, mut stdout) = (child.id(), child.stdout.take().unwrap());
        drop(child);
        gate.open();
        let mut word = [0; 5];
        stdout.read_exact(&mut word).await.unwrap();
        assert_eq!(&word, b"late\n");
        drop(stdout);
        until(|| state(pid).is_none()).await;
    });
}

#[test]
fn a_child_kept_alive_by_a_taken_pipe_is_still_fed() {
    let input = pattern(1 << 20);
    on_every_backend(async || {
        let mut child = piped(&mut Command::new("cat"));
        child.feed(Cursor::new(input.clone())).unwrap();
        let mut stdout = child.stdout.take().unwrap();
        drop(child);
        let mut output = Vec::new();
        stdout.read_to_end(&mut output).await.unwrap();
        assert!(output == input, "{} bytes came back", output.len());
    });
}

#[test]
fn a_child_kept_alive_by_a_taken_pipe_can_still_write_to_the_other() {
    on_every_backend(async || {
        let gate = Gate::new();
        let script = r#"read _ <"$1"; head -c 300000 /dev/zero >&2 && echo whole"#;
        let mut stdout = Command::shell(script).arg(gate.path()).live().unwrap().stdout.take();
        gate.open();
        let mut text = String::new();
        stdout.as_mut().unwrap().read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "whole\n");
    });
}

#[test]
fn dropping_a_pipe_while_the_child_is_held_breaks_it() {
    on_every_backend(async || {
        let mut child = Command::new("yes").live().unwrap();
        child.stdout = None;
        assert_eq!(child.wait().await.unwrap().signal(), Some(libc::SIGPIPE));
    });
}

#[test]
fn being_fed_does_not_keep_a_dropped_child_alive() {
    on_every_backend(async || {
        let mut child = piped(Command::new("sleep").arg("100"));
        child.feed(futures::io::repeat(0)).unwrap();
        let pid = child.id();
        drop(child);
        until(|| state(pid).is_none()).await;
    });
}

#[test]
fn a_detached_child_runs_to_its_end_and_is_reaped() {
    on_every_path(async || {
        let result = tempfile::NamedTempFile::new().unwrap();
        let mut command = Command::shell(r#"head -c 200000 /dev/zero && echo done >"$1""#);
        let child = command.arg(result.path()).live().unwrap();
        let pid = child.id();
        child.detach();
        until(|| state(pid).is_none()).await;
        assert_eq!(std::fs::read(result.path()).unwrap(), b"done\n");
    });
}

#[test]
fn a_detached_child_outlives_the_loop_and_is_still_reaped() {
    let gate = Gate::new();
    let pid = block_on(async {
        let child = Command::shell(r#"read _ <"$1""#).arg(gate.path()).spawn().unwrap();
        let pid = child.id();
        child.detach();
        pid
    });
    assert!(!is_dead(pid));
    gate.open();
    on_every_backend(async || until(|| state(pid).is_none()).await);
}

#[test]
fn cancelling_a_command_with_its_own_group_kills_its_descendants() {
    on_every_path(async || {
        let command = || Command::shell(WITH_GRANDCHILD);
        for command in [command().process_group(), command().timeout(HOUR)] {
            let mut child = command.live().unwrap();
            let grandchild = next_pid(&mut child).await;
            drop(child);
            until(|| is_dead(grandchild)).await;
        }
    });
}

#[test]
fn a_whole_group_is_signalled() {
    on_every_path(async || {
        // ANCHOR: group
        let mut child = Command::shell(WITH_GRANDCHILD).process_group().live().unwrap();
        let grandchild = next_pid(&mut child).await;
        child.signal_group(Signal::TERM).unwrap();
        // ANCHOR_END: group
        assert_eq!(child.finish().await.unwrap().status.signal(), Some(libc::SIGTERM));
        until(|| is_dead(grandchild)).await;
    });
}

#[test]
fn a_leader_is_reaped_only_after_its_group_can_get_no_more_signals() {
    on_every_path(async || {
        let mut child = Command::shell(WITH_GRANDCHILD).process_group().live().unwrap();
        let (leader, grandchild) = (child.id(), next_pid(&mut child).await);
        child.signal(Signal::TERM).unwrap();
        child.wait().await.unwrap();
        assert_eq!(state(leader), Some('Z'));
        assert!(!is_dead(grandchild));

        child.kill().unwrap();
        until(|| is_dead(grandchild)).await;
        drop(child);
        assert_eq!(state(leader), None);
    });
}

#[test]
fn a_reaped_child_and_its_group_are_never_signalled() {
    on_every_path(async || {
        let gate = Gate::new();
        let mut command = Command::shell(r#"exec 3<"$1"; (read _ <&3; echo alive) &"#);
        let (reader, writer) = std::io::pipe().unwrap();
        command.arg(gate.path()).stdout(writer).timeout(HOUR);
        let mut child = command.spawn().unwrap();
        child.wait().await.unwrap();
        assert_eq!(state(child.id()), None);

        // The group's number is still in use, so a signal sent to it would show.
        child.kill().unwrap();
        child.signal_group(Signal::KILL).unwrap();
        gate.open();
        let mut text = String::new();
        Async::new(reader).unwrap().read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "alive\n");
    });
}

#[test]
fn our_own_group_is_never_signalled_in_place_of_the_childs() {
    on_every_backend(async || {
        let child = piped(&mut Command::new("cat"));
        let error = child.signal_group(Signal::CONT).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains("`process_group()`"), "{error}");
    });
}
