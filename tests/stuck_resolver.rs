//! A resolver that never answers. This program defines `getaddrinfo` itself, so std calls that one
//! and no name is asked of the network.
#![cfg(all(target_os = "linux", target_env = "gnu"))]
#![allow(unsafe_code)]

mod support;

use std::ffi::{c_char, c_int};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use runtime::net::resolve;
use runtime::spawn;

use support::{every_builder, on, until};

static LOOKUPS: AtomicUsize = AtomicUsize::new(0);

// SAFETY: it has the C library's signature, and never returns a result to misread.
#[unsafe(no_mangle)]
extern "C" fn getaddrinfo(
    _host: *const c_char,
    _service: *const c_char,
    _hints: *const libc::addrinfo,
    _found: *mut *mut libc::addrinfo,
) -> c_int {
    LOOKUPS.fetch_add(1, SeqCst);
    loop {
        thread::park();
    }
}

#[test]
fn a_lookup_that_never_ends_holds_up_neither_the_loop_nor_exit() {
    for (earlier, builder) in every_builder().enumerate() {
        on(builder.close_limit(Duration::MAX), async || {
            spawn(async { resolve("localhost:80").await.map(drop) }).detach();
            until(|| LOOKUPS.load(SeqCst) > earlier).await;
        });
    }
}
