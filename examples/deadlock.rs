//! The pipe deadlock, and its cure. Both halves send the same bytes through `cat`.

use std::io::{self, Write};
use std::process::Stdio;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

const BLOCK: usize = 4096;

fn main() -> io::Result<()> {
    let input = vec![b'x'; 8 << 20];

    match write_before_reading(&input)? {
        sent if sent < input.len() => println!("std: stuck after {sent} of {} bytes", input.len()),
        sent => println!("std: this system's pipes hold all {sent} bytes"),
    }

    // ANCHOR: cure
    let output = runtime::block_on(async {
        runtime::process::Command::new("cat").communicate(&input).await?.check()
    })?;
    // ANCHOR_END: cure
    assert!(output.stdout == input);
    println!("communicate: all {} bytes came back", output.stdout.len());
    Ok(())
}

/// Writes all of the input before reading any output, and returns how far that got.
fn write_before_reading(input: &[u8]) -> io::Result<usize> {
    // ANCHOR: stuck
    let mut cat =
        std::process::Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut stdin = cat.stdin.take().expect("stdin is piped");
    let (report, progress) = mpsc::channel();
    let writer = move || {
        for block in input.chunks(BLOCK) {
            // Nobody reads cat's output, so cat blocks, and stops reading. Then this blocks too.
            stdin.write_all(block)?;
            let _ = report.send(block.len());
        }
        io::Result::Ok(())
    };
    // ANCHOR_END: stuck

    thread::scope(|scope| {
        scope.spawn(writer);
        let mut sent = 0;
        while let Ok(bytes) = progress.recv_timeout(Duration::from_secs(1)) {
            sent += bytes;
        }
        // Killing cat breaks the pipe, which frees the writer.
        cat.kill()?;
        cat.wait()?;
        Ok(sent)
    })
}
