//! Failures that have nobody to go to. Each reaches the running loop's exception handler, or else
//! standard error: nothing fails silently.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe, Location};
use std::rc::Rc;

use crate::current::{self, Current, Entered};

thread_local!(static CURRENT: Current<Reporter> = const { Current::none() });

/// What the [exception handler](crate::EventLoop::set_exception_handler) is given: a panic or an
/// error that no caller was there to receive. `Display` gives the whole story on one line.
#[derive(Debug)]
pub struct Exception {
    message: String,
    location: Option<&'static Location<'static>>,
    cause: Option<Box<dyn Any>>,
    is_panic: bool,
}

impl Exception {
    /// An exception that reads "`doing`: `error`".
    pub fn new(doing: impl Display, error: impl Display) -> Self {
        Self { message: format!("{doing}: {error}"), location: None, cause: None, is_panic: false }
    }

    pub(crate) fn from_panic(who: impl Display, payload: Box<dyn Any + Send>) -> Self {
        let exception = Self::new(format_args!("{who} panicked"), panic_message(&*payload));
        Self { is_panic: true, ..exception.caused_by(payload) }
    }

    pub(crate) fn caused_by(self, cause: Box<dyn Any>) -> Self {
        Self { cause: Some(cause), ..self }
    }

    pub(crate) fn at(self, location: &'static Location<'static>) -> Self {
        Self { location: Some(location), ..self }
    }

    /// Where the task was spawned or the callback scheduled, if one is to blame.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.location
    }

    /// Whether this is a panic, as opposed to an error.
    pub fn is_panic(&self) -> bool {
        self.is_panic
    }

    /// The error that a detached task returned, or a panic's payload, if it is an `E`.
    pub fn downcast_ref<E: Any>(&self) -> Option<&E> {
        self.cause.as_ref()?.downcast_ref()
    }
}

impl Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Exception {}

/// The text that was given to `panic!`.
pub(crate) fn panic_message(payload: &(dyn Any + Send)) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("(no message)")
}

type Handler = Box<dyn FnMut(Exception)>;

/// One loop's exception handler.
#[derive(Default)]
pub(crate) struct Reporter {
    handler: Cell<Option<Handler>>,
    /// What the handler itself caused waits here until it has returned.
    waiting: RefCell<VecDeque<Exception>>,
    busy: Cell<bool>,
}

impl Reporter {
    pub(crate) fn enter(self: &Rc<Self>) -> Entered<Self> {
        current::enter(&CURRENT, self)
    }

    pub(crate) fn set_handler(&self, handler: Option<Handler>) {
        self.handler.set(handler);
    }

    pub(crate) fn report(&self, exception: Exception) {
        self.waiting.borrow_mut().push_back(exception);
        if self.busy.replace(true) {
            return;
        }
        let next = || self.waiting.borrow_mut().pop_front();
        while let Some(exception) = next() {
            self.handle(exception);
        }
        self.busy.set(false);
    }

    fn handle(&self, exception: Exception) {
        let mut handler = self.handler.take().unwrap_or_else(|| Box::new(|it| print(&it)));
        let message = exception.to_string();
        if panic::catch_unwind(AssertUnwindSafe(|| handler(exception))).is_err() {
            print(&format_args!("the exception handler panicked on this: {message}"));
        }
        let successor = self.handler.take();
        self.handler.set(successor.or(Some(handler)));
    }
}

fn print(message: &dyn Display) {
    // A closed standard error is no reason to bring the loop down.
    let _ = io::stderr().write_all(format!("selio: {message}\n").as_bytes());
}

#[cold]
pub(crate) fn report(exception: Exception) {
    match CURRENT.with(Current::get) {
        Some(reporter) => reporter.report(exception),
        None => print(&exception),
    }
}

/// Runs user code on the loop's behalf. A panic is reported as `who`'s, and goes no further.
#[inline]
pub(crate) fn contain(who: &str, code: impl FnOnce()) {
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(code)) {
        report(Exception::from_panic(who, payload));
    }
}
