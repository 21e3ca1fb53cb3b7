//! Streams of answers that read their inputs only a window ahead.
//!
//! The window follows the size of the batches, which is bounded in time and in bytes. So it is wide
//! for tiny jobs, and narrow for slow or large ones.

use std::collections::VecDeque;
use std::iter::Fuse;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use futures::Stream;

use super::inbox::{Answer, Inbox, Taking};
use super::jobs::Jobs;
use super::queue::Queue;
use crate::worker::codec::Message;

/// The least and the most jobs in the window, for each worker.
const NARROWEST: usize = 16;
const WIDEST: usize = 1024;
/// Inputs that fill this many bytes close the window early, though never below two jobs a worker.
const BYTES: usize = 32 << 20;

pub(super) struct Window<I, O> {
    inputs: Fuse<I>,
    queue: Rc<Queue<O>>,
    inbox: Rc<Inbox<O>>,
    /// For each refill that is not used up: the ticket that follows it, and the size of its inputs.
    refills: VecDeque<(usize, usize)>,
    bytes: usize,
    /// How many answers are to have been taken before the next refill.
    due: usize,
}

impl<I, O> Unpin for Window<I, O> {}

impl<I: Iterator<Item: Message>, O> Window<I, O> {
    pub(super) fn new(queue: Rc<Queue<O>>, inputs: I, taking: Taking) -> Self {
        let (inputs, inbox) = (inputs.fuse(), Inbox::new(taking, 0));
        let mut window = Self { inputs, queue, inbox, refills: VecDeque::new(), bytes: 0, due: 0 };
        window.refill();
        window
    }

    fn refill(&mut self) {
        let Self { inputs, queue, inbox, refills, bytes, due } = self;
        let taken = inbox.taken();
        while let Some((_, size)) = refills.pop_front_if(|(end, _)| *end <= taken) {
            *bytes -= size;
        }
        let width = (4 * queue.pace.get()).clamp(NARROWEST, WIDEST);
        let next = |added_bytes| {
            let width = if *bytes + added_bytes < BYTES { width } else { 2 };
            if inbox.drawn() < taken + width * queue.processes { inputs.next() } else { None }
        };
        let jobs = Jobs::encode(next, inbox, queue.max_message_size);
        // A wide window waits for room for many jobs, which then share a buffer.
        *due = inbox.drawn().min(taken + width / NARROWEST);
        if !jobs.is_empty() {
            let size = jobs.inputs().map(<[u8]>::len).sum();
            refills.push_back((inbox.drawn(), size));
            *bytes += size;
            queue.submit(jobs);
        }
    }
}

impl<I: Iterator<Item: Message>, O> Stream for Window<I, O> {
    type Item = Answer<O>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.inbox.taken() >= self.due {
            self.refill();
        }
        self.inbox.poll_next(cx)
    }
}
