//! The examples, driven as a script would drive them.

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};

use runtime::block_on;
use runtime::process::{Command, Output};
use runtime::signal::Signal;

use crate::support::{example, on_every_backend, pattern};
use crate::{Gate, is_dead, let_the_terminal_stop, piped, until};

fn run(name: &str, args: &[&str], input: impl AsRef<[u8]>) -> Output {
    let mut command = Command::from(example(name));
    block_on(async { command.args(args).communicate(input.as_ref()).await }).unwrap()
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

/// Asserts the status, and that stderr is one line that holds `word`.
#[track_caller]
fn assert_complains(output: &Output, code: i32, word: &str) {
    assert_eq!(output.status.code(), Some(code), "{output:?}");
    assert_eq!(text(&output.stderr).lines().count(), 1, "{output:?}");
    assert!(text(&output.stderr).contains(word), "{output:?}");
}

/// Runs `command` in a session of its own, with a new terminal as its stderr, and gives all that
/// appears there.
#[allow(unsafe_code)]
fn on_a_terminal(mut command: std::process::Command, input: &[u8]) -> String {
    let open = |path: &str| {
        use std::os::unix::fs::OpenOptionsExt;
        File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path).unwrap()
    };
    // SAFETY: the descriptor is new and ours, only one test at a time calls `ptsname`, and the hook
    // makes only async-signal-safe calls.
    let (mut screen, terminal) = unsafe {
        static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock().unwrap();
        let fd = libc::posix_openpt(libc::O_RDWR | libc::O_NOCTTY);
        assert!(fd >= 0 && libc::grantpt(fd) == 0 && libc::unlockpt(fd) == 0);
        command.pre_exec(|| {
            match libc::setsid() < 0 || libc::ioctl(2, libc::TIOCSCTTY as _, 0) < 0 {
                true => Err(std::io::Error::last_os_error()),
                false => Ok(()),
            }
        });
        (File::from_raw_fd(fd), open(std::ffi::CStr::from_ptr(libc::ptsname(fd)).to_str().unwrap()))
    };
    block_on(async { Command::from(command).stderr(terminal).communicate(input).await }).unwrap();
    let mut shown = Vec::new();
    // Linux ends a terminal's output with an error.
    let _ = screen.read_to_end(&mut shown);
    String::from_utf8(shown).unwrap()
}

#[test]
fn communicate_returns_100_mib_byte_for_byte() {
    let input = pattern(1 << 20).repeat(100);
    let output = run("communicate", &["--", "cat"], &input).check().unwrap();
    assert!(output.stdout == input);
}

#[test]
fn communicate_exits_as_the_child_did() {
    let output = run("communicate", &["--", "sh", "-c", "echo out; echo err >&2; exit 5"], "");
    assert_eq!((text(&output.stdout), text(&output.stderr)), ("out\n", "err\n"));
    assert_eq!(output.status.code(), Some(5));
    assert_eq!(run("communicate", &["sh", "-c", "kill -TERM $$"], "").status.code(), Some(143));
}

#[test]
fn communicate_names_what_went_wrong_in_one_line() {
    assert_complains(&run("communicate", &["--", "no-such-tool"], ""), 127, "no-such-tool");
    assert_complains(&run("communicate", &["--", "/"], ""), 126, "not executable");
    assert_complains(&run("communicate", &["--timeout", "-1", "true"], ""), 125, "--timeout takes");
    assert_complains(&run("communicate", &[], ""), 125, "usage");
}

#[test]
fn communicate_times_out_even_if_its_input_never_ends() {
    let mut command = Command::from(example("communicate"));
    let output = block_on(async {
        let mut child = piped(command.args(["--timeout", "0.05", "--", "cat"]));
        let _open_input = child.stdin.take();
        child.finish().await
    });
    assert_complains(&output.unwrap(), 124, "`cat` timed out after 50ms");
}

#[test]
fn communicate_explains_a_child_that_wanted_the_terminal() {
    // The child must reach its read before the timeout, so a slow machine gets longer ones.
    let explained = ["0.1", "1", "10"].into_iter().any(|limit| {
        let mut command = example("communicate");
        let_the_terminal_stop(command.args(["--timeout", limit, "--", "cat", "/dev/tty"]));
        on_a_terminal(command, b"").contains("`foreground()`")
    });
    assert!(explained);
}

#[test]
fn jobs_reads_untidy_input_like_clean_input() {
    for input in [
        "echo a\necho b\n",
        "echo a\r\necho b\r\n",
        "echo a\necho b",
        "\n\necho a\n \t\r\n\r\necho b\n\n",
        "\u{feff}echo a\necho b\n",
    ] {
        let output = run("jobs", &["-j", "1"], input).check().unwrap();
        assert_eq!((text(&output.stdout), text(&output.stderr)), ("a\nb\n", ""), "{input:?}");
    }
    assert_eq!(run("jobs", &[], b"echo caf\xe9").stdout, b"caf\xe9\n");
    assert!(run("jobs", &[], "").status.success());
}

