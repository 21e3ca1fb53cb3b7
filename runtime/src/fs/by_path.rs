//! Reading and writing whole files. Each call waits its turn on the path.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use futures::FutureExt;

use super::finish::to_completion;
use super::offload::{CHUNK, Kind, Tried, try_regular};
use super::turn::Turn;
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
/// goes to the loop's exception handler. Either way it cannot undo a later call on a regular file.
pub async fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let (path, turn) = (path.as_ref(), Turn::take(path.as_ref()).await);
    let (sender, chunks) = mpsc::channel::<Vec<u8>>();
    let write = try_regular(path, (), move |path| {
        let mut file = std::fs::File::create(path)?;
        chunks.iter().try_for_each(|chunk| file.write_all(&chunk))
    });
    let tried = to_completion(Kind::Regular, cannot("write", path), write.inspect(|_| drop(turn)));
    // The thread writes the first chunks while the rest are copied. If it stops, `tried` says why.
    let _ = contents.as_ref().chunks(CHUNK).try_for_each(move |chunk| sender.send(chunk.to_vec()));
    let Tried::Special(write) = tried.await? else { return Ok(()) };
    to_completion(Kind::Special, cannot("write", path), Kind::Special.run(write)).await
}

async fn read_with<T: Send + 'static>(
    path: &Path,
    read: fn(PathBuf) -> io::Result<T>,
) -> io::Result<T> {
    let (_, tried) = Turn::read(path, read).await;
    Ok(Tried::finish(tried).await.context(|| cannot("read", path))?.0)
}

pub(super) fn cannot(verb: &str, path: &Path) -> String {
    format!("cannot {verb} {}", path.display())
}
