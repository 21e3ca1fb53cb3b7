//! What files and the standard streams share: a descriptor that stays blocking, and the threads
//! that wait for it. A call that may wait for another program never takes a thread that a regular
//! file needs, and nor does `spawn_blocking`.

use std::cell::Cell;
use std::fs::Metadata;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{EventLoop, ThreadPool};

/// The most that goes to or from a thread at a time, and that is copied on the loop in one go.
pub(super) const CHUNK: usize = 1 << 20;

/// What a descriptor leads to. Each kind has threads of its own.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// A regular file, which waits only for the disk.
    Regular,
    /// A pipe or a device, which may wait for ever.
    Special,
    /// A standard stream, whatever it leads to.
    Standard,
}

/// A loop's pools, by [`Kind`]. That for regular files is so small that whole-file calls, each with
/// a descriptor open, stay within a common limit.
struct Pools([ThreadPool; 3]);

impl Default for Pools {
    fn default() -> Self {
        Self([64, 512, 64].map(ThreadPool::new))
    }
}

impl Kind {
    /// A file that cannot be inspected counts as regular: it is new, or the call on it will fail.
    pub(super) fn of(metadata: io::Result<Metadata>) -> Self {
        if metadata.is_ok_and(|it| !it.is_file()) { Self::Special } else { Self::Regular }
    }

    /// Starts `call` now. Its error and the failure to get it a thread come out alike.
    pub(super) fn run<T: Send + 'static>(
        self,
        call: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> impl Future<Output = io::Result<T>> {
        let started = EventLoop::current().local::<Pools>().0[self as usize].try_run(call);
        async { started?.await }
    }
}

/// What came of [`try_regular`].
pub(super) enum Tried<T> {
    Done(T),
    /// The path leads to a special file, so the call has not been made.
    Special(Box<dyn FnOnce() -> io::Result<T> + Send>),
}

/// Starts `call` on `path` now, unless that is a special file. Only a thread can look which it is.
/// That thread drops `guard` when it is done.
pub(super) fn try_regular<T: Send + 'static, G: Send + 'static, F>(
    path: &Path,
    guard: G,
    call: F,
) -> impl Future<Output = io::Result<Tried<T>>> + use<T, G, F>
where
    F: FnOnce(PathBuf) -> io::Result<T> + Send + 'static,
{
    let path = path.to_owned();
    Kind::Regular.run(move || {
        let _guard = guard;
        match Kind::of(path.metadata()) {
            Kind::Regular => call(path).map(Tried::Done),
            _ => Ok(Tried::Special(Box::new(move || call(path)))),
        }
    })
}

impl<T: Send + 'static> Tried<T> {
    /// Makes the call if that is still to do. Gives its value, and the kind of file.
    pub(super) async fn finish(tried: io::Result<Self>) -> io::Result<(T, Kind)> {
        match tried? {
            Self::Done(value) => Ok((value, Kind::Regular)),
            Self::Special(call) => Ok((Kind::Special.run(call).await?, Kind::Special)),
        }
    }
}

/// A descriptor that threads can share, and what errors call it.
#[derive(Clone)]
pub(crate) struct Source {
    pub(super) name: Arc<str>,
    pub(super) kind: Kind,
    descriptor: Arc<dyn AsFd + Send + Sync>,
}

impl Source {
    pub(crate) fn new(name: &str, kind: Kind, descriptor: Arc<dyn AsFd + Send + Sync>) -> Self {
        Self { name: name.into(), kind, descriptor }
    }

    pub(super) fn cannot(&self, verb: &str) -> String {
        format!("cannot {verb} {}", self.name)
    }
}

impl AsFd for Source {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

/// Saves the trip to a thread where the system can read or write with a promise not to wait.
#[derive(Default)]
pub(super) struct Shortcut {
    is_open: Cell<Option<bool>>,
}

impl Shortcut {
    /// How many bytes `call` moved, if any. Errors and the end of input are left for the ordinary
    /// call to find: Linux 5.9 and 5.10 report a false end to a read that must not wait.
    pub(super) fn attempt(&self, call: impl FnOnce() -> io::Result<usize>) -> Option<usize> {
        let is_open = self.is_open.get().unwrap_or_else(|| !EventLoop::current().is_portable());
        let result = is_open.then(call);
        let is_refused = matches!(&result, Some(Err(e)) if e.kind() != io::ErrorKind::WouldBlock);
        self.is_open.set(Some(is_open && !is_refused));
        result?.ok().filter(|&count| count > 0)
    }
}
