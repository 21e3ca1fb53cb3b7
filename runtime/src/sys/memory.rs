//! Growing a buffer that input is collected in. Most of the cost of a large one is page faults.

use std::io;

const HUGE_PAGE: usize = 2 << 20;
const HEADER_ROOM: usize = 4096;

/// Leaves spare capacity for `room` bytes. A buffer that grows large does so in huge pages.
pub(crate) fn reserve(buffer: &mut Vec<u8>, room: usize) -> io::Result<()> {
    let needed = buffer.len() + room;
    if needed > buffer.capacity().max(HUGE_PAGE) {
        // With the allocator's header this is whole huge pages, which the kernel then aligns.
        let capacity = (needed + HEADER_ROOM).next_power_of_two() - HEADER_ROOM;
        buffer.try_reserve_exact(capacity - buffer.len())?;
        advise_huge_pages(buffer);
    }
    Ok(buffer.try_reserve(room)?)
}

/// Asks for huge pages behind `buffer`, so that filling it takes a fault every 2 MiB rather than
/// every 4 KiB. It is only advice, and changes no byte.
#[cfg(target_os = "linux")]
fn advise_huge_pages(buffer: &mut Vec<u8>) {
    // SAFETY: the call takes no pointers.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let lead = buffer.as_ptr().addr() % page;
    if lead >= 32 {
        return; // It shares the allocator's heap, where the advice would outlast it.
    }
    // Rounding outwards keeps the allocator's mapping in one piece, which `mremap` needs.
    let start = buffer.as_mut_ptr().wrapping_sub(lead);
    // SAFETY: this advice affects neither the contents nor the validity of any memory.
    unsafe { libc::madvise(start.cast(), lead + buffer.capacity(), libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages(_: &mut Vec<u8>) {}
