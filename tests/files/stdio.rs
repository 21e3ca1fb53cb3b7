//! `pipe`, `stdin`, `stdout` and `stderr`. Tests that redirect a standard descriptor run in a
//! process of their own.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::ptr::null_mut;
use std::thread;
use std::time::Duration;

use futures::future::join_all;
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};
use runtime::io::{Async, pipe, stderr, stdin, stdout};
use runtime::time::timeout;
use runtime::{EventLoop, spawn, spawn_blocking, yield_now};

use crate::support::{
    exceptions, exceptions_of, in_own_process, on_every_backend, on_every_path, pattern,
};

/// Points a standard descriptor somewhere else until it is dropped.
struct Redirect(RawFd, OwnedFd);

impl Redirect {
    fn new(standard: RawFd, to: impl AsFd) -> Self {
        // SAFETY: the standard descriptors are always open.
        let saved = unsafe { BorrowedFd::borrow_raw(standard) }.try_clone_to_owned().unwrap();
        point(standard, to);
        Self(standard, saved)
    }
}

impl Drop for Redirect {
    fn drop(&mut self) {
        point(self.0, &self.1);
    }
}

fn point(standard: RawFd, to: impl AsFd) {
    // SAFETY: both descriptors are open, and nothing owns the standard one.
    assert_eq!(unsafe { libc::dup2(to.as_fd().as_raw_fd(), standard) }, standard);
}

fn flags(fd: RawFd) -> i32 {
    // SAFETY: F_GETFL takes no argument and changes nothing.
    unsafe { libc::fcntl(fd, libc::F_GETFL) }
}

fn has_input(fd: RawFd) -> bool {
    let mut entry = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    // SAFETY: `entry` is one pollfd that may be written.
    unsafe { libc::poll(&mut entry, 1, 0) != 0 }
}

/// A terminal: the user's end, then the program's.
fn terminal() -> (File, File) {
    let (mut user, mut program) = (-1, -1);
    // SAFETY: the two descriptors are written to live integers, and are new, so we own them.
    unsafe {
        assert_eq!(libc::openpty(&mut user, &mut program, null_mut(), null_mut(), null_mut()), 0);
        (File::from_raw_fd(user), File::from_raw_fd(program))
    }
}

/// Pairs of a reading and a writing end: a pipe, a pipe that is non-blocking, and a socket.
fn conduits() -> [(File, File); 3] {
    fn files(ends: (impl Into<OwnedFd>, impl Into<OwnedFd>)) -> (File, File) {
        (ends.0.into().into(), ends.1.into().into())
    }
    let (reader, writer) = pipe().unwrap();
    let nonblocking = files((reader.into_inner(), writer.into_inner()));
    [files(io::pipe().unwrap()), nonblocking, files(UnixStream::pair().unwrap())]
}

async fn read_some(len: usize) -> String {
    let mut bytes = vec![0; len];
    let count = stdin().read(&mut bytes).await.unwrap();
    String::from_utf8_lossy(&bytes[..count]).into_owned()
}

/// Runs `test` alone in a process, on every back end, with and without the fast paths.
fn alone(test: impl AsyncFn()) {
    in_own_process(|| on_every_path(&test));
}

#[test]
fn a_pipe_carries_more_than_it_holds_and_ends_with_its_writer() {
    on_every_backend(async || {
        let ((mut reader, mut writer), sent) = (pipe().unwrap(), pattern(1 << 20));
        let mut received = Vec::new();
        let write = async {
            writer.write_all(&sent).await.unwrap();
            drop(writer);
        };
        futures::join!(write, reader.read_to_end(&mut received)).1.unwrap();
        assert!(received == sent);
    });
}

#[test]
fn stdin_reads_a_pipe_or_a_socket_and_leaves_its_flags_alone() {
    // A loop for each, because a loop goes on watching what descriptor 0 first was.
    let read = async |kind| {
        let (reader, writer) = conduits().into_iter().nth(kind).unwrap();
        let _input = Redirect::new(0, reader);
        let (before, sent) = (flags(0), pattern(300_000));
        let (mut input, mut received) = (stdin(), Vec::new());
        let write = async {
            Async::new(writer).unwrap().write_all(&sent).await.unwrap();
            assert_eq!(flags(0), before);
        };
        futures::join!(input.read_to_end(&mut received), write).0.unwrap();
        assert!(received == sent);
        assert_eq!(flags(0), before);
    };
    in_own_process(|| (0..3).for_each(|kind| on_every_path(async || read(kind).await)));
}

