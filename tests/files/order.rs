//! Calls on one path take effect in the order they were made.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use futures::future::join_all;
use futures::{AsyncWriteExt, FutureExt};
use runtime::fs::{self, File};
use runtime::time::sleep;
use runtime::{EventLoop, spawn};
use tempfile::{TempDir, tempdir};

use crate::support::{in_own_process, on, on_every_path, pattern, until, with};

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

#[test]
fn exit_finishes_a_write_although_every_thread_is_stuck_on_a_named_pipe() {
    in_own_process(|| {
        let folder = tempdir().unwrap();
        let (pipe, path) = (named_pipe(&folder), folder.path().join("data"));
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        on(EventLoop::builder().close_limit(Duration::from_millis(10)), async || {
            let before = threads();
            let _opens = spawn(join_all((0..100).map(move |_| File::open(pipe.clone()))));
            until(|| threads() >= before + 64).await;
            // The test holds either way; the pause makes it likely that the last thread is stuck too.
            sleep(Duration::from_millis(20)).await;
            assert!(fs::write(&path, "accepted").now_or_never().is_none());
        });
        assert_eq!(std::fs::read(&path).unwrap(), b"accepted");
    });
}
