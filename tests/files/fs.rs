//! `fs::read`, `fs::write` and `File`.

use std::fs::OpenOptions;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::fd::OwnedFd;
use std::time::Duration;

use futures::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, FutureExt};
use proptest::collection::vec;
use proptest::prelude::*;
use runtime::fs::{self, File};
use runtime::time::timeout;
use runtime::{EventLoop, ThreadPool, block_on, spawn_blocking};
use tempfile::tempdir;

use crate::support::{exceptions, heap, in_virtual_time, on_every_path, pattern, seeded, until};

fn file_of(descriptor: impl Into<OwnedFd>) -> File {
    File::from_std(descriptor.into().into())
}

/// Waits for the loop to report something, and returns all that it has.
async fn reported(reports: &std::cell::RefCell<Vec<String>>) -> String {
    until(|| !reports.borrow().is_empty()).await;
    reports.take().join("\n")
}

#[test]
fn whole_files_are_written_and_read_back() {
    on_every_path(async || {
        let folder = tempdir().unwrap();
        let path = folder.path().join("data");
        for contents in [pattern(5 << 20), Vec::new(), b"one\r\n\ntwo".to_vec()] {
            fs::write(&path, &contents).await.unwrap();
            assert!(fs::read(&path).await.unwrap() == contents);
        }
        assert_eq!(fs::read_to_string(&path).await.unwrap(), "one\r\n\ntwo");

        let mut text = String::from("zero\n");
        assert_eq!(File::open(&path).await.unwrap().read_to_string(&mut text).await.unwrap(), 9);
        assert_eq!(text, "zero\none\r\n\ntwo");
    });
}

#[test]
fn errors_name_the_path_and_keep_their_kind() {
    on_every_path(async || {
        let folder = tempdir().unwrap();
        let (missing, binary) = (folder.path().join("no/such"), folder.path().join("binary"));
        std::fs::write(&binary, [0xff]).unwrap();
        let mut write_only = File::create(folder.path().join("new")).await.unwrap();
        let cases = [
            (fs::read(&missing).await.unwrap_err(), "read", "no/such"),
            (fs::write(&missing, "").await.unwrap_err(), "write", "no/such"),
            (File::open(&missing).await.unwrap_err(), "open", "no/such"),
            (fs::read_to_string(&binary).await.unwrap_err(), "read", "binary"),
            (write_only.read(&mut [0]).await.unwrap_err(), "read", "new"),
        ];
        for (error, verb, name) in cases {
            let start = format!("cannot {verb} {}: ", folder.path().join(name).display());
            assert!(error.to_string().starts_with(&start), "{error}");
            assert_eq!(error.kind() == ErrorKind::NotFound, name == "no/such");
        }
    });
}

#[test]
fn a_large_file_streams_out_and_back() {
    on_every_path(async || {
        let (folder, contents) = (tempdir().unwrap(), pattern(5 << 20));
        let path = folder.path().join("data");
        let mut file = File::create(&path).await.unwrap();
        for piece in contents.chunks(70_001) {
            file.write_all(piece).await.unwrap();
        }
        assert_eq!(file.metadata().await.unwrap().len(), 5 << 20);
        file.sync_all().await.unwrap();

        let mut read = Vec::new();
        File::open(&path).await.unwrap().read_to_end(&mut read).await.unwrap();
        assert!(read == contents);
    });
}

#[test]
fn accepted_writes_finish_after_the_program_has_returned() {
    let (folder, contents) = (tempdir().unwrap(), pattern(3 << 20));
    let (streamed, whole) = (folder.path().join("streamed"), folder.path().join("whole"));
    let (_release, gate) = std::sync::mpsc::channel::<()>();
    block_on(async {
        ThreadPool::current().set_max_threads(1);
        spawn_blocking(move || gate.recv()).detach();
        // ANCHOR: no_flush
        let mut file = File::create(&streamed).await?;
        file.write_all(&contents).await?;
        // ANCHOR_END: no_flush
        assert!(fs::write(&whole, &contents).now_or_never().is_none());
        io::Result::Ok(())
    })
    .unwrap();
    assert!(std::fs::read(streamed).unwrap() == contents);
    assert!(std::fs::read(whole).unwrap() == contents);
}

#[test]
fn the_close_limit_does_not_cut_a_regular_file_short() {
    let (folder, contents) = (tempdir().unwrap(), pattern(8 << 20));
    let (streamed, whole) = (folder.path().join("streamed"), folder.path().join("whole"));
    let event_loop = EventLoop::builder().close_limit(Duration::ZERO).build().unwrap();
    let reports = event_loop.block_on(async {
        File::create(&streamed).await.unwrap().write_all(&contents).await.unwrap();
        assert!(fs::write(&whole, &contents).now_or_never().is_none());
        exceptions()
    });
    assert_eq!(reports.take(), [""; 0]);
    assert!(std::fs::read(streamed).unwrap() == contents);
    assert!(std::fs::read(whole).unwrap() == contents);
}

