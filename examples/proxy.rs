//! A TCP proxy: relays each client to the upstream server, with half-close carried across.
//!
//! Usage: `proxy ADDR UPSTREAM`

use std::net::SocketAddr;
use std::process::ExitCode;
use std::rc::Rc;
use std::{env, io};

use runtime::io::copy_bidirectional;
use runtime::net::{TcpListener, TcpStream, resolve};
use runtime::server::Shutdown;

// ANCHOR: relay
async fn relay(mut client: TcpStream, upstream: Rc<[SocketAddr]>) -> io::Result<()> {
    let mut server = TcpStream::connect(&*upstream).await?;
    // A side that hangs up is no news, and the other side is told of it.
    let _ = copy_bidirectional(&mut client, &mut server).await;
    Ok(())
}
// ANCHOR_END: relay

async fn serve(address: &str, upstream: &str) -> io::Result<()> {
    // Looking the name up once, before serving, also catches a bad argument early.
    let upstream: Rc<[_]> = resolve(upstream).await?.into();
    let listener = TcpListener::bind(address).await?;
    let shutdown = Shutdown::on_signals()?;
    println!("listening on {}", listener.local_addr()?);

    while let Some(accepted) = shutdown.interrupt(listener.accept()).await {
        let (client, _) = accepted?;
        runtime::spawn(relay(client, upstream.clone())).detach();
    }
    Ok(())
}

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let outcome = match &arguments[..] {
        [address, upstream] => {
            runtime::block_on(serve(&address.to_string_lossy(), &upstream.to_string_lossy()))
        }
        _ => Err(io::Error::other("usage: proxy ADDR UPSTREAM")),
    };
    if let Err(error) = outcome {
        eprintln!("proxy: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
