//! Reading and writing whole files. Each call waits its turn on the path.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use super::finish::to_completion;
use super::offload::{CHUNK, on_thread};
use super::turn::{Turn, is_special};
use crate::error::Context;

/// Reads a whole file. An error names the path. Cancel-safe.
pub async fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    read_with(path.as_ref(), std::fs::read).await
}

/// Reads a whole file of UTF-8 text. An error names the path. Cancel-safe.
pub async fn read_to_string(path: impl AsRef<Path>) -> io::Result<String> {
    read_with(path.as_ref(), std::fs::read_to_string).await
}

/// Makes `contents` the whole of a file, which is created if need be. An error names the path.
///
/// It takes a copy of `contents`, where a [`File`](super::File) holds a few mebibytes at most. If
/// cancelled, the write either never begins or is finished in the background, and an error then
/// goes to the loop's exception handler. Either way it cannot overtake a later call on the path.
pub async fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let turn = Turn::take(path.as_ref()).await;
    let (path, contents, listed) = (path.as_ref().to_owned(), contents.as_ref(), turn.path());
    let ((sender, chunks), failure) = (mpsc::channel::<Vec<u8>>(), cannot("write", &path));
    let write = move || {
        let mut file = std::fs::File::create(path)?;
        chunks.iter().try_for_each(|chunk| file.write_all(&chunk))
    };
    let written = to_completion(failure, write, move || !is_special(&listed), turn);
    // The thread writes the first chunks while the rest are copied. If it stops, `written` says why.
    let _ = contents.chunks(CHUNK).try_for_each(move |chunk| sender.send(chunk.to_vec()));
    written.await
}

async fn read_with<T: Send + 'static>(
    path: &Path,
    read: fn(PathBuf) -> io::Result<T>,
) -> io::Result<T> {
    // A read changes nothing, so later calls need not wait for it.
    drop(Turn::take(path).await);
    let copy = path.to_owned();
    on_thread(move || read(copy)).await.context(|| cannot("read", path))
}

pub(super) fn cannot(verb: &str, path: &Path) -> String {
    format!("cannot {verb} {}", path.display())
}