#[test]
fn a_flush_covers_what_was_written_since_a_cancelled_one() {
    on_every_path(async || {
        let folder = tempdir().unwrap();
        let path = folder.path().join("data");
        let mut file = File::create(&path).await.unwrap();
        file.write_all(b"one").await.unwrap();
        assert!(file.flush().now_or_never().is_none());
        assert_eq!(fs::read(&path).await.unwrap(), b"one");

        file.write_all(b" two").await.unwrap();
        file.flush().await.unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"one two");
    });
}

#[test]
fn a_failed_write_fails_the_flush_and_every_later_call() {
    on_every_path(async || {
        let mut file = file_of(io::pipe().unwrap().1);
        file.write_all(b"nobody reads this").await.unwrap();
        let error = file.flush().await.unwrap_err();
        assert!(error.to_string().starts_with("cannot write descriptor "), "{error}");
        assert_eq!(error.kind(), ErrorKind::BrokenPipe);
        assert_eq!(file.write(b"more").await.unwrap_err().kind(), ErrorKind::BrokenPipe);
    });
}

#[test]
fn a_failed_write_that_no_caller_sees_is_reported() {
    on_every_path(async || {
        let (reports, folder) = (exceptions(), tempdir().unwrap());
        file_of(io::pipe().unwrap().1).write_all(b"nobody reads this").await.unwrap();
        assert!(reported(&reports).await.contains("Broken pipe"));

        assert!(fs::write(folder.path().join("no/such"), "").now_or_never().is_none());
        assert!(reported(&reports).await.contains("no/such"));
    });
}

#[test]
fn a_stalled_file_bounds_the_buffer_and_its_loss_is_reported_at_exit() {
    let (_reader, writer) = io::pipe().unwrap();
    let event_loop = EventLoop::builder().close_limit(Duration::from_millis(20)).build().unwrap();
    let reports = event_loop.block_on(async {
        let (mut file, mut accepted) = (file_of(writer), 0);
        while let Ok(count) = timeout(Duration::from_millis(50), file.write(&[0; 1 << 16])).await {
            accepted += count.unwrap();
            assert!(accepted < 5 << 20);
        }
        exceptions()
    });
    let reports = reports.take().join("\n");
    assert!(reports.contains("cannot write descriptor") && reports.contains("close limit"));
}

#[test]
fn an_open_file_keeps_no_buffer_once_it_is_at_rest() {
    on_every_path(async || {
        let (mut file, mut bytes) = (file_of(tempfile::tempfile().unwrap()), pattern(1 << 20));
        file.write_all(&bytes).await.unwrap();
        file.seek(SeekFrom::Start(0)).await.unwrap();
        file.read_exact(&mut bytes).await.unwrap();
        let before = heap::bytes_in_use();
        drop(file);
        assert!(before - heap::bytes_in_use() < 4096);
    });
}

#[test]
fn a_virtual_clock_does_not_jump_over_file_work() {
    in_virtual_time(async || {
        let folder = tempdir().unwrap();
        let path = folder.path().join("data");
        let work = async {
            let mut file = File::create(&path).await?;
            file.write_all(b"in time").await?;
            file.sync_all().await?;
            fs::read(&path).await
        };
        assert_eq!(timeout(Duration::from_secs(3600), work).await.unwrap().unwrap(), b"in time");
    });
}

#[test]
fn a_file_opened_to_append_appends() {
    on_every_path(async || {
        let folder = tempdir().unwrap();
        let path = folder.path().join("log");
        for line in ["one\n", "two\n"] {
            let options = OpenOptions::new().append(true).create(true).clone();
            let mut file = File::open_with(&path, &options).await.unwrap();
            file.write_all(line.as_bytes()).await.unwrap();
        }
        assert_eq!(fs::read_to_string(path).await.unwrap(), "one\ntwo\n");
    });
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_file_acts_as_a_cursor_does_wherever_reads_are_cancelled(
        portable: bool,
        steps in vec((0..5u8, 1..300usize), 0..40),
    ) {
        let builder = EventLoop::builder();
        let builder = if portable { builder.portable() } else { builder };
        let mut model = io::Cursor::new(Vec::new());
        let mut file = builder.build().unwrap().block_on(async {
            let mut file = File::from_std(tempfile::tempfile().unwrap());
            for (n, (step, len)) in steps.into_iter().enumerate() {
                let mut bytes = vec![n as u8; len];
                let read = match step {
                    0 => Some(file.read(&mut bytes).await),
                    1 => file.read(&mut bytes).now_or_never(),
                    2 => {
                        let to = [SeekFrom::Start(len as u64), SeekFrom::Current(0)][len % 2];
                        assert_eq!(file.seek(to).await.unwrap(), model.seek(to).unwrap());
                        None
                    }
                    _ => {
                        file.write_all(&bytes).await.unwrap();
                        model.write_all(&bytes).unwrap();
                        None
                    }
                };
                if let Some(count) = read.map(Result::unwrap) {
                    let mut expected = vec![0; count.max(1)];
                    assert_eq!(model.read(&mut expected).unwrap(), count);
                    assert_eq!(bytes[..count], expected[..count]);
                }
            }
            file.into_std().await.unwrap()
        });
        prop_assert_eq!(file.stream_position().unwrap(), model.position());
        let mut contents = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut contents)).unwrap();
        prop_assert_eq!(contents, model.into_inner());
    }
}
