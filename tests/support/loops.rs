//! Runs one test on many loops. A hang fails it, and so does an exception that it did not expect.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use runtime::{Backend, Builder, EventLoop};

use super::processes::Watchdog;

/// Runs `test` on a fresh loop for each back end.
pub fn on_every_backend(test: impl AsyncFn()) {
    every_builder().for_each(|builder| on(builder, &test));
}

/// Runs `test` on each back end, with Linux's fast paths and with their portable twins.
pub fn on_every_path(test: impl AsyncFn()) {
    on_every_backend(&test);
    every_builder().for_each(|builder| on(builder.portable(), &test));
}

/// Runs `test` on each back end, on the virtual clock.
pub fn in_virtual_time(test: impl AsyncFn()) {
    every_builder().for_each(|builder| on(builder.virtual_time(), &test));
}

/// Lets `test` drive a fresh loop of each back end.
pub fn with_every_loop(test: impl Fn(&EventLoop)) {
    every_builder().for_each(|builder| with(builder, &test));
}

pub fn every_builder() -> impl Iterator<Item = Builder> {
    Backend::available().into_iter().map(|backend| EventLoop::builder().backend(backend))
}

/// Runs `test` on one loop.
pub fn on(builder: Builder, test: impl AsyncFnOnce()) {
    with(builder, |event_loop| event_loop.block_on(test()));
}

/// Lets `test` drive one loop.
pub fn with(builder: Builder, test: impl FnOnce(&EventLoop)) {
    let _watchdog = Watchdog::start();
    let event_loop = builder.build().unwrap();
    // Shown only if the test fails.
    println!("on {}, portable: {}", event_loop.backend(), event_loop.is_portable());
    let unexpected = exceptions_of(&event_loop);
    test(&event_loop);
    drop(event_loop);
    assert!(unexpected.borrow().is_empty(), "unexpected exceptions: {:#?}", unexpected.borrow());
}

/// Collects what the current loop reports from now on.
pub fn exceptions() -> Rc<RefCell<Vec<String>>> {
    exceptions_of(&EventLoop::current())
}

pub fn exceptions_of(event_loop: &EventLoop) -> Rc<RefCell<Vec<String>>> {
    let seen = Rc::<RefCell<Vec<String>>>::default();
    let log = seen.clone();
    event_loop.set_exception_handler(move |exception| log.borrow_mut().push(exception.to_string()));
    seen
}

/// Lets the current loop turn `count` whole ticks.
pub async fn ticks(count: usize) {
    for _ in 0..count {
        runtime::time::sleep(Duration::ZERO).await;
    }
}

/// Waits until `condition` holds, for what has no event to wait on.
pub async fn until(mut condition: impl FnMut() -> bool) {
    let (began, _real_time) = (Instant::now(), EventLoop::current().hold_clock());
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(45), "the condition never came to hold");
        runtime::time::sleep(Duration::from_millis(1)).await;
    }
}
