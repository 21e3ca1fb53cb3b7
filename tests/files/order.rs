//! Calls on one path take effect in the order they were made.

use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::Command;
use std::time::Duration;

use futures::future::{Either, join_all, maybe_done, select};
use futures::{AsyncWriteExt, FutureExt};
use runtime::fs::{self, File};
use runtime::{EventLoop, spawn, yield_now};
use tempfile::{TempDir, tempdir};

use crate::support::{exceptions, in_own_process, on, on_every_path, pattern, with};

fn named_pipe(folder: &TempDir) -> PathBuf {
    let path = folder.path().join("pipe");
    assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
    path
}

#[test]
fn the_next_use_of_a_path_comes_after_unflushed_writes() {
    on_every_path(async || {
        let (folder, contents) = (tempdir().unwrap(), pattern(2 << 20));
        let path = folder.path().join("data");
        let mut file = File::create(&path).await.unwrap();
        file.write_all(&contents).await.unwrap();
        assert!(fs::read(&path).await.unwrap() == contents);

        file.write_all(&contents).await.unwrap();
        drop(file);
        File::create(&path).await.unwrap().write_all(b"second").await.unwrap();
        assert_eq!(fs::read_to_string(&path).await.unwrap(), "second");

        File::create(&path).await.unwrap().write_all(&contents).await.unwrap();
        fs::write(&path, "third").await.unwrap();
        assert_eq!(fs::read_to_string(&path).await.unwrap(), "third");
    });
}

#[test]
fn a_cancelled_write_comes_before_later_calls() {
    on_every_path(async || {
        let (folder, contents) = (tempdir().unwrap(), pattern(4 << 20));
        let path = folder.path().join("data");
        assert!(fs::write(&path, &contents).now_or_never().is_none());
        assert!(fs::read(&path).await.unwrap() == contents);

        assert!(fs::write(&path, &contents).now_or_never().is_none());
        fs::write(&path, "newer").await.unwrap();
        assert!(fs::read(&path).await.unwrap() == b"newer");
    });
}

#[test]
fn a_cancelled_create_comes_before_later_calls() {
    on_every_path(async || {
        let folder = tempdir().unwrap();
        let path = folder.path().join("data");
        for _ in 0..20 {
            fs::write(&path, "older").await.unwrap();
            drop(File::create(&path).now_or_never());
            assert_eq!(fs::read_to_string(&path).await.unwrap(), "");
        }
    });
}

#[test]
fn of_simultaneous_writes_the_last_wins_whole() {
    on_every_path(async || {
        let folder = tempdir().unwrap();
        let path = folder.path().join("data");
        let writes = (1..=20).rev().map(|n| fs::write(&path, vec![n; usize::from(n) << 14]));
        assert!(join_all(writes).await.iter().all(Result::is_ok));
        assert!(fs::read(&path).await.unwrap() == [1; 1 << 14]);
    });
}

#[test]
fn reads_see_nothing_of_a_later_change() {
    on_every_path(async || {
        let (folder, older) = (tempdir().unwrap(), pattern(1 << 20));
        let path = folder.path().join("data");
        for round in 0..20 {
            fs::write(&path, &older).await.unwrap();
            let reads = join_all((0..4).map(|_| fs::read(&path)));
            let change = async {
                match round % 2 {
                    0 => fs::write(&path, "newer").await,
                    _ => File::create(&path).await.map(drop),
                }
            };
            let (reads, changed) = futures::join!(reads, change);
            changed.unwrap();
            assert!(reads.into_iter().all(|read| read.unwrap() == older));
        }
    });
}

#[test]
fn a_read_that_is_not_polled_holds_up_no_later_call() {
    on_every_path(async || {
        let folder = tempdir().unwrap();
        let path = folder.path().join("data");
        fs::write(&path, "older").await.unwrap();
        let mut read = pin!(maybe_done(fs::read(&path)));
        let _ = read.as_mut().now_or_never();
        fs::write(&path, "newer").await.unwrap();
        read.as_mut().await;
        assert_eq!(read.take_output().unwrap().unwrap(), b"older");
    });
}

#[test]
fn relative_and_absolute_spellings_are_one_path() {
    in_own_process(|| {
        let (folder, contents) = (tempdir().unwrap(), pattern(2 << 20));
        std::env::set_current_dir(&folder).unwrap();
        let absolute = std::env::current_dir().unwrap().join("data");
        on_every_path(async || {
            for spelling in [Path::new("./data"), &absolute] {
                File::create("data").await.unwrap().write_all(&contents).await.unwrap();
                assert!(fs::read(spelling).await.unwrap() == contents);
            }
        });
    });
}

