//! A line of encoded jobs: the pool's queue, or the batch that one worker holds.
//!
//! A job is in exactly one line until it is answered, so none can run twice, and one that is dropped
//! is answered too. Neighbours from one call share a buffer: a job has no allocation of its own.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::rc::Rc;

use super::JobError;
use super::inbox::{Answer, Inbox};
use crate::worker::codec;

/// A buffer of inputs is sealed at this size, so that a long `map` frees them as it goes.
const BUFFER: usize = 64 << 10;

/// Jobs that lie side by side in one buffer. Never empty.
struct Run<O> {
    buffer: Rc<Vec<u8>>,
    /// Where their frames are in the buffer.
    bytes: Range<usize>,
    tickets: Range<usize>,
    inbox: Rc<Inbox<O>>,
}

impl<O> Run<O> {
    fn inputs(&self) -> &[u8] {
        &self.buffer[self.bytes.clone()]
    }

    /// Drops the first `count` jobs from the run.
    #[inline]
    fn advance(&mut self, count: usize) {
        let mut rest = self.inputs();
        for _ in 0..count {
            codec::pop_frame(&mut rest);
        }
        self.bytes.start = self.bytes.end - rest.len();
        self.tickets.start += count;
    }

    fn split_front(&mut self, count: usize) -> Self {
        let (first_byte, first_ticket) = (self.bytes.start, self.tickets.start);
        self.advance(count);
        Self {
            buffer: self.buffer.clone(),
            bytes: first_byte..self.bytes.start,
            tickets: first_ticket..self.tickets.start,
            inbox: self.inbox.clone(),
        }
    }
}

impl<O> Drop for Run<O> {
    fn drop(&mut self) {
        for ticket in self.tickets.clone() {
            self.inbox.deliver(ticket, Err(JobError::Terminated));
        }
    }
}

pub(super) struct Jobs<O> {
    runs: VecDeque<Run<O>>,
    len: usize,
}

impl<O> Default for Jobs<O> {
    fn default() -> Self {
        Self { runs: VecDeque::new(), len: 0 }
    }
}

impl<O> Jobs<O> {
    /// Makes a job of each input that `next` gives; it is told how many bytes the jobs so far take.
    /// An input that cannot be encoded is answered at once.
    pub(super) fn encode<I: codec::Message>(
        mut next: impl FnMut(usize) -> Option<I>,
        inbox: &Rc<Inbox<O>>,
        limit: usize,
    ) -> Self {
        let mut jobs = Self::default();
        let mut seal = |buffer: Vec<u8>, tickets: Range<usize>| {
            let (bytes, inbox) = (0..buffer.len(), inbox.clone());
            if !tickets.is_empty() {
                jobs.push(Run { buffer: Rc::new(buffer), bytes, tickets, inbox });
            }
        };
        let (mut buffer, mut sealed_bytes, mut first) = (Vec::new(), 0, inbox.drawn());
        while let Some(input) = next(sealed_bytes + buffer.len()) {
            let encoded =
                codec::push_frame(&mut buffer, |bytes| codec::encode(&input, bytes, limit));
            let ticket = inbox.drawn();
            inbox.draw();
            let end = match encoded {
                Ok(()) if buffer.len() < BUFFER => continue,
                Ok(()) => ticket + 1,
                Err(reason) => {
                    inbox.deliver(ticket, Err(JobError::encoding("encode the input", &reason)));
                    buffer.shrink_to_fit();
                    ticket
                }
            };
            sealed_bytes += buffer.len();
            seal(mem::take(&mut buffer), first..end);
            first = ticket + 1;
        }
        seal(buffer, first..inbox.drawn());
        jobs
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The frames of all the inputs, in order.
    pub(super) fn inputs(&self) -> impl Iterator<Item = &[u8]> {
        self.runs.iter().map(Run::inputs)
    }

    fn push(&mut self, run: Run<O>) {
        self.len += run.tickets.len();
        self.runs.push_back(run);
    }

    pub(super) fn append(&mut self, mut other: Self) {
        self.len += other.len;
        self.runs.append(&mut other.runs);
    }

    pub(super) fn prepend(&mut self, other: Self) {
        self.len += other.len;
        other.runs.into_iter().rev().for_each(|run| self.runs.push_front(run));
    }

    /// Takes up to `count` jobs off the front, and stops early once they fill `bytes`.
    pub(super) fn take_front(&mut self, count: usize, bytes: usize) -> Self {
        let (mut taken, mut size) = (Self::default(), 0);
        while taken.len < count
            && size < bytes
            && let Some(mut run) = self.runs.pop_front()
        {
            if run.tickets.len() > count - taken.len {
                let front = run.split_front(count - taken.len);
                self.runs.push_front(mem::replace(&mut run, front));
            }
            size += run.bytes.len();
            taken.push(run);
        }
        self.len -= taken.len;
        taken
    }

    /// Answers the first job, which leaves the line.
    #[inline]
    pub(super) fn answer(&mut self, answer: Answer<O>) {
        let Some(run) = self.runs.front_mut() else { return };
        run.inbox.deliver(run.tickets.start, answer);
        run.advance(1);
        self.len -= 1;
        if run.tickets.is_empty() {
            self.runs.pop_front();
        }
    }

    pub(super) fn fail(mut self, error: &JobError) {
        while !self.is_empty() {
            self.answer(Err(error.clone()));
        }
    }
}
