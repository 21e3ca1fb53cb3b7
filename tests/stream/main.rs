//! Streams, protocols and copying, over real sockets and over scripted readers and writers.

mod bulk;
mod closing;
mod copy;
mod peers;
mod protocol;
mod reader;
mod sendfile;
#[path = "../support/mod.rs"]
mod support;
mod writer;

#[global_allocator]
static HEAP: support::heap::Counting = support::heap::Counting;
