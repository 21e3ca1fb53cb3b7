//! Starting a command, its streams, and its status.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use futures::io::AsyncWriteExt;
use runtime::process::{Command, Reason, Stdio};
use runtime::signal::Signal;
use runtime::time::timeout;

use crate::support::{in_own_process, in_virtual_time, on_every_backend, on_every_path};
use crate::{Gate, HOUR, next_text, piped};

fn contents(file: &mut File) -> String {
    file.rewind().unwrap();
    std::io::read_to_string(file).unwrap()
}

#[test]
fn output_has_the_status_and_both_streams() {
    on_every_path(async || {
        let output = Command::shell("echo out; echo err >&2; exit 3").output().await.unwrap();
        assert_eq!(output.status.code(), Some(3));
        assert_eq!(output.statuses, [output.status]);
        assert_eq!((&output.stdout[..], &output.stderr[..]), (&b"out\n"[..], &b"err\n"[..]));
    });
}

#[test]
fn statuses_equal_those_of_std() {
    on_every_path(async || {
        for script in ["exit 0", "exit 1", "exit 255", "kill -TERM $$", "kill -KILL $$"] {
            let expected = std::process::Command::new("sh").args(["-c", script]).status().unwrap();
            assert_eq!(Command::shell(script).status().await.unwrap(), expected, "{script}");
        }
    });
}

