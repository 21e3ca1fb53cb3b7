//! The book's first program: tells each client the time in the zones that it names.

// ANCHOR: all
use std::io;
use std::time::Duration;

use runtime::process::Command;
use runtime::server::{Server, Shutdown};
use runtime::stream::{StreamReader, StreamWriter};

async fn tell_time(mut reader: StreamReader, mut writer: StreamWriter) -> io::Result<()> {
    while let Some(zone) = reader.read_line().await? {
        let mut date = Command::new("date");
        let output =
            date.env("TZ", zone).timeout(Duration::from_secs(5)).output().await?.check()?;
        writer.write(output.stdout).await?;
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:1234".into());
    runtime::block_on(async {
        let server = Server::bind(address.as_str())
            .await?
            .shutdown_on(&Shutdown::on_signals()?)
            .grace_period(Duration::from_secs(1));
        println!("listening on {}", server.local_addr()?);
        server.serve(tell_time).await
    })
}
// ANCHOR_END: all
