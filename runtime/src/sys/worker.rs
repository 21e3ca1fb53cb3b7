//! What a worker process and its parent need from the system: shared memory, descriptors passed
//! over a socket, and a few changes to the worker's own process.

use std::ffi::CString;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::sync::atomic::AtomicU64;
use std::{io, mem, ptr};

use super::{check, retry};

/// Makes `len` zero bytes of memory that has a descriptor and no name.
pub(crate) fn memory_file(len: u64, portable: bool) -> io::Result<OwnedFd> {
    check_file_size_limit(len)?;
    let fd = match portable {
        #[cfg(target_os = "linux")]
        // SAFETY: the name is a C string.
        false => check(unsafe { libc::memfd_create(c"selio".as_ptr(), libc::MFD_CLOEXEC) })?,
        _ => unlinked_shared_memory()?,
    };
    // SAFETY: the descriptor is new, so nothing else owns it.
    let file = unsafe { File::from_raw_fd(fd) };
    file.set_len(len)?;
    Ok(file.into())
}

/// The limit counts memory files too, and the penalty for passing it is `SIGXFSZ`.
fn check_file_size_limit(len: u64) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` may be written.
    check(unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) })?;
    if limit.rlim_cur == libc::RLIM_INFINITY || i128::from(len) <= i128::from(limit.rlim_cur) {
        return Ok(());
    }
    let cause = format!("{len} bytes are over the limit on file size (`ulimit -f`)");
    Err(io::Error::new(io::ErrorKind::FileTooLarge, cause))
}

/// POSIX makes the descriptor close-on-exec from birth.
fn unlinked_shared_memory() -> io::Result<RawFd> {
    let name = CString::new(format!("/selio-{:x}", RandomState::new().hash_one(())))?;
    let flags = libc::O_RDWR | libc::O_CREAT | libc::O_EXCL;
    // SAFETY: the name is a C string that outlives both calls.
    unsafe {
        let fd = check(libc::shm_open(name.as_ptr(), flags, 0o600))?;
        libc::shm_unlink(name.as_ptr());
        Ok(fd)
    }
}

/// Memory that another process maps too: two atomic words, then bytes.
///
/// The bytes are only ever copied in and out, so no reference can see them change.
pub(crate) struct SharedMemory {
    base: *mut u8,
}

impl SharedMemory {
    /// The size of one mapping: a multiple of every page size.
    pub(crate) const SIZE: usize = 256 << 10;
    /// How many bytes follow the words.
    pub(crate) const CAPACITY: usize = Self::SIZE - Self::WORDS;
    const WORDS: usize = size_of::<[AtomicU64; 2]>();

    /// Maps the `index`th stretch of [`Self::SIZE`] bytes of a [`memory_file`].
    pub(crate) fn map(file: BorrowedFd<'_>, index: usize) -> io::Result<Self> {
        let offset = libc::off_t::try_from(index * Self::SIZE).map_err(io::Error::other)?;
        let (access, fd) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
        // SAFETY: the kernel picks the address, so no memory in use is replaced.
        let base = unsafe {
            libc::mmap(ptr::null_mut(), Self::SIZE, access, libc::MAP_SHARED, fd, offset)
        };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { base: base.cast() })
    }

    #[inline]
    pub(crate) fn words(&self) -> &[AtomicU64; 2] {
        // SAFETY: the mapping is aligned to a page and lives as long as `self`. Any bits are valid
        // words, and both processes touch them through atomics alone.
        unsafe { &*self.base.cast() }
    }

    /// Copies `bytes` in, at `offset`.
    #[inline]
    pub(crate) fn write(&self, offset: usize, bytes: &[u8]) {
        let target = self.address(offset, bytes.len());
        // SAFETY: `address` checked the range, and no reference points into it.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), target, bytes.len()) }
    }

    /// Fills `bytes` from `offset`.
    pub(crate) fn read(&self, offset: usize, bytes: &mut [u8]) {
        let source = self.address(offset, bytes.len());
        // SAFETY: as in `write`.
        unsafe { ptr::copy_nonoverlapping(source, bytes.as_mut_ptr(), bytes.len()) }
    }

    #[inline]
    fn address(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset <= Self::CAPACITY && len <= Self::CAPACITY - offset);
        self.base.wrapping_add(Self::WORDS + offset)
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: this is the whole of our own mapping, and nothing borrows it any more.
        unsafe { libc::munmap(self.base.cast(), Self::SIZE) };
    }
}

const DESCRIPTOR: u32 = size_of::<RawFd>() as u32;

/// Lends `call` a message of one byte, with room for one descriptor in its control data.
fn with_message<T>(call: impl FnOnce(&mut libc::msghdr) -> T) -> T {
    let (mut byte, mut control) = (0u8, [0u64; 8]);
    let mut data = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
    // SAFETY: all zeros is a valid `msghdr`, and `CMSG_SPACE` is arithmetic.
    let (mut message, space) =
        unsafe { (mem::zeroed::<libc::msghdr>(), libc::CMSG_SPACE(DESCRIPTOR)) };
    message.msg_iov = &raw mut data;
    message.msg_iovlen = 1;
    message.msg_control = control.as_mut_ptr().cast();
    message.msg_controllen = space as _;
    call(&mut message)
}

/// Sends a copy of `fd` over a Unix socket.
pub(crate) fn send_descriptor(socket: BorrowedFd<'_>, fd: BorrowedFd<'_>) -> io::Result<()> {
    with_message(|message| {
        // SAFETY: the control data is aligned, and has room for a header and one descriptor.
        unsafe {
            let header = libc::CMSG_FIRSTHDR(message);
            (*header).cmsg_level = libc::SOL_SOCKET;
            (*header).cmsg_type = libc::SCM_RIGHTS;
            (*header).cmsg_len = libc::CMSG_LEN(DESCRIPTOR) as _;
            libc::CMSG_DATA(header).cast::<RawFd>().write_unaligned(fd.as_raw_fd());
        }
        // SAFETY: all that the message points to outlives the call.
        retry(|| check(unsafe { libc::sendmsg(socket.as_raw_fd(), message, 0) })).map(drop)
    })
}

/// Waits for what [`send_descriptor`] sent, and makes it close-on-exec.
pub(crate) fn receive_descriptor(socket: BorrowedFd<'_>) -> io::Result<OwnedFd> {
    with_message(|message| {
        // SAFETY: all that the message points to outlives the call.
        let len = retry(|| check(unsafe { libc::recvmsg(socket.as_raw_fd(), message, 0) }))?;
        let is_whole = len > 0 && message.msg_flags & libc::MSG_CTRUNC == 0;
        // SAFETY: the kernel filled the control data, and a descriptor in it is new and ours.
        let fd = unsafe {
            let header = libc::CMSG_FIRSTHDR(message);
            if !is_whole || header.is_null() || (*header).cmsg_type != libc::SCM_RIGHTS {
                return Err(io::Error::other("no descriptor came from the parent"));
            }
            OwnedFd::from_raw_fd(libc::CMSG_DATA(header).cast::<RawFd>().read_unaligned())
        };
        fd.try_clone()
    })
}

/// Moves standard input to a close-on-exec descriptor, and puts `/dev/null` in its place.
pub(crate) fn take_stdin() -> io::Result<OwnedFd> {
    let taken = io::stdin().as_fd().try_clone_to_owned()?;
    let null = File::open("/dev/null")?;
    // SAFETY: descriptor 0 stays open throughout, which is all that its users rely on.
    retry(|| check(unsafe { libc::dup2(null.as_raw_fd(), libc::STDIN_FILENO) }))?;
    Ok(taken)
}

/// Ends this process at once, along with the process group that it leads, if it leads one.
pub(crate) fn kill_own_group() -> ! {
    // SAFETY: none of these calls touches memory.
    unsafe {
        libc::killpg(libc::getpid(), libc::SIGKILL);
        libc::_exit(1)
    }
}
