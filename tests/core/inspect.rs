//! Seeing inside a loop.

use std::future::pending;
use std::rc::Rc;

use futures::StreamExt;
use futures::channel::mpsc::unbounded;
use futures::future::{Either, select};
use runtime::time::sleep;
use runtime::{EventLoop, spawn};

use crate::support::*;
use crate::{HOUR, ms, socket_pair};

#[test]
fn all_tasks_gives_names_and_places() {
    on_every_backend(async || {
        // ANCHOR: all_tasks
        let _stuck = spawn(pending::<()>()).named("uploader");
        for task in EventLoop::current().all_tasks() {
            println!("{task}"); // the task "uploader" from tests/core/inspect.rs:…
        }
        // ANCHOR_END: all_tasks
        spawn(async {}).await;
        let (looker, line) = (spawn(async { EventLoop::current().all_tasks() }), line!());
        let [stuck, looker] = looker.await.try_into().unwrap();
        assert_eq!((stuck.name(), looker.name()), (Some("uploader"), None));
        assert_eq!((looker.location().file(), looker.location().line()), (file!(), line));
        assert_eq!(stuck.to_string(), format!("the task \"uploader\" from {}", stuck.location()));
    });
}

#[test]
fn counters_follow_the_loop() {
    with_every_loop(|event_loop| {
        let (near, _far) = socket_pair();
        event_loop.add_reader(&Rc::new(near), || {}).unwrap();
        let tasks = [(); 3].map(|()| event_loop.spawn(sleep(HOUR)));
        event_loop.run_once();
        let now = event_loop.counters();
        assert_eq!((now.ticks, now.polls, now.selects), (1, 3, 1));
        assert_eq!((now.tasks, now.timers, now.descriptors), (3, 3, 1));
        drop(tasks);
        let now = event_loop.counters();
        assert_eq!((now.tasks, now.timers), (0, 0));
    });
}

#[test]
fn debug_mode_names_what_held_the_loop() {
    // ANCHOR: debug
    let event_loop = EventLoop::builder().debug(ms(20)).build().unwrap();
    let hog = event_loop.spawn(async { std::thread::sleep(ms(30)) }).named("hog");
    // ANCHOR_END: debug
    let seen = exceptions_of(&event_loop);
    let (_, line) = (event_loop.call_soon(|| std::thread::sleep(ms(30))), line!());
    event_loop.run_once();
    assert!(hog.is_finished());
    let [task, callback] = seen.take().try_into().unwrap();
    assert!(task.contains("\"hog\"") && task.contains("held the loop for"), "{task}");
    assert!(callback.starts_with(&format!("the callback from {}:{line}:", file!())), "{callback}");
}

#[test]
fn a_debug_report_can_wake_the_task_that_it_is_about() {
    on(EventLoop::builder().debug(ms(1)).virtual_time(), async || {
        let (sender, mut reports) = unbounded();
        EventLoop::current().set_exception_handler(move |report| _ = sender.unbounded_send(report));
        std::thread::sleep(ms(2));
        assert!(matches!(select(sleep(HOUR), reports.next()).await, Either::Right(_)));
    });
}

#[test]
fn debug_mode_is_silent_about_waiting() {
    on(EventLoop::builder().debug(HOUR).virtual_time(), async || sleep(2 * HOUR).await);
}
