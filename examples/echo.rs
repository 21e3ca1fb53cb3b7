//! An echo server: a task for each client.
//!
//! Run `cargo run --release --example echo`, and talk to it with `nc localhost 1234`.

use std::process::ExitCode;
use std::{env, io};

use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, select};
use runtime::net::{TcpListener, TcpStream};
use runtime::signal::{Signal, Signals};

// ANCHOR: echo
async fn echo(mut stream: TcpStream) -> io::Result<()> {
    let mut buffer = vec![0; 16 * 1024];
    loop {
        match stream.read(&mut buffer).await? {
            0 => return Ok(()),
            len => stream.write_all(&buffer[..len]).await?,
        }
    }
}
// ANCHOR_END: echo

// ANCHOR: serve
async fn serve(address: &str) -> io::Result<()> {
    let listener = TcpListener::bind(address).await?;
    let mut stop = Signals::new([Signal::INT, Signal::TERM])?;
    println!("listening on {}", listener.local_addr()?);
    loop {
        let (stream, _) = select! {
            client = listener.accept().fuse() => client?,
            _ = stop.recv().fuse() => return Ok(()),
        };
        // An error here means only that the client has gone, so it is dropped and not reported.
        runtime::spawn(echo(stream).map(drop)).detach();
    }
}
// ANCHOR_END: serve

fn main() -> ExitCode {
    let args: Vec<_> = env::args_os().skip(1).collect();
    let result = match &args[..] {
        [] => runtime::block_on(serve("127.0.0.1:1234")),
        [address] => runtime::block_on(serve(&address.to_string_lossy())),
        _ => Err(io::Error::other("too many arguments; usage: echo [ADDR]")),
    };
    if let Err(error) = result {
        eprintln!("echo: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
