//! A child in a group of its own shares a signal that ends its parent, and no other.

use std::os::unix::process::ExitStatusExt;
use std::process::{self, Stdio};
use std::sync::atomic::Ordering::SeqCst;
use std::{env, thread};

use futures::AsyncReadExt;
use runtime::block_on;
use runtime::process::{Child, Command};
use runtime::signal::{Signal, Signals};

use crate::isolated;
use crate::support::{Watchdog, send_signal};
use crate::sys::{chain, count_calls, handler, ignore, raise, set_default, wait_until_stopped};

/// Runs the calling test again in a new process, where `parent` must die of `signal`. Gives the
/// verdicts that its descendants printed, once the last of them has gone.
fn verdicts_after_death_by(signal: Signal, parent: impl AsyncFnOnce()) -> Vec<String> {
    const DOOMED: &str = "SELIO_TEST_DOOMED";
    let _watchdog = Watchdog::start();
    if env::var_os(DOOMED).is_some() {
        set_default(signal);
        block_on(parent());
        panic!("the parent outlived {signal}");
    }
    let mut again = process::Command::new(env::current_exe().unwrap());
    again.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env(DOOMED, "1");
    let output = again.output().unwrap();
    let printed = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.signal(), Some(signal.as_raw()), "{printed}");
    printed.lines().filter_map(|line| line.strip_prefix("verdict: ")).map(str::to_owned).collect()
}

/// Starts a child in its own group. It reports the first signal that it hears, or else that it was
/// spared, once its input has ended.
async fn witness(stderr: Stdio) -> Child {
    let script = r#"
        for name in INT TERM HUP; do trap "echo verdict: SIG$name >&2; exit" $name; done
        echo; read line; echo verdict: spared >&2"#;
    let mut command = Command::shell(script);
    command.process_group().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr);
    let mut child = command.spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).await.unwrap();
    child
}

async fn assert_spared(mut witness: Child) {
    assert_eq!(witness.communicate(b"").await.unwrap().stderr, b"verdict: spared\n");
}

/// The loop never gets a turn after the signal, so this is the case of a busy loop too.
fn assert_passed_on(signal: Signal) {
    let verdicts = verdicts_after_death_by(signal, async || {
        let _children = (witness(Stdio::inherit()).await, witness(Stdio::inherit()).await);
        raise(signal);
    });
    assert_eq!(verdicts, [signal.to_string(), signal.to_string()]);
}

#[test]
fn sigint_reaches_our_groups_and_still_ends_the_parent() {
    assert_passed_on(Signal::INT);
}

#[test]
fn sigterm_reaches_our_groups_and_still_ends_the_parent() {
    assert_passed_on(Signal::TERM);
}

#[test]
fn sighup_reaches_our_groups_and_still_ends_the_parent() {
    assert_passed_on(Signal::HUP);
}

#[test]
fn a_stopped_group_is_continued_so_that_it_hears_the_signal() {
    let verdicts = verdicts_after_death_by(Signal::TERM, async || {
        let child = witness(Stdio::inherit()).await;
        child.signal(Signal::from_raw(libc::SIGSTOP)).unwrap();
        wait_until_stopped(child.id());
        raise(Signal::TERM);
    });
    assert_eq!(verdicts, ["SIGTERM"]);
}

#[test]
fn no_group_is_missed_among_many_or_while_it_is_being_spawned() {
    let verdicts = verdicts_after_death_by(Signal::TERM, async || {
        let mut command = Command::shell("sleep 20 && echo verdict: missed >&2");
        let mut start = || command.process_group().spawn().unwrap();
        let mut children: Vec<_> = (0..100).map(|_| start()).collect();
        thread::spawn(|| send_signal(process::id(), libc::SIGTERM));
        children.extend((0..100).map(|_| start()));
        std::future::pending().await
    });
    assert_eq!(verdicts, [""; 0]);
}

#[test]
fn a_group_that_was_let_go_is_not_signalled() {
    let verdicts = verdicts_after_death_by(Signal::TERM, async || {
        let _kept = witness(Stdio::inherit()).await;
        let mut detached = witness(Stdio::inherit()).await;
        let _input = detached.stdin.take();
        detached.detach();
        raise(Signal::TERM);
    });
    assert_eq!(verdicts.iter().filter(|verdict| *verdict == "spared").count(), 1);
    assert_eq!(verdicts.iter().filter(|verdict| *verdict == "SIGTERM").count(), 1);
}

#[test]
fn a_second_ctrl_c_ends_the_parent_and_its_groups() {
    let verdicts = verdicts_after_death_by(Signal::INT, async || {
        let interrupted = runtime::signal::ctrl_c();
        let _child = witness(Stdio::inherit()).await;
        raise(Signal::INT);
        interrupted.await.unwrap();
        eprintln!("verdict: the first was handled");
        raise(Signal::INT);
    });
    assert_eq!(verdicts, ["the first was handled", "SIGINT"]);
}

#[test]
fn a_signal_with_a_listener_is_not_passed_on() {
    isolated(async || {
        set_default(Signal::TERM);
        let child = witness(Stdio::piped()).await;
        let mut signals = Signals::new([Signal::TERM]).unwrap();
        raise(Signal::TERM);
        assert_eq!(signals.recv().await, Signal::TERM);
        assert_spared(child).await;
    });
}

#[test]
fn an_ignored_signal_stays_ignored() {
    isolated(async || {
        ignore(Signal::HUP);
        let child = witness(Stdio::piped()).await;
        assert_eq!(handler(Signal::HUP), libc::SIG_IGN);
        raise(Signal::HUP);
        assert_spared(child).await;
    });
}

#[test]
fn the_programs_own_handler_is_left_in_charge() {
    isolated(async || {
        let calls = count_calls(Signal::TERM);
        let child = witness(Stdio::piped()).await;
        raise(Signal::TERM);
        assert_eq!(calls.load(SeqCst), 1);
        assert_spared(child).await;
    });
}

#[test]
fn a_later_handler_that_calls_the_one_before_it_is_left_in_charge() {
    isolated(async || {
        set_default(Signal::TERM);
        let child = witness(Stdio::piped()).await;
        chain(Signal::TERM);
        raise(Signal::TERM);
        assert_spared(child).await;
    });
}

#[test]
fn the_default_action_is_back_once_the_last_group_has_gone() {
    isolated(async || {
        set_default(Signal::TERM);
        let (first, second) = (witness(Stdio::piped()).await, witness(Stdio::piped()).await);
        assert_spared(first).await;
        assert_ne!(handler(Signal::TERM), libc::SIG_DFL);
        assert_spared(second).await;
        assert_eq!(handler(Signal::TERM), libc::SIG_DFL);
    });
}
