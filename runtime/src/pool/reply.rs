//! A job's outcome as bytes: one frame that holds a tag, then the output or a message.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::de::DeserializeOwned;

use super::JobError;
use crate::exception::panic_message;
use crate::worker::codec;

const OUTPUT: u8 = 0;
const PANICKED: u8 = 1;
const ENCODING: u8 = 2;

#[inline]
pub(super) fn write_output<O: codec::Message>(
    output: &O,
    reply: &mut Vec<u8>,
    limit: usize,
) -> Result<(), JobError> {
    codec::push_frame(reply, |reply| {
        reply.push(OUTPUT);
        codec::encode(output, reply, limit)
    })
    .map_err(|reason| JobError::encoding("encode the output", &reason))
}

/// Replaces whatever `reply` holds.
pub(super) fn write_error(error: &JobError, reply: &mut Vec<u8>) {
    let (tag, message) = match error {
        JobError::Panicked(message) => (PANICKED, message.to_string()),
        other => (ENCODING, other.to_string()),
    };
    reply.clear();
    let Ok(()) = codec::push_frame::<Infallible>(reply, |reply| {
        reply.push(tag);
        reply.extend_from_slice(message.as_bytes());
        Ok(())
    });
}

pub(super) fn is_panic(reply: &[u8]) -> bool {
    reply.first() == Some(&PANICKED)
}

/// Reads the contents of a reply's frame.
#[inline]
pub(super) fn read<O: DeserializeOwned + 'static>(reply: &[u8]) -> Result<O, JobError> {
    let text = |message| String::from_utf8_lossy(message).into();
    match reply {
        [OUTPUT, output @ ..] => catch_unwind(AssertUnwindSafe(|| codec::decode(output)))
            .unwrap_or_else(|panic| Err(panic_message(&*panic).to_owned()))
            .map_err(|reason| JobError::encoding("decode the output", &reason)),
        [PANICKED, message @ ..] => Err(JobError::Panicked(text(message))),
        [ENCODING, message @ ..] => Err(JobError::Encoding(text(message))),
        _ => Err(JobError::encoding("decode the output", "the reply is damaged")),
    }
}