#[test]
fn stdin_reads_a_regular_file_no_further_than_asked_and_the_null_device() {
    alone(async || {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(b"one\r\ntwo").and_then(|()| file.rewind()).unwrap();
        let _input = Redirect::new(0, &file);
        assert_eq!(read_some(5).await, "one\r\n");
        assert_eq!(file.stream_position().unwrap(), 5);
        assert_eq!([read_some(9).await, read_some(9).await], ["two", ""]);

        let _input = Redirect::new(0, File::open("/dev/null").unwrap());
        assert_eq!(stdin().read_to_string(&mut String::new()).await.unwrap(), 0);
    });
}

#[test]
fn stdin_reads_a_terminal_and_goes_on_after_ctrl_d() {
    alone(async || {
        let (mut user, program) = terminal();
        let _input = Redirect::new(0, program);
        let before = flags(0);
        for (typed, read) in [("one\n", "one\n"), ("\x04", ""), ("two\n", "two\n")] {
            let typing = yield_now().map(|()| user.write_all(typed.as_bytes()).unwrap());
            assert_eq!(futures::join!(read_some(99), typing).0, read);
        }
        assert_eq!(flags(0), before);
    });
}

#[test]
fn a_read_of_stdin_neither_delays_exit_nor_takes_later_input() {
    in_own_process(|| {
        let (mut user, mut program) = terminal();
        let _input = Redirect::new(0, &program);
        let event_loop = EventLoop::builder().close_limit(Duration::MAX).build().unwrap();
        event_loop.block_on(async {
            spawn(read_some(99).map(drop)).detach();
            assert!(timeout(Duration::from_millis(20), read_some(99)).await.is_err());
        });
        user.write_all(b"for the shell\n\x04").unwrap();
        assert_eq!(io::read_to_string(&mut program).unwrap(), "for the shell\n");
    });
}

#[test]
fn a_cancelled_read_of_stdin_loses_nothing_even_with_its_handle() {
    alone(async || {
        let (reader, mut writer) = io::pipe().unwrap();
        let _input = Redirect::new(0, reader);
        let mut waiting = Box::pin(read_some(2));
        assert!(futures::poll!(&mut waiting).is_pending());
        writer.write_all(b"hello").unwrap();
        match read_some(3).now_or_never() {
            Some(read) => assert_eq!([read, waiting.await], ["hel", "lo"]),
            None => {
                let read = [waiting.await, read_some(9).await, read_some(9).await];
                assert_eq!(read, ["he", "l", "lo"]);
            }
        }
    });
}

#[test]
fn a_waiting_read_gets_the_input_that_a_cancelled_one_took() {
    alone(async || {
        let (reader, mut writer) = io::pipe().unwrap();
        let _input = Redirect::new(0, reader);
        let mut waiting = Box::pin(read_some(9));
        assert!(futures::poll!(&mut waiting).is_pending());
        writer.write_all(b"hello").unwrap();
        if read_some(9).now_or_never().is_none() {
            // The loop must not turn until the thread has emptied the pipe.
            while has_input(0) {
                thread::sleep(Duration::from_millis(1));
            }
            assert_eq!(waiting.await, "hello");
        }
    });
}

#[test]
fn two_tasks_can_wait_on_stdin() {
    alone(async || {
        let (reader, mut writer) = io::pipe().unwrap();
        let _input = Redirect::new(0, reader);
        let readers = [spawn(read_some(1)), spawn(read_some(1))];
        yield_now().await;
        writer.write_all(b"ab").unwrap();
        let mut read = join_all(readers).await;
        read.sort();
        assert_eq!(read, ["a", "b"]);
    });
}

#[test]
fn output_reaches_a_pipe_or_a_socket_and_leaves_its_flags_alone() {
    alone(async || {
        for (standard, mut output) in [(1, stdout()), (2, stderr())] {
            for (reader, writer) in conduits() {
                let redirect = Redirect::new(standard, writer);
                let (before, sent) = (flags(standard), pattern(300_000));
                let mut received = Vec::new();
                let write = async {
                    output.write_all(&sent).await.unwrap();
                    output.flush().await.unwrap();
                    assert_eq!(flags(standard), before);
                    drop(redirect);
                };
                let mut reader = Async::new(reader).unwrap();
                futures::join!(write, reader.read_to_end(&mut received)).1.unwrap();
                assert!(received == sent);
            }
        }
    });
}

