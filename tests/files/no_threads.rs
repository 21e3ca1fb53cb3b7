//! What happens when the system refuses to start a thread.
#![allow(unsafe_code)]

use std::panic::{self, AssertUnwindSafe};

use futures::{AsyncReadExt, AsyncWriteExt};
use runtime::fs::{self, File};
use runtime::sync::thread_channel;
use runtime::{EventLoop, ThreadPool, net};

use crate::support::{in_own_process, on};

/// While it lives, there is no address space for another stack. That holds for root too.
struct Refusal(libc::rlimit);

impl Refusal {
    fn begin() -> Self {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `limit` may be written.
        assert_eq!(unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) }, 0);
        set_limit(libc::rlimit { rlim_cur: 0, ..limit });
        Self(limit)
    }
}

impl Drop for Refusal {
    fn drop(&mut self) {
        set_limit(self.0);
    }
}

fn set_limit(limit: libc::rlimit) {
    // SAFETY: the call only reads `limit`.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
}

/// One loop only: a thread that has ended leaves its stack for the next.
fn alone(test: impl AsyncFnOnce()) {
    in_own_process(|| on(EventLoop::builder().portable(), test));
}

#[test]
fn files_and_names_fail_with_the_cause_and_work_again_later() {
    alone(async || {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("data");
        let mut file = File::from_std(tempfile::tempfile().unwrap());
        let refusal = Refusal::begin();
        let results = [
            fs::write(&path, "").await,
            fs::read(&path).await.map(drop),
            File::open(&path).await.map(drop),
            File::create(&path).await.map(drop),
            file.read(&mut [0]).await.map(drop),
            async { file.write_all(b"x").await.and(file.flush().await) }.await,
            net::resolve("localhost:80").await.map(drop),
        ];
        drop(refusal);
        for error in results.map(Result::unwrap_err) {
            assert!(error.to_string().contains(": cannot start a thread: "), "{error}");
            assert_eq!(error.kind(), std::io::ErrorKind::Other);
        }
        fs::write(&path, "later").await.unwrap();
        assert_eq!(fs::read(&path).await.unwrap(), b"later");
    });
}

#[test]
fn a_pool_with_no_thread_panics_and_one_with_a_thread_makes_do() {
    alone(async || {
        let (empty, pool) = (ThreadPool::new(4), ThreadPool::new(4));
        let ((begin, mut began), (release, gate)) = (thread_channel(1), std::sync::mpsc::channel());
        let first = pool.run(move || begin.send(()).map(|()| gate.recv()).is_ok());
        began.recv().await;

        // Printing a backtrace would need memory.
        panic::set_hook(Box::new(|_| ()));
        let refusal = Refusal::begin();
        let panicked = panic::catch_unwind(AssertUnwindSafe(|| drop(empty.run(|| ()))));
        let second = pool.try_run(|| 7);
        drop((refusal, panic::take_hook()));

        let message = panicked.unwrap_err().downcast::<String>().unwrap();
        assert!(message.starts_with("cannot start a thread: "), "{message}");
        assert_eq!((empty.threads(), pool.threads()), (0, 1));
        release.send(()).unwrap();
        assert_eq!((first.await, second.unwrap().await, empty.run(|| 8).await), (true, 7, 8));
    });
}