#[test]
fn arguments_never_pass_through_a_shell() {
    on_every_backend(async || {
        let awkward = ["$HOME", "a b", "*", "'; echo no", "", "\n    stdout: Some(\n        Null,"];
        let expected = awkward.map(|arg| format!("<{arg}>")).concat();
        let mut direct = Command::new("printf");
        direct.arg("<%s>").args(awkward).stdout(Stdio::piped());
        assert_eq!(direct.output().await.unwrap().stdout, expected.as_bytes());
        // ANCHOR: shell
        let output = Command::shell(r#"printf '<%s>' "$@""#).args(awkward).output().await.unwrap();
        // ANCHOR_END: shell
        assert_eq!(output.stdout, expected.as_bytes());
    });
}

#[test]
fn environment_and_directory_reach_the_child() {
    on_every_backend(async || {
        let mut command = Command::shell(r#"echo "$A $B ${C-unset} ${HOME-unset}"; pwd"#);
        command.env_clear().env("A", "1").envs([("B", "2"), ("C", "3")]).env_remove("C");
        let output = command.current_dir("/").output().await.unwrap();
        assert_eq!(output.stdout, b"1 2 unset unset\n/\n");
    });
}

#[test]
fn a_command_runs_again_with_the_same_settings() {
    on_every_backend(async || {
        let mut command = Command::shell("echo out; echo err >&2");
        command.stderr(Stdio::null());
        for _ in 0..2 {
            let output = command.output().await.unwrap();
            assert_eq!((&output.stdout[..], &output.stderr[..]), (&b"out\n"[..], &b""[..]));
        }
        // The pipes that `output` implies do not stick.
        let mut command = Command::new("true");
        command.output().await.unwrap();
        let child = command.spawn().unwrap();
        assert!(child.stdin.is_none() && child.stdout.is_none() && child.stderr.is_none());
    });
}

#[test]
fn a_live_command_keeps_no_copy_of_a_descriptor() {
    on_every_backend(async || {
        let (mut reader, writer) = std::io::pipe().unwrap();
        let mut command = Command::new("echo");
        assert!(command.arg("hi").stdout(Stdio::from(writer)).status().await.unwrap().success());
        let mut text = String::new();
        reader.read_to_string(&mut text).unwrap();
        assert_eq!(text, "hi\n");

        let error = command.status().await.unwrap_err();
        assert!(error.to_string().contains("its stdout was used up"), "{error}");
        assert!(command.stdout(Stdio::null()).status().await.unwrap().success());
    });
}

#[test]
fn one_child_does_not_inherit_the_pipes_of_another() {
    on_every_backend(async || {
        let mut first = piped(&mut Command::new("cat"));
        let _second = piped(&mut Command::new("cat"));
        assert_eq!(first.communicate(b"ends").await.unwrap().stdout, b"ends");
    });
}

#[test]
fn a_std_command_keeps_its_streams() {
    on_every_backend(async || {
        let mut file = tempfile::tempfile().unwrap();
        let mut command = std::process::Command::new("sh");
        command.args(["-c", "cat; echo err >&2"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(file.try_clone().unwrap());
        let mut child = Command::from(command).live().unwrap();
        assert_eq!(child.communicate(b"in").await.unwrap().stdout, b"in");
        assert_eq!(contents(&mut file), "err\n");

        let (reader, writer) = std::io::pipe().unwrap();
        let mut command = std::process::Command::new("echo");
        command.arg("hi").stdout(writer);
        let mut command = Command::from(command);
        assert_eq!(command.output().await.unwrap().stdout, b"");
        // The command lives on, and its copy of the pipe must not hide the end.
        assert_eq!(std::io::read_to_string(reader).unwrap(), "hi\n");

        let mut command = std::process::Command::new("sh");
        command.args(["-c", "echo out; echo err >&2"]).stdout(Stdio::piped());
        let mut child = Command::from(command).merge_stderr().spawn().unwrap();
        assert_eq!(child.finish().await.unwrap().stdout, b"out\nerr\n");
    });
}

#[test]
fn a_std_command_gets_the_defaults_for_streams_that_it_left_unset() {
    on_every_backend(async || {
        let mut command = std::process::Command::new("sh");
        command.args(["-c", "cat; echo out; echo err >&2", "\n    stdout: Some(\n"]);
        let mut command = Command::from(command);
        let output = command.communicate(b"in ").await.unwrap();
        assert_eq!((&output.stdout[..], &output.stderr[..]), (&b"in out\n"[..], &b"err\n"[..]));
        assert_eq!(command.output().await.unwrap().stdout, b"out\n");
    });
}

#[test]
fn pipes_that_std_was_asked_for_directly_reach_the_caller() {
    on_every_backend(async || {
        let mut command = Command::shell("cat; echo err >&2");
        command.as_std_mut().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let output = command.spawn().unwrap().communicate(b"in").await.unwrap();
        assert_eq!((&output.stdout[..], &output.stderr[..]), (&b"in"[..], &b"err\n"[..]));
    });
}

#[test]
fn a_stream_that_holds_no_descriptor_serves_every_run() {
    let (stdout, stderr) = (|| std::io::stdout().into(), || std::io::stderr().into());
    on_every_backend(async || {
        for target in [Stdio::null, Stdio::inherit, Stdio::piped, stdout, stderr] {
            let mut command = Command::new("true");
            command.args(["Null", "MakePipe"]).stdin(target()).stdout(target()).stderr(target());
            for _ in 0..2 {
                assert!(command.status().await.unwrap().success());
            }
        }
    });
}

#[test]
fn input_can_be_a_file() {
    on_every_backend(async || {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(b"from a file").unwrap();
        file.rewind().unwrap();
        assert_eq!(Command::new("cat").stdin(file).output().await.unwrap().stdout, b"from a file");
    });
}

#[test]
#[allow(unsafe_code)]
fn inherited_descriptors_keep_their_flags() {
    in_own_process(|| {
        let (reader, _writer) = std::io::pipe().unwrap();
        // SAFETY: both descriptors are open, and nothing in this process uses its stdin.
        assert_eq!(unsafe { libc::dup2(reader.as_raw_fd(), 0) }, 0);
        // SAFETY: `F_GETFL` takes no argument.
        let flags = || [0, 1, 2].map(|fd| unsafe { libc::fcntl(fd, libc::F_GETFL) });
        let before = flags();
        runtime::block_on(async {
            let mut child = Command::new("cat").stdout(Stdio::piped()).spawn().unwrap();
            assert_eq!(flags(), before);
            child.kill().unwrap();
            child.finish().await.unwrap();
        });
        assert_eq!(flags(), before);
    });
}

#[test]
fn merged_stderr_keeps_the_true_order() {
    on_every_backend(async || {
        let mut command = Command::shell("for i in 1 2 3; do echo o$i; echo e$i >&2; done");
        let expected = "o1\ne1\no2\ne2\no3\ne3\n";
        let output = command.merge_stderr().output().await.unwrap();
        assert_eq!((&output.stdout[..], &output.stderr[..]), (expected.as_bytes(), &b""[..]));

        let mut file = tempfile::tempfile().unwrap();
        command.stdout(file.try_clone().unwrap()).status().await.unwrap();
        assert_eq!(contents(&mut file), expected);
    });
}

#[test]
fn taken_pipes_are_ordinary_streams() {
    on_every_path(async || {
        let mut child = piped(&mut Command::new("cat"));
        let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        stdin.write_all(b"through").await.unwrap();
        stdin.close().await.unwrap();
        let mut text = String::new();
        stdout.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "through");
        assert!(child.wait().await.unwrap().success());
    });
}

#[test]
fn wait_closes_stdin_and_can_be_repeated() {
    on_every_path(async || {
        let mut child = piped(&mut Command::new("cat"));
        assert_eq!(child.try_wait().unwrap(), None);
        let status = child.wait().await.unwrap();
        assert!(status.success());
        assert_eq!(child.wait().await.unwrap(), status);
        assert_eq!(child.try_wait().unwrap(), Some(status));
    });
}

#[test]
fn wait_depends_on_the_exit_alone() {
    on_every_path(async || {
        let gate = Gate::new();
        let mut command = Command::shell(r#"exec 3<"$1"; read _ <&3 & exit 4"#);
        let mut child = command.arg(gate.path()).live().unwrap();
        assert_eq!(child.wait().await.unwrap().code(), Some(4));
    });
}

#[test]
fn status_drains_output_that_was_piped() {
    on_every_backend(async || {
        let mut command = Command::shell("head -c 1000000 /dev/zero");
        assert!(command.stdout(Stdio::piped()).status().await.unwrap().success());
    });
}

#[test]
fn a_child_is_signalled_while_another_task_waits() {
    on_every_path(async || {
        let mut child = Command::shell("echo ready; exec sleep 100").live().unwrap();
        next_text(&mut child).await;
        let signaller = child.signaller();
        let waiter = runtime::spawn(async move { child.wait().await });
        runtime::yield_now().await;
        signaller.signal(Signal::USR1).unwrap();
        assert_eq!(waiter.await.unwrap().signal(), Some(libc::SIGUSR1));
        signaller.kill().unwrap();
    });
}

#[test]
fn an_outstanding_child_holds_the_virtual_clock() {
    in_virtual_time(async || {
        let mut command = Command::shell("sleep 0.05; echo done");
        let output = timeout(HOUR, command.timeout(HOUR).output()).await.unwrap().unwrap();
        assert_eq!(output.stdout, b"done\n");

        // Once it has been waited for, the clock jumps again.
        let mut child = Command::new("true").spawn().unwrap();
        child.wait().await.unwrap();
        runtime::time::sleep(HOUR).await;

        let error = Command::new("sleep").arg("100").timeout(Duration::from_millis(20)).status();
        assert_eq!(error.await.unwrap_err().reason(), Reason::TimedOut);
    });
}

#[test]
#[should_panic(expected = "loop")]
fn spawning_with_no_loop_panics() {
    let _ = Command::new("true").spawn();
}
