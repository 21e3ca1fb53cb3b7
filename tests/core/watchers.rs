//! `add_reader` and `add_writer`, and the masks that they and futures make.

use std::fs::File;
use std::io::Write;
use std::rc::Rc;

use runtime::io::Async;
use runtime::{EVENT_READ, EVENT_WRITE, EventLoop, spawn};

use crate::support::*;
use crate::{Log, drain, fill, socket_pair};

fn logger(log: &Log<&'static str>, entry: &'static str) -> impl FnMut() + use<> {
    let log = log.clone();
    move || log.push(entry)
}

#[test]
fn callbacks_accumulate_a_mask() {
    with_every_loop(|event_loop| {
        let (socket, _far) = socket_pair();
        let socket = Rc::new(socket);
        event_loop.add_reader(&socket, || {}).unwrap();
        assert_eq!(event_loop.interest(&socket), Some(EVENT_READ));
        event_loop.add_writer(&socket, || {}).unwrap();
        assert_eq!(event_loop.interest(&socket), Some(EVENT_READ | EVENT_WRITE));
        assert!(event_loop.remove_reader(&socket));
        assert_eq!(event_loop.interest(&socket), Some(EVENT_WRITE));
        assert!(event_loop.remove_writer(&socket));
        assert_eq!(event_loop.interest(&socket), None);
        assert!(!event_loop.remove_writer(&socket));
        assert_eq!(Rc::strong_count(&socket), 1);
    });
}

#[test]
fn futures_accumulate_the_same_mask() {
    on_every_backend(async || {
        let (near, mut far) = socket_pair();
        fill(&near);
        let socket = Rc::new(Async::new(near).unwrap());
        let mask = async || {
            ticks(3).await;
            EventLoop::current().interest(&socket)
        };
        let (reader, writer) = (socket.clone(), socket.clone());

        let reading = spawn(async move { reader.readable().await.unwrap() });
        assert_eq!(mask().await, Some(EVENT_READ));
        let writing = spawn(async move { writer.writable().await.unwrap() });
        assert_eq!(mask().await, Some(EVENT_READ | EVENT_WRITE));

        far.write_all(b"unread").unwrap();
        reading.await; // The next read event finds nobody waiting, and the bit lapses.
        assert_eq!(mask().await, Some(EVENT_WRITE));
        drain(&far);
        writing.await;
        assert_eq!(mask().await, None);
    });
}

#[test]
fn a_reader_runs_in_each_tick_while_there_is_data() {
    with_every_loop(|event_loop| {
        let ((near, mut far), log) = (socket_pair(), Log::new());
        let near = Rc::new(near);
        event_loop.add_reader(&near, logger(&log, "read")).unwrap();
        far.write_all(b"x").unwrap();
        event_loop.run_once();
        event_loop.run_once();
        drain(&near);
        event_loop.stop();
        event_loop.run_once();
        assert_eq!(log.take(), ["read", "read"]);
    });
}

#[test]
fn a_second_callback_replaces_the_first() {
    with_every_loop(|event_loop| {
        let ((near, _far), log) = (socket_pair(), Log::new());
        let near = Rc::new(near);
        event_loop.add_writer(&near, logger(&log, "first")).unwrap();
        let (socket, sink) = (near.clone(), log.clone());
        let replace_itself = move || {
            sink.push("second");
            EventLoop::current().add_writer(&socket, logger(&sink, "third")).unwrap();
        };
        event_loop.add_writer(&near, replace_itself).unwrap();
        event_loop.run_once();
        event_loop.run_once();
        assert_eq!(log.take(), ["second", "third"]);
    });
}

#[test]
fn a_removed_callback_is_not_called_though_its_event_has_come() {
    with_every_loop(|event_loop| {
        let ((near, mut far), log) = (socket_pair(), Log::new());
        let near = Rc::new(near);
        far.write_all(b"x").unwrap();
        let socket = near.clone();
        event_loop
            .add_reader(&near, move || _ = EventLoop::current().remove_writer(&socket))
            .unwrap();
        event_loop.add_writer(&near, logger(&log, "write")).unwrap();
        event_loop.run_once();
        assert!(log.take().is_empty());
    });
}

