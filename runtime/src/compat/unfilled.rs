//! Reads into the unfilled part of hyper's and tokio's buffers.
//!
//! Both promise that a byte once initialised stays so, and that only such bytes count as filled.
#![allow(unsafe_code)]

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::AsyncRead;

use crate::io::Async;

/// Bounds the cost of a short read into a huge buffer.
const ZEROED_AT_ONCE: usize = 64 * 1024;

/// A buffer whose tail may be uninitialised.
pub(super) trait Unfilled {
    /// The tail.
    ///
    /// # Safety
    ///
    /// The caller must write no uninitialised byte into it.
    unsafe fn tail(&mut self) -> &mut [MaybeUninit<u8>];

    /// Counts the first `len` bytes of the tail as filled.
    ///
    /// # Safety
    ///
    /// They must be initialised.
    unsafe fn fill(&mut self, len: usize);
}

/// Reads from a descriptor into `buffer`, without zeroing it first.
pub(super) fn poll_read<T: AsFd + 'static>(
    source: &Async<T>,
    cx: &mut Context<'_>,
    buffer: &mut impl Unfilled,
) -> Poll<io::Result<()>> {
    // SAFETY: only the kernel writes to the tail, and it writes initialised bytes.
    let len = ready!(source.poll_read_uninit(cx, unsafe { buffer.tail() }))?.len();
    // SAFETY: `poll_read_uninit` returns the start of the tail, as far as it initialised it.
    unsafe { buffer.fill(len) };
    Poll::Ready(Ok(()))
}

/// Reads into `buffer` from a source that can only be given initialised memory.
pub(super) fn poll_read_zeroed(
    source: Pin<&mut impl AsyncRead>,
    cx: &mut Context<'_>,
    buffer: &mut impl Unfilled,
) -> Poll<io::Result<()>> {
    // SAFETY: only zeroes are written here, and the source sees plain bytes.
    let tail = unsafe { buffer.tail() };
    let limit = tail.len().min(ZEROED_AT_ONCE);
    let room = &mut tail[..limit];
    room.fill(MaybeUninit::new(0));
    // SAFETY: the line above initialised all of it.
    let len = ready!(source.poll_read(cx, unsafe { room.assume_init_mut() }))?;
    assert!(len <= limit, "a reader claims to have read more than it had room for");
    // SAFETY: that many bytes were zeroed.
    unsafe { buffer.fill(len) };
    Poll::Ready(Ok(()))
}

#[cfg(feature = "hyper")]
impl Unfilled for hyper::rt::ReadBufCursor<'_> {
    unsafe fn tail(&mut self) -> &mut [MaybeUninit<u8>] {
        // SAFETY: the caller gives the promise that hyper asks for.
        unsafe { self.as_mut() }
    }

    unsafe fn fill(&mut self, len: usize) {
        // SAFETY: the caller gives the promise that hyper asks for.
        unsafe { self.advance(len) }
    }
}

#[cfg(feature = "tokio-io")]
impl Unfilled for tokio::io::ReadBuf<'_> {
    unsafe fn tail(&mut self) -> &mut [MaybeUninit<u8>] {
        // SAFETY: the caller gives the promise that tokio asks for.
        unsafe { self.unfilled_mut() }
    }

    unsafe fn fill(&mut self, len: usize) {
        // SAFETY: the caller gives the promise that tokio asks for.
        unsafe { self.assume_init(len) };
        self.advance(len);
    }
}