#[test]
fn the_two_ends_of_a_named_pipe_do_not_queue_behind_each_other() {
    on_every_path(async || {
        let folder = tempdir().unwrap();
        let path = named_pipe(&folder);
        let (written, read) = futures::join!(fs::write(&path, "through"), fs::read(&path));
        assert_eq!((written.unwrap(), read.unwrap()), ((), b"through".to_vec()));
        let (read, written) = futures::join!(fs::read(&path), fs::write(&path, "again"));
        assert_eq!((written.unwrap(), read.unwrap()), ((), b"again".to_vec()));
    });
}

#[test]
fn exit_does_not_wait_for_a_cancelled_open_of_a_named_pipe() {
    let folder = tempdir().unwrap();
    let path = named_pipe(&folder);
    with(EventLoop::builder().close_limit(Duration::MAX), |event_loop| {
        assert!(event_loop.block_on(async { File::create(&path).now_or_never() }).is_none());
    });
    // Lets the thread go.
    std::fs::File::options().read(true).write(true).open(path).unwrap();
}

/// Makes a file whose lease stands in for a disk that does not answer. Until the file is closed,
/// `F_RDLCK` holds up whoever opens it to write, and `F_WRLCK` whoever opens it at all.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub fn leased(path: &Path, lease: libc::c_int) -> std::fs::File {
    std::fs::write(path, "kept").unwrap();
    let file = std::fs::File::open(path).unwrap();
    let fd = std::os::fd::AsRawFd::as_raw_fd(&file);
    // SAFETY: both commands take plain integers. With no owner, nobody is sent `SIGIO`.
    unsafe {
        assert_eq!(libc::fcntl(fd, libc::F_SETLEASE, lease), 0);
        assert_eq!(libc::fcntl(fd, libc::F_SETOWN, 0), 0);
    }
    file
}

#[cfg(target_os = "linux")]
#[test]
fn exit_does_not_wait_for_a_cancelled_open_of_a_regular_file() {
    in_own_process(|| {
        let folder = tempdir().unwrap();
        let path = folder.path().join("data");
        let leased = leased(&path, libc::F_RDLCK);
        assert!(runtime::block_on(async { File::create(&path).now_or_never() }).is_none());
        assert_eq!(std::io::read_to_string(leased).unwrap(), "kept");
    });
}

#[test]
fn calls_that_are_stuck_on_pipes_hold_up_no_regular_file() {
    in_own_process(|| {
        let folder = tempdir().unwrap();
        let (pipe, path) = (named_pipe(&folder), folder.path().join("data"));
        on(EventLoop::builder(), async || {
            let (reader, writer) = std::io::pipe().unwrap();
            let mut stalled = Vec::new();
            for _ in 0..70 {
                let mut file = File::from_std(OwnedFd::from(writer.try_clone().unwrap()).into());
                file.write_all(&[0; 1 << 17]).await.unwrap();
                stalled.push(file);
            }
            let opens = spawn(join_all((0..70).map(move |_| File::open(pipe.clone()))));
            yield_now().await;

            fs::write(&path, "meanwhile").await.unwrap();
            assert_eq!(fs::read(&path).await.unwrap(), b"meanwhile");

            let _other_end = File::create(folder.path().join("pipe")).await.unwrap();
            assert!(opens.await.iter().all(Result::is_ok));
            drop(reader);
            for mut file in stalled {
                assert_eq!(file.flush().await.unwrap_err().kind(), ErrorKind::BrokenPipe);
            }
        });
    });
}

#[test]
fn a_cancelled_write_to_a_named_pipe_that_nobody_reads_is_reported_at_exit() {
    let folder = tempdir().unwrap();
    let path = named_pipe(&folder);
    let event_loop = EventLoop::builder().close_limit(Duration::ZERO).build().unwrap();
    let (reports, _reader) = event_loop.block_on(async {
        let mut write = Box::pin(fs::write(&path, pattern(1 << 20)));
        let reader = match select(&mut write, Box::pin(File::open(&path))).await {
            Either::Left(_) => panic!("a pipe took a mebibyte that nobody read"),
            Either::Right((reader, _)) => reader.unwrap(),
        };
        (exceptions(), reader)
    });
    let report = reports.take().concat();
    assert!(report.contains("pipe: not finished within the loop's close limit"), "{report}");
}
