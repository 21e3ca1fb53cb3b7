//! Reading a stream to its end in linear time. These shadow futures' methods of the same names,
//! which zero all the spare capacity again after each wait, and so take quadratic time.

use std::future::poll_fn;
use std::io;
use std::os::fd::AsFd;

use super::Async;
use crate::sys::memory;

/// The least that a full buffer grows by. Beyond that it doubles.
const LEAST_GROWTH: usize = 1024;

impl<T: AsFd> Async<T> {
    /// Appends everything up to the end of the stream to `bytes`, and gives how much that was.
    /// There is no limit: for a peer that you do not trust, use futures' `take`.
    ///
    /// Cancel-safe: after an error or a cancellation, what was read is in `bytes`.
    pub async fn read_to_end(&mut self, bytes: &mut Vec<u8>) -> io::Result<usize> {
        let before = bytes.len();
        loop {
            if bytes.len() == bytes.capacity() {
                memory::reserve(bytes, LEAST_GROWTH)?;
            }
            if poll_fn(|cx| self.poll_append(cx, bytes)).await? == 0 {
                return Ok(bytes.len() - before);
            }
        }
    }

    /// Like [`read_to_end`](Self::read_to_end), and fails with `InvalidData` unless it is UTF-8.
    ///
    /// Not cancel-safe: after an error or a cancellation, `text` is unchanged.
    pub async fn read_to_string(&mut self, text: &mut String) -> io::Result<usize> {
        let mut bytes = Vec::new();
        let count = self.read_to_end(&mut bytes).await?;
        let read = String::from_utf8(bytes)
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error.utf8_error()))?;
        if text.is_empty() {
            *text = read;
        } else {
            text.push_str(&read);
        }
        Ok(count)
    }
}
