//! The bytes read from one of a child's streams. One buffer serves live reading and capture alike:
//! a cursor marks what has been seen, and what is neither unseen nor wanted is cut out.

use std::io;
use std::ops::Range;

use crate::sys::memory;

/// How much of each output stream is kept for the [`Output`](super::Output).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capture {
    /// All of it. A child that prints more than this many bytes is killed, and the
    /// [`TooMuchOutput`](super::Reason::TooMuchOutput) error carries them. The default, at 1 GiB.
    UpTo(usize),
    /// Its first and last bytes, one after the other, with a count of those in between. Memory
    /// stays flat however much the child prints.
    HeadAndTail {
        /// How many bytes to keep from the start.
        head: usize,
        /// How many bytes to keep from the end.
        tail: usize,
    },
}

impl Capture {
    /// Keeps nothing: output is read, counted and dropped.
    pub const NOTHING: Self = Self::HeadAndTail { head: 0, tail: 0 };
}

impl Default for Capture {
    fn default() -> Self {
        Self::UpTo(DEFAULT_LIMIT)
    }
}

const DEFAULT_LIMIT: usize = 1 << 30;
const FIRST_READ: usize = 8 << 10;
const LARGEST_READ: usize = 256 << 10;

pub(super) struct Tap {
    pub(super) bytes: Vec<u8>,
    pub(super) capture: Capture,
    /// Whether bytes that have been seen are captured, rather than forgotten.
    keeps_seen: bool,
    /// Where the unseen bytes start.
    cursor: usize,
    /// How many of the unseen bytes are known to hold no line end.
    searched: usize,
    piece: Range<usize>,
    omitted: u64,
    /// The room offered to a read. It doubles whenever a read takes all of it.
    room: usize,
}

impl Tap {
    pub(super) fn new(capture: Capture, keeps_seen: bool) -> Self {
        Self {
            bytes: Vec::new(),
            piece: 0..0,
            capture,
            keeps_seen,
            cursor: 0,
            searched: 0,
            omitted: 0,
            room: FIRST_READ,
        }
    }

    /// Leaves spare capacity for a read.
    pub(super) fn make_room(&mut self) -> io::Result<()> {
        // Waiting until as much can go as must be moved keeps the copying linear.
        let unwanted = self.unwanted();
        if unwanted.len() >= self.bytes.len() - unwanted.end {
            self.cut(unwanted);
        }
        memory::reserve(&mut self.bytes, self.room)
    }

    pub(super) fn record_read(&mut self, bytes: usize) {
        if bytes >= self.room {
            self.room = (self.room * 2).min(LARGEST_READ);
        }
    }

    fn unwanted(&self) -> Range<usize> {
        match self.capture {
            _ if !self.keeps_seen => 0..self.cursor,
            Capture::UpTo(_) => 0..0,
            Capture::HeadAndTail { head, tail } => {
                let end = self.cursor.min(self.bytes.len().saturating_sub(tail));
                head.min(end)..end
            }
        }
    }

    fn cut(&mut self, range: Range<usize>) {
        self.cursor -= range.len();
        if self.keeps_seen {
            self.omitted += range.len() as u64;
        }
        self.bytes.drain(range);
    }

    /// The limit that the buffer has passed, if any.
    pub(super) fn passed_limit(&self) -> Option<usize> {
        let (held, limit) = match self.capture {
            Capture::UpTo(limit) if self.keeps_seen => (self.bytes.len(), limit),
            _ => (self.bytes.len() - self.cursor, DEFAULT_LIMIT),
        };
        (held > limit).then_some(limit)
    }

    /// Marks the next `whole` bytes as seen, and the first `len` of them as the piece.
    #[inline]
    fn advance(&mut self, len: usize, whole: usize) {
        self.piece = self.cursor..self.cursor + len;
        self.cursor += whole;
        self.searched = 0;
    }

    /// The chunk or line that was just found.
    #[inline]
    pub(super) fn piece(&self) -> &[u8] {
        &self.bytes[self.piece.clone()]
    }

    /// Makes all the unseen bytes the piece, and says whether there were any.
    pub(super) fn next_chunk(&mut self) -> bool {
        let len = self.bytes.len() - self.cursor;
        self.advance(len, len);
        len > 0
    }

    /// Makes the next line the piece, if it is all there. A line that is too long stays unseen.
    #[inline]
    pub(super) fn next_line(&mut self, limit: usize, at_end: bool) -> Result<bool, LineTooLong> {
        let unseen = &self.bytes[self.cursor..];
        let newline = memchr::memchr(b'\n', &unseen[self.searched..]).map(|at| self.searched + at);
        let line = &unseen[..newline.unwrap_or(unseen.len())];
        let may_end_in_crlf = newline.is_some() || !at_end;
        let len = line.len() - usize::from(may_end_in_crlf && line.ends_with(b"\r"));
        if len > limit {
            return Err(LineTooLong);
        }
        let whole = match newline {
            Some(at) => at + 1,
            None if at_end && len > 0 => len,
            None => {
                self.searched = unseen.len();
                return Ok(false);
            }
        };
        self.advance(len, whole);
        Ok(true)
    }

    /// Captures all that is unseen, and from now on all that is seen.
    pub(super) fn capture_unseen(&mut self) {
        if !self.keeps_seen {
            self.cut(0..self.cursor);
            self.keeps_seen = true;
        }
        self.next_chunk();
    }

    /// Takes what has been captured, and the count of bytes left out.
    pub(super) fn take(&mut self) -> (Vec<u8>, u64) {
        self.capture_unseen();
        let excess = self.passed_limit().map(|limit| limit..self.bytes.len());
        self.cut(excess.unwrap_or(self.unwanted()));
        // glibc keeps large blocks only of a size that it has seen freed. Trimming them all would
        // have every run map its memory anew, which takes longer than filling it.
        if self.bytes.len() < (self.bytes.capacity() / 4).max(LARGEST_READ) {
            self.bytes.shrink_to_fit();
        }
        let taken = std::mem::replace(self, Self::new(self.capture, true));
        (taken.bytes, taken.omitted)
    }
}

pub(super) struct LineTooLong;
