//! A server on several cores, which answers each line with `PID LINE`: `prefork ADDR WORKERS`
//!
//! `SIGHUP` replaces the workers, and `SIGTERM` or Ctrl-C stops the server.

use std::error::Error;
use std::io;
use std::pin::pin;
use std::process::{self, ExitCode};
use std::time::Duration;

use futures::AsyncBufReadExt;
use futures::future::{Either, select};
use runtime::net::TcpListener;
use runtime::prefork::{self, Post, Prefork, Service};
use runtime::server::Shutdown;
use runtime::stream::{StreamReader, StreamWriter};
use runtime::time::sleep;

/// Once its worker is on the way out, a connection that begins no line for this long is closed.
const QUIET: Duration = Duration::from_millis(500);

// ANCHOR: service
struct Stamp;

impl Service for Stamp {
    const NAME: &'static str = "stamp";
    type Config = ();

    async fn init((): ()) -> Result<Self, Box<dyn Error>> {
        Ok(Stamp)
    }

    async fn serve(self, post: Post) -> io::Result<()> {
        let shutdown = post.shutdown();
        post.into_server()
            .serve(move |reader, writer| stamp(reader, writer, shutdown.clone()))
            .await
    }
}
// ANCHOR_END: service

async fn stamp(
    mut reader: StreamReader,
    mut writer: StreamWriter,
    shutdown: Shutdown,
) -> io::Result<()> {
    let prefix = format!("{} ", process::id());
    loop {
        // Closing at the shutdown itself would lose a request that is on its way.
        let quiet = async {
            shutdown.wait().await;
            sleep(QUIET).await;
        };
        match select(reader.fill_buf(), pin!(quiet)).await {
            Either::Left((first_bytes, _)) => first_bytes?,
            Either::Right(_) => return Ok(()),
        };
        let Some(line) = reader.read_line_bytes().await? else { return Ok(()) };
        writer.write(&prefix).await?;
        writer.write_line(line).await?;
    }
}

// ANCHOR: main
fn main() -> ExitCode {
    prefork::worker_entry::<Stamp>();

    let arguments: Vec<String> =
        std::env::args_os().skip(1).map(|a| a.display().to_string()).collect();
    if let [addr, workers] = &arguments[..]
        && let Ok(workers) = workers.parse()
    {
        let Err(error) = runtime::block_on(serve(addr, workers)) else { return ExitCode::SUCCESS };
        eprintln!("prefork: {error}");
        return ExitCode::FAILURE;
    }
    eprintln!("usage: prefork ADDR WORKERS, where WORKERS is a number");
    ExitCode::from(2)
}

async fn serve(addr: &str, workers: usize) -> io::Result<()> {
    let listener = TcpListener::bind(addr).await?;
    let addr = listener.local_addr()?;
    let server =
        Prefork::<Stamp>::builder(()).workers(workers).grace_period(Duration::from_secs(1));
    let server = server.start(listener).await?;
    println!("listening on {addr}");
    server.run().await
}
// ANCHOR_END: main
