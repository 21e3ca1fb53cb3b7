//! Calls that take a path. Each comes after the writes that a `File` has accepted for that path.

use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc;

use super::offload::{CHUNK, pool, to_completion};
use super::writer::catch_up;
use crate::error::Context;

/// Reads a whole file. An error names the path. Cancel-safe.
pub async fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    on_thread("read", path.as_ref(), |path| std::fs::read(path)).await
}

/// Reads a whole file of UTF-8 text. An error names the path. Cancel-safe.
pub async fn read_to_string(path: impl AsRef<Path>) -> io::Result<String> {
    on_thread("read", path.as_ref(), |path| std::fs::read_to_string(path)).await
}

/// Makes `contents` the whole of a file, which is created if need be. An error names the path.
///
/// It takes a copy of `contents`, where a [`File`](super::File) holds a few mebibytes at most. If
/// cancelled, the write either never begins or is finished in the background, and an error then
/// goes to the loop's exception handler.
pub async fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
    catch_up(path.as_ref()).await;
    let (path, contents) = (path.as_ref().to_owned(), contents.as_ref());
    let (sender, chunks) = mpsc::channel::<Vec<u8>>();
    let written = to_completion(cannot("write", &path), move || {
        let mut file = std::fs::File::create(path)?;
        chunks.iter().try_for_each(|chunk| file.write_all(&chunk))
    });
    // The thread writes the first chunks while the rest are copied. If it stops, `written` says why.
    let _ = contents.chunks(CHUNK).try_for_each(move |chunk| sender.send(chunk.to_vec()));
    written.await
}

pub(super) async fn on_thread<T: Send + 'static>(
    verb: &str,
    path: &Path,
    call: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    catch_up(path).await;
    let copy = path.to_owned();
    pool().run(move || call(&copy)).await.context(|| cannot(verb, path))
}

fn cannot(verb: &str, path: &Path) -> String {
    format!("cannot {verb} {}", path.display())
}
