//! `Async<T>` over sockets, pipes and files.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, Read, Seek, Write};
use std::mem::MaybeUninit;
use std::os::unix::net::UnixStream;
use std::rc::Rc;

use futures::future::{join, join_all, poll_fn};
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};
use proptest::prelude::*;
use runtime::io::Async;
use runtime::{EVENT_READ, EventLoop, block_on, spawn};

use crate::support::*;
use crate::{fill, socket_pair};

fn async_pair() -> (Async<UnixStream>, Async<UnixStream>) {
    let (near, far) = UnixStream::pair().unwrap();
    (Async::new(near).unwrap(), Async::new(far).unwrap())
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn bytes_arrive_whole_in_any_pieces(
        len in 0..600_000usize, write in 100..300_000usize, read in 100..300_000usize,
    ) {
        on_every_backend(async || {
            let (reader, writer) = io::pipe().unwrap();
            let (mut reader, mut writer) = (Async::new(reader).unwrap(), Async::new(writer).unwrap());
            let sending = spawn(async move {
                for piece in pattern(len).chunks(write) {
                    writer.write_all(piece).await.unwrap();
                }
            });
            let (mut received, mut buffer) = (Vec::new(), vec![0; read]);
            while let count @ 1.. = reader.read(&mut buffer).await.unwrap() {
                received.extend_from_slice(&buffer[..count]);
            }
            sending.await;
            assert!(received == pattern(len));
        });
    }
}

#[test]
fn closing_ends_writing_and_leaves_reading_open() {
    on_every_backend(async || {
        let (mut near, mut far) = async_pair();
        near.write_all(b"question").await.unwrap();
        near.close().await.unwrap();
        let mut text = String::new();
        far.read_to_string(&mut text).await.unwrap();
        far.write_all(b", answer").await.unwrap();
        drop(far);
        near.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "question, answer");
    });
}

#[test]
fn reads_fill_spare_capacity_and_unfilled_memory() {
    on_every_backend(async || {
        let (near, mut far) = async_pair();
        far.write_all(b"abcdefgh").await.unwrap();
        let mut memory = [MaybeUninit::uninit(); 3];
        let read = poll_fn(|cx| near.poll_read_uninit(cx, &mut memory).map_ok(|b| b.to_vec()));
        let mut bytes = read.await.unwrap();
        bytes.reserve(64);
        assert_eq!(poll_fn(|cx| near.poll_read_to_vec(cx, &mut bytes)).await.unwrap(), 5);
        assert_eq!(bytes, b"abcdefgh");
    });
}

#[test]
fn a_vectored_write_takes_any_number_of_slices() {
    on_every_backend(async || {
        let (mut near, mut far) = async_pair();
        let slices = [vec![IoSlice::new(b""); 2000], vec![IoSlice::new(b"x"); 2000]].concat();
        let count = near.write_vectored(&slices).await.unwrap();
        assert!(count > 1);
        assert_eq!(far.read(&mut [0; 4000]).await.unwrap(), count);
    });
}

#[test]
#[allow(unsafe_code)]
fn no_send_raises_sigpipe() {
    in_own_process(|| {
        // SAFETY: the default action is no handler, and this process runs one test.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        on_every_backend(async || {
            let (mut near, _) = async_pair();
            assert_eq!(near.write(b"x").await.unwrap_err().kind(), ErrorKind::BrokenPipe);
            let vectored = near.write_vectored(&[IoSlice::new(b"x"); 2]).await;
            assert_eq!(vectored.unwrap_err().kind(), ErrorKind::BrokenPipe);
        });
    });
}

#[test]
fn files_that_epoll_refuses_are_read_and_written_all_the_same() {
    on_every_backend(async || {
        let mut file = Async::new(tempfile::tempfile().unwrap()).unwrap();
        file.write_all(b"kept").await.unwrap();
        file.get_ref().rewind().unwrap();
        file.readable().await.unwrap();
        let mut text = String::new();
        file.read_to_string(&mut text).await.unwrap();
        let mut null = Async::new(File::open("/dev/null").unwrap()).unwrap();
        null.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "kept");
    });
}

#[test]
fn a_short_read_spares_the_read_that_would_fail() {
    on_every_backend(async || {
        let (mut near, mut far) = async_pair();
        let (read, _) = join(near.read(&mut [0; 8]), far.write(b"x")).await;
        assert_eq!(read.unwrap(), 1);
        let attempt = near.read_with(|_| -> io::Result<()> { panic!("it tried") });
        assert!(attempt.now_or_never().is_none());
        assert_eq!(EventLoop::current().interest(&near), Some(EVENT_READ));
        drop(far);
        assert_eq!(near.read(&mut [0; 8]).await.unwrap(), 0);
    });
}

