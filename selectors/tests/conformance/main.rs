//! The one suite that every back end runs, on every platform. It covers each behaviour of CPython's
//! `test_selectors.py` that safe Rust can express: the others close a registered descriptor, or
//! forge a mask.

mod keys;
mod model;
mod names;
mod readiness;
mod rounds;
#[path = "../support/mod.rs"]
mod support;
mod timeouts;
#[cfg(unix)]
mod unix;
mod wakeup;
