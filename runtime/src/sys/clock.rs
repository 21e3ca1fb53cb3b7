//! The clock behind std's `Instant`, as a plain number, and the processor's counter. Arming a timer
//! is mostly reading the clock, and going by way of `Instant` and `Duration` makes that a third slower.

use std::mem::MaybeUninit;

#[cfg(not(target_vendor = "apple"))]
use libc::CLOCK_MONOTONIC as CLOCK;
#[cfg(target_vendor = "apple")]
use libc::CLOCK_UPTIME_RAW as CLOCK;

/// Nanoseconds since some time before this process began.
#[inline]
pub(crate) fn nanoseconds() -> u64 {
    let mut time = MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: the call only writes to `time`, for which all zeroes is a valid value too. It fails
    // only for a clock that the system lacks.
    let time = unsafe {
        libc::clock_gettime(CLOCK, time.as_mut_ptr());
        time.assume_init()
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The processor's time-stamp counter, which is read in less than half the time that the clock is.
#[derive(Clone, Copy)]
pub(crate) struct Counter(());

impl Counter {
    /// No count takes longer than this many nanoseconds: the slowest counters run at about 1 GHz.
    pub(crate) const LONGEST_COUNT: u64 = 2;

    /// `None` unless the counter is *invariant*: it keeps its rate, however the processor idles.
    pub(crate) fn new() -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::__cpuid;
            const POWER_MANAGEMENT: u32 = 0x8000_0007;
            static IS_INVARIANT: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
                __cpuid(0x8000_0000).eax >= POWER_MANAGEMENT
                    && __cpuid(POWER_MANAGEMENT).edx & 1 << 8 != 0
            });
            IS_INVARIANT.then_some(Self(()))
        }
        #[cfg(not(target_arch = "x86_64"))]
        None
    }

    #[inline]
    pub(crate) fn read(self) -> u64 {
        cfg_select! {
            // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
            target_arch = "x86_64" => unsafe { std::arch::x86_64::_rdtsc() },
            _ => unreachable!("there is no counter"),
        }
    }
}
