//! An axum application, served over HTTP/1.1 and HTTP/2 on one port.
//!
//! Run `cargo run --release --example http`, and try `curl localhost:1234`, with or without
//! `--http2-prior-knowledge`.

use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;
use std::{env, io};

use axum::Router;
use axum::routing::get;
use futures::FutureExt;
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use runtime::compat::{HyperExecutor, HyperStream, HyperTimer};
use runtime::server::{Server, Shutdown};

// ANCHOR: serve
async fn serve(address: &str) -> io::Result<()> {
    // `with_state` prepares the routes once, and not for each request.
    let app = Router::new().route("/", get(async || "Hello from selio!\n")).with_state(());

    let shutdown = Shutdown::on_signals()?;
    let server = Server::bind(address)
        .await?
        .idle_timeout(Duration::from_secs(60))
        .shutdown_on(&shutdown)
        .grace_period(Duration::from_millis(500));
    println!("listening on {}", server.local_addr()?);

    server
        .serve(|reader, writer| {
            speak_http(HyperStream::new(reader, writer), app.clone(), shutdown.clone()).map(Ok)
        })
        .await
}
// ANCHOR_END: serve

// ANCHOR: connection
async fn speak_http(stream: HyperStream, app: Router, shutdown: Shutdown) {
    let mut builder = auto::Builder::new(HyperExecutor);
    // A client that has finished sending may still be waiting for its reply.
    builder.http1().timer(HyperTimer).half_close(true);
    builder.http2().timer(HyperTimer);

    // An error of the connection means only that the client has gone or is not speaking HTTP.
    let service = TowerToHyperService::new(app);
    let mut connection = pin!(builder.serve_connection_with_upgrades(stream, service));
    if shutdown.interrupt(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
// ANCHOR_END: connection

fn main() -> ExitCode {
    let args: Vec<_> = env::args_os().skip(1).collect();
    let result = match &args[..] {
        [] => runtime::block_on(serve("127.0.0.1:1234")),
        [address] => runtime::block_on(serve(&address.to_string_lossy())),
        _ => Err(io::Error::other("too many arguments; usage: http [ADDR]")),
    };
    if let Err(error) = result {
        eprintln!("http: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