#[test]
fn a_failed_read_is_not_made_again_until_an_event_comes() {
    on_every_backend(async || {
        let (mut near, mut far) = async_pair();
        assert!(near.read(&mut [0; 8]).now_or_never().is_none());
        let attempt = near.read_with(|_| -> io::Result<()> { panic!("it tried") });
        assert!(attempt.now_or_never().is_none());
        far.write_all(b"x").await.unwrap();
        assert_eq!(near.read(&mut [0; 8]).await.unwrap(), 1);
    });
}

#[test]
fn a_drained_socket_that_loses_its_read_interest_is_read_again() {
    on_every_backend(async || {
        let (event_loop, (near, mut far)) = (EventLoop::current(), async_pair());
        let near = Rc::new(near);
        fill(near.get_ref());
        // The wait to write keeps the key in the selector, whatever becomes of reading.
        assert!(near.writable().now_or_never().is_none());
        event_loop.add_reader(&near, || {}).unwrap();
        near.mark_drained();
        event_loop.remove_reader(&*near);
        far.write_all(b"x").await.unwrap();
        assert!(near.readable().now_or_never().is_some());
    });
}

#[test]
fn waiters_in_one_direction_do_not_displace_each_other() {
    on_every_backend(async || {
        let (near, mut far) = async_pair();
        let near = Rc::new(near);
        let start = |by_trait: bool| {
            let near = near.clone();
            spawn(async move {
                let byte = &mut [0];
                if by_trait {
                    (&*near).read(byte).await
                } else {
                    near.read_with(|mut socket| socket.read(byte)).await
                }
            })
        };
        let mut tasks = Vec::from([false, true, false, true, false, true].map(start));
        ticks(1).await;
        tasks.drain(..2).for_each(drop);
        for _ in 0..4 {
            far.write_all(b"x").await.unwrap();
            ticks(2).await;
        }
        assert!(join_all(tasks).await.into_iter().all(|count| count.unwrap() == 1));
    });
}

#[test]
fn a_hang_up_wakes_both_directions() {
    on_every_backend(async || {
        let (near, far) = async_pair();
        fill(near.get_ref());
        let (mut reader, mut writer) = (&near, &near);
        EventLoop::current().call_soon(|| drop(far));
        let (read, written) = join(reader.read(&mut [0]), writer.write(b"x")).await;
        assert!(!matches!(read, Ok(1..)) && written.is_err());
    });
}

#[test]
fn a_hang_up_that_nobody_waits_for_unregisters() {
    on_every_backend(async || {
        let (near, far) = async_pair();
        assert!(near.readable().now_or_never().is_none());
        assert_eq!(EventLoop::current().counters().descriptors, 1);
        drop(far);
        until(|| EventLoop::current().counters().descriptors == 0).await;
    });
}

#[test]
fn dropping_it_closes_the_descriptor_at_once() {
    on_every_backend(async || {
        let (near, mut far) = async_pair();
        assert!(near.readable().now_or_never().is_none());
        drop(near);
        assert_eq!(EventLoop::current().counters().descriptors, 0);
        assert_eq!(far.read(&mut [0]).await.unwrap(), 0);
    });
}

#[test]
fn it_outlives_its_loop_and_moves_between_loops() {
    let _watchdog = Watchdog::start();
    let (near, far) = socket_pair();
    let mut near = Async::new(near).unwrap();
    let mut exchange = async || {
        let write = async { (&far).write(b"x").unwrap() };
        assert_eq!(join(near.read(&mut [0; 8]), write).await.0.unwrap(), 1);
    };
    let kept = EventLoop::new().unwrap();
    block_on(exchange());
    kept.block_on(exchange());
    block_on(exchange());
    assert_eq!(kept.counters().descriptors, 0);

    let error = futures::executor::block_on(near.readable()).unwrap_err();
    assert!(error.to_string().contains("runtime::block_on"));
    near.into_inner().write_all(b"still open").unwrap();
}

#[test]
fn a_great_crowd_of_waiters_settles_down_and_is_woken() {
    on_every_backend(async || {
        let (near, mut far) = socket_pair();
        let near = Rc::new(Async::new(near).unwrap());
        let wait = |near: Rc<Async<_>>| spawn(async move { near.readable().await.unwrap() });
        let crowd: Vec<_> = (0..2000).map(|_| wait(near.clone())).collect();
        ticks(20).await;
        let polls = EventLoop::current().counters().polls;
        ticks(20).await;
        assert_eq!(EventLoop::current().counters().polls, polls + 20);
        far.write_all(b"x").unwrap();
        futures::future::join_all(crowd).await;
    });
}
