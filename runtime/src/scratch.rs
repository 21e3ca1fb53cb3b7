//! Each thread's area for bytes that are passing through.
//!
//! Where it lies matters. AMD's Zen 3 copies four times slower when, counted within their pages,
//! the target is less than 32 bytes ahead of the source. The kernel's buffers begin on a page, and
//! malloc puts a large block 16 bytes into one. So the area begins in the middle of a page.

use std::cell::Cell;
use std::io;
use std::task::{Poll, ready};

use crate::sys::memory;

pub(crate) const SIZE: usize = 256 << 10;
const PAGE: usize = 4096;

thread_local!(static SCRATCH: Cell<Option<Box<[u8]>>> = const { Cell::new(None) });

/// Lends the first `len` bytes, at most [`SIZE`], to `work`. A nested call, from a reader within a
/// reader, gets an area of its own.
pub(crate) fn lend<T>(len: usize, work: impl FnOnce(&mut [u8]) -> T) -> T {
    let block = SCRATCH.try_with(Cell::take).ok().flatten();
    let mut block = block.unwrap_or_else(|| vec![0; SIZE + PAGE].into_boxed_slice());
    let start = (PAGE / 2).wrapping_sub(block.as_ptr().addr()) % PAGE;
    let result = work(&mut block[start..][..len.min(SIZE)]);
    let _ = SCRATCH.try_with(|slot| slot.set(Some(block)));
    result
}

/// Lends `len` bytes to `read`, and appends what that gives to `bytes`.
pub(crate) fn append(
    bytes: &mut Vec<u8>,
    len: usize,
    read: impl FnOnce(&mut [u8]) -> Poll<io::Result<usize>>,
) -> Poll<io::Result<usize>> {
    lend(len, |area| {
        let count = ready!(read(area))?;
        memory::reserve(bytes, count)?;
        bytes.extend_from_slice(&area[..count]);
        Poll::Ready(Ok(count))
    })
}

/// Whether `bytes` is large and lies badly, so that a read is best made here and copied to it. Where
/// the direct read would have been fast, the second copy costs a few percent.
pub(crate) fn is_shortcut_to(bytes: &Vec<u8>) -> bool {
    bytes.capacity() >= SIZE && (1..32).contains(&(bytes.as_ptr().addr() % PAGE))
}