#[test]
fn the_new_owner_of_a_number_gets_none_of_the_old_ones_events() {
    with_every_loop(|event_loop| {
        let ((old, mut far), log) = (socket_pair(), Log::new());
        let old = Rc::new(old);
        far.write_all(b"x").unwrap();
        event_loop.add_reader(&old, logger(&log, "old")).unwrap();
        let (sink, kept) = (log.clone(), Log::new());
        let keep = kept.clone();
        // Queued before the event is, so it runs between the event and its callback.
        event_loop.call_soon(move || {
            EventLoop::current().remove_reader(&old);
            drop(old);
            let (new, far) = socket_pair();
            EventLoop::current().add_reader(&Rc::new(new), logger(&sink, "new")).unwrap();
            keep.push(far);
        });
        event_loop.run_once();
        assert!(log.take().is_empty());
        drop(kept.take());
        event_loop.run_once();
        assert_eq!(log.take(), ["new"]);
    });
}

#[test]
fn a_panicking_callback_is_reported_once_and_removed() {
    on_every_backend(async || {
        let ((near, _far), seen, event_loop) = (socket_pair(), exceptions(), EventLoop::current());
        let near = Rc::new(near);
        event_loop.add_writer(&near, || panic!("again and again")).unwrap();
        ticks(5).await;
        assert_eq!(seen.borrow().len(), 1);
        assert_eq!((event_loop.interest(&near), Rc::strong_count(&near)), (None, 1));
    });
}

#[test]
fn a_regular_file_is_always_ready() {
    with_every_loop(|event_loop| {
        for file in [tempfile::tempfile().unwrap(), File::open("/dev/null").unwrap()] {
            let (file, log) = (Rc::new(file), Log::new());
            event_loop.add_reader(&file, logger(&log, "read")).unwrap();
            for _ in 0..2 {
                event_loop.run_once();
                assert!(!log.take().is_empty());
            }
            assert!(event_loop.remove_reader(&file));
            assert_eq!(Rc::strong_count(&file), 1);
        }
    });
}

#[test]
fn a_replaced_callbacks_source_is_let_go() {
    with_every_loop(|event_loop| {
        let ((near, mut far), log) = (socket_pair(), Log::new());
        let near = Rc::new(near);
        let (first, second) = (Rc::new(near.clone()), Rc::new(near));
        event_loop.add_reader(&first, logger(&log, "first")).unwrap();
        event_loop.add_reader(&second, logger(&log, "second")).unwrap();
        assert_eq!(Rc::strong_count(&first), 1);
        far.write_all(b"x").unwrap();
        event_loop.run_once();
        assert_eq!(log.take(), ["second"]);
    });
}

#[test]
fn a_callback_and_a_future_share_a_side() {
    on_every_backend(async || {
        let ((near, mut far), log, event_loop) = (socket_pair(), Log::new(), EventLoop::current());
        let near = Rc::new(Async::new(near).unwrap());
        event_loop.add_reader(&near, logger(&log, "callback")).unwrap();
        let wait = |near: Rc<Async<_>>| spawn(async move { near.readable().await.unwrap() });
        let reading = wait(near.clone());
        ticks(1).await;
        far.write_all(b"x").unwrap();
        reading.await;
        assert!(!log.take().is_empty());

        // The future outlives the callback, whose share the selector was holding.
        drain(near.get_ref());
        let reading = wait(near.clone());
        ticks(1).await;
        event_loop.remove_reader(&near);
        ticks(1).await;
        far.write_all(b"y").unwrap();
        reading.await;
        assert_eq!(Rc::strong_count(&near), 1);
    });
}

#[test]
fn a_callback_outlives_the_async_that_registered_its_descriptor() {
    on_every_backend(async || {
        let ((near, mut far), log) = (socket_pair(), Log::new());
        let near = Rc::new(near);
        let awaited = Async::new(near.clone()).unwrap();
        assert!(futures::poll!(Box::pin(awaited.readable())).is_pending());
        EventLoop::current().add_reader(&near, logger(&log, "callback")).unwrap();
        drop(awaited.into_inner());
        far.write_all(b"x").unwrap();
        ticks(2).await;
        assert!(!log.take().is_empty());
    });
}

#[test]
fn a_descriptor_that_the_selector_refuses_leaves_nothing_behind() {
    in_own_process(|| {
        if raise_descriptor_limit() < 2048 {
            return; // There is no room for a descriptor that select refuses.
        }
        let (near, _far) = socket_pair();
        on(EventLoop::builder().backend(runtime::Backend::Select), async || {
            let copies: Vec<_> = (0..1025).map(|_| Rc::new(near.try_clone().unwrap())).collect();
            let (high, event_loop) = (&copies[1024], EventLoop::current());
            assert!(event_loop.add_reader(high, || {}).is_err());
            assert!(Async::new(high.clone()).unwrap().readable().await.is_err());
            assert_eq!((Rc::strong_count(high), event_loop.counters().descriptors), (1, 0));
        });
    });
}