#[test]
fn output_reaches_a_terminal_with_no_flush() {
    alone(async || {
        let (mut user, program) = terminal();
        let _output = Redirect::new(1, program);
        let before = flags(1);
        stdout().write_all(b"name? ").await.unwrap();
        let shown = spawn_blocking(move || {
            let mut shown = [0; 6];
            user.read_exact(&mut shown).map(|()| (shown, user))
        });
        let (shown, _user) = shown.await.unwrap();
        stdout().flush().await.unwrap();
        assert_eq!((&shown, flags(1)), (b"name? ", before));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn output_does_not_queue_behind_files_that_are_stuck_on_the_disk() {
    alone(async || {
        let ((_user, program), folder) = (terminal(), tempfile::tempdir().unwrap());
        let path = folder.path().join("data");
        let lease = crate::order::leased(&path, libc::F_WRLCK);
        let reads = (0..100).map(|_| Box::pin(runtime::fs::read(&path)));
        let mut reads: Vec<_> = reads.collect();
        let mut all_wait = || reads.iter_mut().all(|read| read.now_or_never().is_none());
        assert!(all_wait());

        let _output = Redirect::new(1, program);
        stdout().write_all(b"still here").await.unwrap();
        stdout().flush().await.unwrap();
        assert!(all_wait());
        drop(lease);
        assert!(join_all(reads).await.into_iter().all(|read| read.unwrap() == b"kept"));
    });
}

#[test]
fn tasks_write_whole_lines_in_order_to_a_regular_file_and_the_null_device() {
    alone(async || {
        let mut file = tempfile::tempfile().unwrap();
        let line = |id: u8, n: u32| format!("{id} {n} {}\n", "-".repeat(9999));
        for target in [&file, &File::create("/dev/null").unwrap()] {
            let _output = Redirect::new(1, target);
            let task = |id| async move {
                for n in 0..120 {
                    stdout().write_all(line(id, n).as_bytes()).await.unwrap();
                }
                stdout().flush().await.unwrap();
            };
            join_all((0..3).map(|id| spawn(task(id)))).await;
        }
        let text = file.rewind().and_then(|()| io::read_to_string(file)).unwrap();
        let mut rest = text.as_str();
        let mut counts = [0; 3];
        while let Some(first) = rest.bytes().next() {
            let count = &mut counts[usize::from(first - b'0')];
            rest = rest.strip_prefix(&line(first - b'0', *count)).expect("a whole line");
            *count += 1;
        }
        assert_eq!(counts, [120; 3]);
    });
}

#[test]
fn accepted_output_is_delivered_after_the_program_has_returned_whatever_the_close_limit() {
    in_own_process(|| {
        let ((mut reader, writer), sent) = (io::pipe().unwrap(), pattern(1 << 20));
        let redirect = Redirect::new(1, writer);
        let event_loop = EventLoop::builder().close_limit(Duration::ZERO).build().unwrap();
        let reports = exceptions_of(&event_loop);
        let reading = event_loop.block_on(async {
            stdout().write_all(&sent).await.unwrap();
            thread::spawn(move || {
                let mut received = Vec::new();
                reader.read_to_end(&mut received).map(|_| received)
            })
        });
        drop((redirect, event_loop));
        assert_eq!(reports.take(), [""; 0]);
        assert!(reading.join().unwrap().unwrap() == sent);
    });
}

#[test]
fn output_through_a_file_holds_up_exit_only_until_the_close_limit() {
    in_own_process(|| {
        let (_never_read, writer) = io::pipe().unwrap();
        let redirect = Redirect::new(1, writer);
        let event_loop = EventLoop::builder().close_limit(Duration::ZERO).build().unwrap();
        let reports = exceptions_of(&event_loop);
        let written = event_loop.block_on(async {
            // ANCHOR: bounded_output
            let copy = std::io::stdout().as_fd().try_clone_to_owned()?;
            let mut output = runtime::fs::File::from_std(copy.into());
            // ANCHOR_END: bounded_output
            output.write_all(&pattern(1 << 20)).await
        });
        drop(redirect);
        written.unwrap();
        assert!(reports.take().concat().contains("close limit"));
    });
}

#[test]
fn a_closed_output_is_an_error_for_the_writer_or_else_a_report() {
    in_own_process(|| {
        let redirect = Redirect::new(1, io::pipe().unwrap().1);
        let (error, no_reports) = runtime::block_on(async {
            let error = loop {
                if let Err(error) = stdout().write_all(b"y\n").await {
                    break error;
                }
            };
            (error, exceptions())
        });
        let reports = runtime::block_on(async {
            stdout().write_all(b"last words\n").await.unwrap();
            exceptions()
        });
        drop(redirect);
        assert_eq!(error.kind(), ErrorKind::BrokenPipe);
        assert!(error.to_string().starts_with("cannot write standard output: "), "{error}");
        assert_eq!(no_reports.take(), [""; 0]);
        assert!(reports.take().concat().contains("cannot write standard output"));
    });
}
