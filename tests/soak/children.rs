//! Children that finish, time out, are killed or are dropped. Their output and status must be
//! right, and no descendant may outlive them.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use runtime::io::Async;
use runtime::process::{Command, Pipeline, Reason, Stdio};

use crate::dice::Dice;

pub async fn episode(mut dice: Dice) {
    match dice.below(3) {
        0 => finish(dice).await,
        1 => pipeline(dice).await,
        _ => end_a_tree(dice).await,
    }
}

async fn finish(mut dice: Dice) {
    let (input, code) = (dice.bytes(20), dice.below(100) as i32);
    let mut command = Command::shell("cat; echo $1 >&2; exit $1");
    let mut child = command.arg(code.to_string()).stdin(Stdio::piped()).live().unwrap();
    let output = match dice.cut_short(child.communicate(input)).await {
        Some(output) => output.unwrap(),
        None => dice.pester(async || child.finish().await).await.unwrap(),
    };
    assert!(output.stdout == input, "{} bytes came back wrong", input.len());
    assert_eq!((output.status.code(), output.stderr), (Some(code), format!("{code}\n").into()));
}

async fn pipeline(mut dice: Dice) {
    let (input, mut stages) = (dice.bytes(20), ["cat"; 3].map(Command::new));
    let running = Pipeline::new(&mut stages).communicate(input);
    if let Some(output) = dice.maybe_cut_short(running).await {
        let output = output.unwrap().check().unwrap();
        assert!(output.stdout == input, "{} bytes came back wrong", input.len());
    }
}

async fn end_a_tree(mut dice: Dice) {
    // Each process of the tree holds this pipe, so it ends when the last of them has.
    let (lifeline, held) = io::pipe().unwrap();
    let mut command = Command::shell("cat; sleep 120 & sleep 120");
    command.stderr(held);
    let input = dice.bytes(18);
    match dice.below(3) {
        0 => {
            command.timeout(dice.moment()).grace(dice.moment());
            let error = command.communicate(input).await.unwrap_err();
            assert_eq!(error.reason(), Reason::TimedOut, "{error}");
            assert!(input.starts_with(&error.output().unwrap().stdout));
        }
        1 => {
            let mut child = command.process_group().live().unwrap();
            dice.pause().await;
            child.kill().unwrap();
            let status = dice.pester(async || child.wait().await).await.unwrap();
            assert_eq!(status.signal(), Some(libc::SIGKILL));
        }
        _ => {
            let running = command.timeout(Duration::from_secs(600)).communicate(input);
            assert!(dice.cut_short(running).await.is_none());
        }
    }
    Async::new(lifeline).unwrap().read_to_end(&mut Vec::new()).await.unwrap();
}
