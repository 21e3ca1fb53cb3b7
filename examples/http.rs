//! An axum application, served over HTTP/1.1 and HTTP/2 on one port.
//!
//! Run `cargo run --release --example http`, and try `curl localhost:1234`, with or without
//! `--http2-prior-knowledge`.

use std::process::ExitCode;
use std::{env, io};

use axum::Router;
use axum::routing::get;
use futures::{FutureExt, select};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use runtime::compat::{HyperExecutor, HyperIo, HyperTimer};
use runtime::net::{TcpListener, TcpStream};
use runtime::signal::{Signal, Signals};

// ANCHOR: connection
async fn serve_connection(stream: TcpStream, app: Router) {
    let mut builder = auto::Builder::new(HyperExecutor);
    // A client that has finished sending may still be waiting for its reply.
    builder.http1().timer(HyperTimer).half_close(true);
    builder.http2().timer(HyperTimer);
    let service = TowerToHyperService::new(app);
    // An error here means only that the client has gone or is not speaking HTTP.
    let _ = builder.serve_connection_with_upgrades(HyperIo::new(stream), service).await;
}
// ANCHOR_END: connection

// ANCHOR: serve
async fn serve(address: &str) -> io::Result<()> {
    // `with_state` prepares the routes once, and not for each request.
    let app = Router::new().route("/", get(async || "Hello from selio!\n")).with_state(());

    let listener = TcpListener::bind(address).await?;
    let mut stop = Signals::new([Signal::INT, Signal::TERM])?;
    println!("listening on {}", listener.local_addr()?);
    loop {
        let (stream, _) = select! {
            client = listener.accept().fuse() => client?,
            _ = stop.recv().fuse() => return Ok(()),
        };
        runtime::spawn(serve_connection(stream, app.clone())).detach();
    }
}
// ANCHOR_END: serve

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
