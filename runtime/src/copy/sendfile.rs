//! Sending part of a file. The kernel does it where it can; the rest is read and written.

use std::any::Any;
use std::fs::File;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::ops::{Bound, RangeBounds};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::task::{Context, Poll};

use futures::{AsyncWrite, AsyncWriteExt};

use crate::error::Context as _;
use crate::net::fast_path;
use crate::poll_budget;
use crate::stream::StreamWriter;
use crate::stream::buffer::{CHUNK, MOST_AT_ONCE};
use crate::stream::socket::Socket;
use crate::sys::{retry, splice};

/// Writes the bytes of `file` at the offsets in `range`, `..` for all, and says how many they were.
///
/// On Linux they never enter this process if `writer` is a socket or a [`StreamWriter`] over one.
/// They follow what was written before, and the file's own position does not move. The file is read
/// on the loop's thread, so one that is not in the page cache holds up the loop meanwhile.
///
/// The kernel sends the file's own pages, so bytes that are overwritten before the peer has them
/// may arrive changed, even after this has returned. To update a file, rename a new one over it.
///
/// # Errors
/// Reading or writing failed, or, as [`ErrorKind::UnexpectedEof`], the range has an end and the
/// file stops short of it.
///
/// # Cancel safety
/// Not cancel-safe: some of the range may have been sent.
pub async fn sendfile<W>(
    writer: &mut W,
    file: &File,
    range: impl RangeBounds<u64>,
) -> io::Result<u64>
where
    W: AsyncWrite + Unpin + 'static,
{
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => Some(last.saturating_add(1)),
        Bound::Excluded(&end) => Some(end),
        Bound::Unbounded => None,
    };
    let mut in_kernel = fast_path();
    let (mut offset, mut buffer) = (start, Vec::new());
    while end.is_none_or(|end| offset < end) {
        let limit =
            end.map_or(MOST_AT_ONCE, |end| (end - offset).min(MOST_AT_ONCE as u64) as usize);
        let count = if in_kernel {
            let send = |to: BorrowedFd<'_>| splice::sendfile(file.as_fd(), offset, to, limit);
            let Some(count) = poll_fn(|cx| poll_send(cx, writer, send)).await? else {
                in_kernel = false;
                continue;
            };
            count
        } else {
            poll_fn(poll_budget).await;
            buffer.resize(limit.min(CHUNK), 0);
            let count = retry(|| file.read_at(&mut buffer, offset))
                .context(|| format!("cannot read the file at offset {offset}"))?;
            writer.write_all(&buffer[..count]).await?;
            count
        };
        if count == 0 {
            break;
        }
        offset += count as u64;
    }
    writer.flush().await?;
    match end {
        Some(end) if offset < end => {
            let cause =
                format!("the file has nothing at offset {offset}, but the range ends at {end}");
            Err(io::Error::new(ErrorKind::UnexpectedEof, cause))
        }
        _ => Ok(offset - start),
    }
}

/// Lets `send` write to the socket in `writer`. `None` if there is none, or the kernel refuses.
fn poll_send(
    cx: &mut Context<'_>,
    writer: &mut dyn Any,
    mut send: impl FnMut(BorrowedFd<'_>) -> io::Result<usize>,
) -> Poll<io::Result<Option<usize>>> {
    let mut is_refused = false;
    let send = |to: BorrowedFd<'_>| {
        send(to).or_else(|error| {
            // A plain read names the file as the cause, and leaves the writer usable.
            is_refused = splice::is_refusal(&error) || splice::is_unreadable_file(&error);
            if is_refused { Ok(0) } else { Err(error) }
        })
    };
    let sent = if let Some(writer) = writer.downcast_mut::<StreamWriter>() {
        writer.poll_send_with(cx, send)
    } else if let Some(socket) = Socket::of(writer) {
        socket.poll_send_with(cx, send).map_ok(Some)
    } else {
        Poll::Ready(Ok(None))
    };
    sent.map_ok(|count| count.filter(|_| !is_refused))
}
