//! The book's first program: a server that passes each line through a subprocess.

// ANCHOR: all
use std::io;
use std::time::Duration;

use runtime::process::Command;
use runtime::server::{Server, Shutdown};
use runtime::stream::{StreamReader, StreamWriter};

async fn shout(mut reader: StreamReader, mut writer: StreamWriter) -> io::Result<()> {
    while let Some(line) = reader.read_line().await? {
        let mut tr = Command::new("tr");
        tr.args(["a-z", "A-Z"]).timeout(Duration::from_secs(60));
        let output = tr.communicate(line.as_bytes()).await?.check()?;
        writer.write_line(output.stdout).await?;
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
        server.serve(shout).await
    })
}
// ANCHOR_END: all
