//! Thin, safe wrappers of the system calls that std lacks. Nothing here knows about the loop.
#![allow(unsafe_code)]

pub(crate) mod clock;
pub(crate) mod io;
pub(crate) mod memory;
pub(crate) mod net;
pub(crate) mod process;
pub(crate) mod send_queue;
pub(crate) mod signal;
pub(crate) mod splice;
pub(crate) mod stdio;
pub(crate) mod text;
#[cfg(any(feature = "hyper", feature = "tokio-io"))]
pub(crate) mod unfilled;
#[cfg(feature = "pool")]
pub(crate) mod worker;

use std::io::{Error, ErrorKind, Result};

/// Turns a system call's `-1` into the error that `errno` holds.
#[inline]
pub(crate) fn check<T: PartialEq + From<i8>>(result: T) -> Result<T> {
    if result == T::from(-1) { Err(Error::last_os_error()) } else { Ok(result) }
}

/// Makes `call` again for as long as a signal interrupts it.
#[inline]
pub(crate) fn retry<T>(mut call: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}
