//! Errors that name their cause.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use runtime::block_on;
use runtime::process::{Command, Error, Reason};

fn failure(command: &mut Command) -> Error {
    block_on(async { command.output().await?.check() }).unwrap_err()
}

/// A child writes the file. If we did, a child that another test is starting could hold it open for
/// writing just then, and executing it would fail as busy.
fn file(folder: &Path, mode: &str, text: &str) -> PathBuf {
    let path = folder.join("tool");
    let mut write = Command::shell(r#"printf %s "$1" >"$2" && chmod "$3" "$2""#);
    block_on(async { write.arg(text).arg(&path).arg(mode).output().await?.check() }).unwrap();
    path
}

#[test]
fn a_missing_program_is_named() {
    let error = failure(Command::new("no-such-tool").arg("x").current_dir("/"));
    assert_eq!((error.reason(), error.kind()), (Reason::ProgramNotFound, ErrorKind::NotFound));
    assert_eq!(
        error.to_string(),
        r#"cannot run `no-such-tool x`: the program "no-such-tool" was not found on PATH"#
    );
    for path in ["/no/such/tool", "/bin/sh/tool"] {
        let error = failure(&mut Command::new(path));
        assert_eq!((error.reason(), error.kind()), (Reason::ProgramNotFound, ErrorKind::NotFound));
    }
    assert_eq!(failure(&mut Command::new("")).reason(), Reason::ProgramNotFound);
}

#[test]
fn a_program_that_is_lost_with_the_childs_path_is_not_found() {
    let search_path = std::env::var_os("PATH").unwrap();
    let folder = tempfile::tempdir().unwrap();
    file(folder.path(), "755", "#!/bin/sh\n");
    let folders = std::env::split_paths(&search_path).chain([folder.path().to_owned()]);
    let search_path = std::env::join_paths(folders).unwrap();
    crate::support::in_own_process(|| {
        // SAFETY: this test has the process to itself, and no other thread reads the environment.
        #[allow(unsafe_code)]
        unsafe {
            std::env::set_var("PATH", &search_path);
        }
        let mut adopted = std::process::Command::new("tool");
        adopted.env_clear();
        for command in [
            Command::new("tool").env_clear(),
            Command::new("tool").env_remove("PATH"),
            &mut adopted.into(),
        ] {
            let error = failure(command);
            assert_eq!(error.reason(), Reason::ProgramNotFound, "{error}");
            assert!(
                error.to_string().ends_with("the command's environment has no PATH"),
                "{error}"
            );
        }
    });
}

#[test]
fn a_whole_line_given_as_the_program_gets_a_hint() {
    assert!(failure(&mut Command::new("ls -l")).to_string().contains("Command::shell"));
}

#[test]
fn a_bad_working_directory_is_named() {
    let error = failure(Command::new("true").current_dir("/no/such/folder"));
    assert_eq!((error.reason(), error.kind()), (Reason::BadDirectory, ErrorKind::NotFound));
    assert_eq!(
        error.to_string(),
        r#"cannot run `true`: the working directory "/no/such/folder" does not exist"#
    );
    let error = failure(Command::new("true").current_dir("/bin/sh"));
    assert!(error.to_string().ends_with(r#""/bin/sh" is not a directory"#), "{error}");
}

#[test]
fn a_file_that_is_not_executable_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = file(folder.path(), "644", "#!/bin/sh\n");
    for command in [&mut Command::new(&path), Command::new("tool").env("PATH", folder.path())] {
        let error = failure(command);
        assert_eq!(error.reason(), Reason::NotExecutable);
        assert_eq!(error.kind(), ErrorKind::PermissionDenied);
        assert!(error.to_string().contains(&format!("{path:?} is not executable")), "{error}");
    }
    assert!(failure(&mut Command::new(folder.path())).to_string().ends_with("it is a directory"));
}

#[test]
fn a_missing_interpreter_is_not_blamed_on_the_script() {
    let folder = tempfile::tempdir().unwrap();
    let error = failure(&mut Command::new(file(folder.path(), "755", "#!/bin/sh\r\necho hi\r\n")));
    assert_eq!(error.reason(), Reason::InterpreterNotFound);
    assert!(error.to_string().contains(r#"the interpreter "/bin/sh\r" of "#), "{error}");
}

#[test]
fn check_shows_the_command_the_status_and_the_end_of_stderr() {
    let script = "i=0; while [ $i -lt 50 ]; do i=$((i+1)); echo line $i >&2; done; exit 3";
    let error = failure(Command::new("sh").args(["-c", script]));
    let last_lines: String = (41..=50).map(|n| format!("\n    line {n}")).collect();
    assert_eq!(error.reason(), Reason::Failed);
    assert_eq!(
        error.to_string(),
        format!("`sh -c '{script}'` exited with status 3; its stderr ends:{last_lines}")
    );
    assert!(error.output().unwrap().stderr.starts_with(b"line 1\n"));
}

#[test]
fn check_names_the_signal() {
    let error = failure(Command::new("sh").args(["-c", "kill -TERM $$"]));
    assert_eq!(error.to_string(), "`sh -c 'kill -TERM $$'` was killed by SIGTERM");
}

#[test]
fn check_shows_merged_output() {
    let error = failure(Command::shell("echo oops >&2; exit 1").merge_stderr());
    assert!(error.to_string().ends_with("its output ends:\n    oops"), "{error}");
}

#[test]
fn messages_stay_short_and_leave_out_the_environment() {
    let mut command = Command::shell("head -c 1000000 /dev/zero >&2; exit 1");
    let error = failure(command.env("TOKEN", "hunter2").arg("é".repeat(10_000)));
    assert!(format!("{error:?}").len() < 3000);
    assert!(!format!("{error:?}").contains("hunter2"));
}

#[test]
fn an_error_survives_a_trip_through_io_error() {
    let error = io::Error::from(failure(&mut Command::shell("echo kept; exit 1")));
    assert!(error.to_string().contains("exited with status 1"));
    assert_eq!(Error::from(error).output().unwrap().stdout, b"kept\n");
}

#[test]
fn a_command_is_shown_on_one_line_as_it_would_be_typed() {
    let error = failure(Command::new("false").args(["it's", "", "two\nlines", "a=b"]));
    assert_eq!(error.to_string(), r"`false 'it'\''s' '' 'two\nlines' a=b` exited with status 1");
    let error = failure(&mut Command::shell("true && exit 2"));
    assert_eq!(error.to_string(), "`true && exit 2` exited with status 2");
}

#[test]
fn a_script_is_never_taken_for_an_option_of_the_shell() {
    assert_eq!(failure(&mut Command::shell("-e")).output().unwrap().status.code(), Some(127));
}