#[test]
fn jobs_refuses_what_it_would_misread() {
    let output = run("jobs", &[], "echo a\ne\0c\0h\0o\0\necho never\n");
    assert_complains(&output, 2, "line 2: it holds a NUL byte");
    assert_eq!(output.stdout, b"a\n");
    assert_complains(&run("jobs", &[], "echo a\recho b\r"), 2, "not in CR");
    assert_complains(&run("jobs", &["-j", "0"], ""), 2, "-j takes");
}

#[test]
fn jobs_run_in_parallel_and_each_ones_output_stays_together() {
    let (there, back) = (Gate::new(), Gate::new());
    let (there, back) = (there.path(), back.path());
    // Each prints while the other is half-way through.
    let input = format!(
        "echo a1; echo >{there:?}; read _ <{back:?}; echo a2
         read _ <{there:?}; echo b1; echo >{back:?}; echo b2"
    );
    let output = run("jobs", &["-j2"], input).check().unwrap();
    assert!(["a1\na2\nb1\nb2\n", "b1\nb2\na1\na2\n"].contains(&text(&output.stdout)), "{output:?}");
}

#[test]
fn jobs_goes_on_after_a_failure_and_exits_with_1() {
    let output = run("jobs", &["-j", "1"], "exit 3\ncat\necho after\n");
    assert_complains(&output, 1, "`exit 3` exited with status 3");
    assert_eq!(output.stdout, b"after\n");
    assert_complains(&run("jobs", &["--timeout", "0.05"], "sleep 100"), 1, "timed out");
}

#[test]
fn jobs_fails_a_command_that_wanted_the_terminal_and_goes_on() {
    let mut command = example("jobs");
    let_the_terminal_stop(command.arg("-j1"));
    // The first reads only after it has been looked at once.
    let shown = on_a_terminal(command, b"sleep 1.2; cat /dev/tty\necho after >&2\n");
    assert!(shown.contains("cat /dev/tty` was stopped for using the terminal"), "{shown:?}");
    assert!(shown.contains("after"), "{shown:?}");
}

#[test]
fn jobs_leaves_alone_a_command_that_was_stopped_on_purpose() {
    let mut command = example("jobs");
    command.arg("-j2");
    let line = |stop| {
        let waker = "while sleep 1.5; do kill -CONT $$; done >/dev/null 2>&1 &";
        format!("{waker} kill -{stop} $$; kill $!; echo went on after {stop} >&2\n")
    };
    let shown = on_a_terminal(command, (line("STOP") + &line("TSTP")).as_bytes());
    assert!(shown.contains("after STOP") && shown.contains("after TSTP"), "{shown:?}");
    assert!(!shown.contains("jobs: "), "{shown:?}");
}

#[test]
fn a_complaint_starts_on_a_line_of_its_own() {
    let output = run("jobs", &[], "printf oops >&2; exit 1");
    assert!(text(&output.stderr).starts_with("oops\njobs: "), "{output:?}");
    // The child must print before the timeout, so a slow machine gets longer ones.
    let script = "printf oops >&2; exec sleep 100";
    let output = ["0.1", "1", "10"]
        .into_iter()
        .map(|limit| run("communicate", &["--timeout", limit, "sh", "-c", script], ""))
        .find(|output| output.stderr.starts_with(b"oops"));
    assert!(text(&output.unwrap().stderr).starts_with("oops\ncommunicate: "));
}

#[test]
fn jobs_leaves_no_blank_line_on_a_terminal_for_output_that_went_elsewhere() {
    let shown = on_a_terminal(example("jobs"), b"printf unended\n");
    assert!(!shown.contains('\n'), "{shown:?}");
}

#[test]
fn jobs_shows_progress_on_a_terminal() {
    let mut command = example("jobs");
    command.arg("-j1");
    let shown = on_a_terminal(command, b"false\ntrue\n");
    assert!(shown.contains("1 done, 1 running, 1 failed"), "{shown:?}");
    assert!(shown.ends_with("\r\x1b[K"), "{shown:?}");
}

#[test]
fn a_signal_that_ends_jobs_ends_what_its_jobs_started() {
    example("jobs");
    on_every_backend(async || {
        let pid_file = tempfile::NamedTempFile::new().unwrap();
        let mut jobs = piped(&mut Command::from(example("jobs")));
        let script = format!("sleep 100 & echo $! >{:?}; wait", pid_file.path());
        jobs.send_line(script).await.unwrap();
        let pid = || std::fs::read_to_string(pid_file.path()).unwrap().trim().parse().ok();
        until(|| pid().is_some()).await;
        jobs.signal(Signal::TERM).unwrap();
        assert_eq!(jobs.wait().await.unwrap().signal(), Some(libc::SIGTERM));
        until(|| is_dead(pid().unwrap())).await;
    });
}

#[test]
fn deadlock_shows_the_fault_and_the_cure() {
    let output = run("deadlock", &[], "").check().unwrap();
    let lines: Vec<&str> = text(&output.stdout).lines().collect();
    assert!(lines[0].starts_with("std: stuck after "), "{output:?}");
    assert_eq!(lines[1], "communicate: all 8388608 bytes came back");
}
