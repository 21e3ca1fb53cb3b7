//! A WebSocket echo server, with optional TLS. `async-tungstenite` and `futures-rustls` are written
//! for the `futures` I/O traits, so they need no adapter.
//!
//! Run `cargo run --release --example websocket`, and try `python -m websockets ws://localhost:1234`.
//! With `--tls CERT KEY`, two PEM files, it speaks `wss://`.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use async_tungstenite::tungstenite::protocol::frame::{CloseFrame, coding::CloseCode};
use futures::{AsyncRead, AsyncWrite, AsyncWriteExt, FutureExt, TryStreamExt};
use futures_rustls::TlsAcceptor;
use futures_rustls::pki_types::pem::PemObject;
use futures_rustls::pki_types::{CertificateDer, PrivateKeyDer};
use futures_rustls::rustls::ServerConfig;
use lexopt::prelude::*;
use runtime::net::{TcpListener, TcpStream};
use runtime::server::Shutdown;
use runtime::sync::channel;
use runtime::time::timeout;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str = "usage: websocket [ADDR] [--tls CERT KEY]";
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
const GRACE_PERIOD: Duration = Duration::from_millis(500);

// ANCHOR: echo
async fn echo(mut stream: impl AsyncRead + AsyncWrite + Unpin, shutdown: Shutdown) -> Result<()> {
    let handshake = async_tungstenite::accept_async(&mut stream);
    let mut socket = timeout(HANDSHAKE_LIMIT, handshake).await??;
    // The library itself answers pings and the client's closing handshake.
    while let Some(next) = shutdown.interrupt(socket.try_next()).await {
        match next? {
            Some(message) if message.is_text() || message.is_binary() => {
                socket.send(message).await?
            }
            Some(_) => {}
            None => return Ok(stream.close().await?),
        }
    }
    // Say why, and read up to the client's answer: closing on unread input would reset it.
    socket.close(Some(CloseFrame { code: CloseCode::Away, reason: "stopping".into() })).await?;
    while socket.try_next().await?.is_some() {}
    Ok(stream.close().await?)
}

async fn greet(stream: TcpStream, tls: Option<TlsAcceptor>, shutdown: Shutdown) -> Result<()> {
    match tls {
        Some(tls) => echo(timeout(HANDSHAKE_LIMIT, tls.accept(stream)).await??, shutdown).await,
        None => echo(stream, shutdown).await,
    }
}
// ANCHOR_END: echo

async fn serve(address: &str, tls: Option<TlsAcceptor>) -> Result<()> {
    let listener = TcpListener::bind(address).await?;
    let shutdown = Shutdown::on_signals()?;
    println!("listening on {}", listener.local_addr()?);

    // Each connection holds a sender, so the channel ends when the last of them does.
    let (open, all_closed) = channel::<()>(1);
    while let Some(client) = shutdown.interrupt(listener.accept()).await {
        let (connection, open) = (greet(client?.0, tls.clone(), shutdown.clone()), open.clone());
        // An error here means only that the client has gone or is speaking something else.
        runtime::spawn(connection.map(move |_| drop(open))).detach();
    }
    drop((listener, open));
    let _ = timeout(GRACE_PERIOD, all_closed.recv()).await;
    Ok(())
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but is quick to build")]
fn load_tls(certificate: PathBuf, key: PathBuf) -> Result<TlsAcceptor> {
    let chain = CertificateDer::pem_file_iter(&certificate)
        .and_then(Iterator::collect)
        .map_err(|error| format!("cannot read certificates from {certificate:?}: {error}"))?;
    let secret = PrivateKeyDer::from_pem_file(&key)
        .map_err(|error| format!("cannot read a private key from {key:?}: {error}"))?;
    let config = ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(chain, secret)
        .map_err(|error| format!("cannot use {certificate:?} with {key:?}: {error}"))?;
    Ok(Arc::new(config).into())
}

fn run() -> Result<()> {
    let (mut address, mut tls) = (None, None);
    let mut args = lexopt::Parser::from_env();
    while let Some(arg) = args.next()? {
        match arg {
            Long("tls") => tls = Some(load_tls(args.value()?.into(), args.value()?.into())?),
            Value(value) if address.is_none() => address = Some(value.string()?),
            _ => return Err(format!("{}; {USAGE}", arg.unexpected()).into()),
        }
    }
    runtime::block_on(serve(address.as_deref().unwrap_or("127.0.0.1:1234"), tls))
}

fn main() -> ExitCode {
    if let Err(error) = run() {
        eprintln!("websocket: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
