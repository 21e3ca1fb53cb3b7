//! A line server: reads a line, writes it back, and never flushes.
//!
//! Usage: `lines [ADDR]`

use std::process::ExitCode;
use std::time::Duration;
use std::{env, io};

use runtime::server::{Server, Shutdown};

// ANCHOR: serve
async fn serve(address: &str) -> io::Result<()> {
    let server = Server::bind(address)
        .await?
        .shutdown_on(&Shutdown::on_signals()?)
        .grace_period(Duration::from_millis(500));
    println!("listening on {}", server.local_addr()?);

    server
        .serve(|mut reader, mut writer| async move {
            while let Some(line) = reader.read_line_bytes().await? {
                writer.write_line(line).await?;
            }
            Ok(())
        })
        .await
}
// ANCHOR_END: serve

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let outcome = match &arguments[..] {
        [] => runtime::block_on(serve("127.0.0.1:1234")),
        [address] => runtime::block_on(serve(&address.to_string_lossy())),
        _ => Err(io::Error::other("usage: lines [ADDR]")),
    };
    if let Err(error) = outcome {
        eprintln!("lines: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
