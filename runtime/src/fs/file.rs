//! An open file: a reader and a writer on one descriptor. Each is brought to rest before the other
//! moves, so operations take effect in the order they were made.

use std::fmt;
use std::fs::{Metadata, OpenOptions};
use std::future::poll_fn;
use std::io::{self, Seek, SeekFrom};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::path::Path;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{self, Poll, ready};

use futures::{AsyncRead, AsyncSeek, AsyncWrite};

use super::by_path::cannot;
use super::finish::to_completion;
use super::offload::{Kind, Source, Tried, try_regular};
use super::reader::{Reader, read_to_end, read_to_text};
use super::turn::Turn;
use super::writer::Writer;
use crate::budget::budgeted;
use crate::error::Context;

/// An open file, with the `AsyncRead`, `AsyncWrite` and `AsyncSeek` of `futures`.
///
/// Writes are gathered, up to a few mebibytes, and made in the background. They finish even if the
/// file is dropped. Whatever in this module next opens the same path waits for them, and so does
/// the end of `block_on`: for a pipe or a device, only up to the loop's close limit.
///
/// Flush before another program or `std::fs` uses the file, and to learn of an error, after which
/// every call fails. An error that no call has returned goes to the loop's exception handler.
///
/// Reads and writes are cancel-safe. Errors name the file.
pub struct File {
    file: Arc<std::fs::File>,
    source: Source,
    reader: Reader,
    writer: Writer,
}

impl File {
    /// Opens a file for reading.
    pub async fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let (listed, tried) = Turn::read(path.as_ref(), std::fs::File::open).await;
        Self::opened(path.as_ref(), listed, tried).await
    }

    /// Opens a file for writing: a new one, or else the old one emptied.
    pub async fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::open_with(path, OpenOptions::new().write(true).create(true).truncate(true)).await
    }

    /// Opens a file as `options` say. If cancelled, it may still be created or emptied, but not
    /// after a later call on the path.
    pub async fn open_with(path: impl AsRef<Path>, options: &OpenOptions) -> io::Result<Self> {
        let (path, turn) = (path.as_ref(), Turn::take(path.as_ref()).await);
        let (listed, options) = (turn.path(), options.clone());
        let open = try_regular(path, (), move |path| options.open(path));
        Self::opened(path, listed, turn.during(open).await).await
    }

    async fn opened(
        path: &Path,
        listed: Rc<Path>,
        tried: io::Result<Tried<std::fs::File>>,
    ) -> io::Result<Self> {
        let (file, kind) = Tried::finish(tried).await.context(|| cannot("open", path))?;
        let listed = (kind == Kind::Regular).then_some(listed);
        Ok(Self::new(&path.display().to_string(), kind, listed, file))
    }

    /// Takes over an open file, at its position and with its flags as they are.
    pub fn from_std(file: std::fs::File) -> Self {
        let name = format!("descriptor {}", file.as_raw_fd());
        Self::new(&name, Kind::of(file.metadata()), None, file)
    }

    fn new(name: &str, kind: Kind, path: Option<Rc<Path>>, file: std::fs::File) -> Self {
        let file = Arc::new(file);
        let source = Source::new(name, kind, file.clone());
        let (reader, writer) = (Reader::new(source.clone()), Writer::new(source.clone(), path));
        Self { file, source, reader, writer }
    }

    /// Appends all that is left to `bytes`, and gives how much that was.
    ///
    /// Cancel-safe: after an error or a cancellation, what was read is in `bytes`.
    pub async fn read_to_end(&mut self, bytes: &mut Vec<u8>) -> io::Result<usize> {
        read_to_end(self, bytes).await
    }

    /// Like [`read_to_end`](Self::read_to_end), and fails with `InvalidData` unless it is UTF-8.
    ///
    /// Not cancel-safe: after an error or a cancellation, `text` is unchanged.
    pub async fn read_to_string(&mut self, text: &mut String) -> io::Result<usize> {
        read_to_text(self, text).await
    }

    /// Finishes the writes so far, and returns the file as std's, at the same position.
    pub async fn into_std(mut self) -> io::Result<std::fs::File> {
        poll_fn(|cx| self.poll_rest(cx)).await?;
        self.file.try_clone().context(|| self.source.cannot("duplicate"))
    }

    /// Finishes the writes so far, and returns the file's length, times and permissions.
    pub async fn metadata(&mut self) -> io::Result<Metadata> {
        let file = self.flushed().await?;
        self.source
            .kind
            .run(move || file.metadata())
            .await
            .context(|| self.source.cannot("inspect"))
    }

    /// Finishes the writes so far, and waits until they are on the disk. If cancelled after it has
    /// asked the disk, an error goes to the loop's exception handler.
    pub async fn sync_all(&mut self) -> io::Result<()> {
        let (file, kind) = (self.flushed().await?, self.source.kind);
        to_completion(kind, self.source.cannot("sync"), kind.run(move || file.sync_all())).await
    }

    async fn flushed(&mut self) -> io::Result<Arc<std::fs::File>> {
        poll_fn(|cx| self.writer.poll_flush(cx)).await.map(|()| self.file.clone())
    }

    /// Undoes a cancelled read, where the file can seek.
    fn poll_unread(&mut self, cx: &mut task::Context<'_>) -> Poll<io::Result<()>> {
        self.reader.poll_settle(cx, |len| (&*self.file).seek_relative(-(len as i64)).is_ok())
    }

    /// Brings the descriptor's position to where the caller takes it to be.
    fn poll_rest(&mut self, cx: &mut task::Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_unread(cx))?;
        self.writer.poll_flush(cx)
    }
}

impl AsyncRead for File {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut task::Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.writer.poll_flush(cx))?;
        self.reader.poll_read(cx, buffer)
    }
}

impl AsyncWrite for File {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut task::Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_unread(cx))?;
        self.writer.poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<io::Result<()>> {
        budgeted(cx, |cx| self.writer.poll_flush(cx))
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

impl AsyncSeek for File {
    fn poll_seek(
        mut self: Pin<&mut Self>,
        cx: &mut task::Context<'_>,
        position: SeekFrom,
    ) -> Poll<io::Result<u64>> {
        ready!(budgeted(cx, |cx| self.poll_rest(cx)))?;
        Poll::Ready((&*self.file).seek(position).context(|| self.source.cannot("seek in")))
    }
}

impl AsFd for File {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl AsRawFd for File {
    fn as_raw_fd(&self) -> RawFd {
        self.file.as_raw_fd()
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("File").field(&self.source.name).finish()
    }
}
