//! Sends a child its input. A child that stops reading is no error; input that cannot be delivered
//! for any other reason kills the child, so that it never takes a part for the whole.

use std::io;
use std::pin::pin;
use std::time::Duration;

use futures::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::error::Error;
use super::owner::Duty;
use super::pipes::{BUSY_PIPE, ChildStdin};
use crate::time;

/// The most that one write sends. A write holds the pipe's lock, so a longer one keeps the child
/// spinning. With writes and reads taking turns, each process works on one pipe while the other
/// process works on the other.
const SLICE: usize = BUSY_PIPE / 2;

/// Writes `rest`, which always holds just what is unsent. Returns whether the child wants more.
pub(super) async fn send(stdin: &mut ChildStdin, rest: &mut &[u8]) -> bool {
    while !rest.is_empty() {
        match stdin.write(&rest[..rest.len().min(SLICE)]).await {
            Ok(SLICE) => {
                *rest = &rest[SLICE..];
                // One turn of the loop, in which the child's output is read.
                time::sleep(Duration::ZERO).await;
            }
            Ok(written) => *rest = &rest[written..],
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return false,
            Err(error) => {
                fail(stdin, "cannot write to", error);
                return false;
            }
        }
    }
    true
}

/// Sends all that `source` gives, and closes the pipe.
pub(super) fn feed(stdin: ChildStdin, source: impl AsyncRead) -> impl Future<Output = ()> {
    // In this order, a cancellation kills the child before the pipe closes.
    let mut held = (Duty(Some(stdin.job.clone())), stdin.without_share());
    async move {
        let (duty, stdin) = &mut held;
        send_from(source, stdin).await;
        duty.done();
    }
}

async fn send_from(source: impl AsyncRead, stdin: &mut ChildStdin) {
    let mut source = pin!(source);
    let mut buffer = vec![0; SLICE];
    loop {
        match source.read(&mut buffer).await {
            Ok(len) if len > 0 && send(stdin, &mut &buffer[..len]).await => {}
            Ok(_) => return,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => crate::yield_now().await,
            Err(error) => return fail(stdin, "cannot read the input for", error),
        }
    }
}

fn fail(stdin: &ChildStdin, action: &str, error: io::Error) {
    let job = &stdin.job;
    // A job that is being ended already keeps what is left of its grace.
    if job.check().is_ok() {
        job.fail(Error::during(format!("{action} {}", job.name()), error));
    }
}
