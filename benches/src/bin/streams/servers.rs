//! The servers that the examples compete with, each as its runtime's documentation would have it.

use std::io;
use std::sync::Arc;

use harness::{Result, Role, listen, on_tokio};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, BufWriter};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::broadcast;

use crate::clients::{DOWNLOAD, block};
use crate::{bulk, receive};

pub const ROLES: &[Role] = &[
    ("lines", |_| serve(lines)),
    ("tuned-lines", |_| serve(|socket| tuned_lines(socket, None))),
    ("stamp", |_| stamp()),
    ("proxy", |arguments| proxy(arguments, None)),
    ("tuned-proxy", |arguments| proxy(arguments, Some(256 << 10))),
    ("chat", |_| chat()),
    ("download", |_| serve(download)),
    ("selio-download", |_| selio_download()),
    ("write", bulk::tokio_write),
    ("selio-write", bulk::selio_write),
    ("file", |arguments| bulk::tokio_file(arguments, None)),
    ("tuned-file", |arguments| bulk::tokio_file(arguments, Some(256 << 10))),
    ("selio-file", bulk::selio_file),
    ("receive", receive::tokio),
    ("selio-receive", receive::selio),
    ("copy", bulk::tokio_copy),
    ("selio-copy", bulk::selio_copy),
];

pub fn serve<F>(handler: impl FnMut(TcpStream) -> F) -> Result<()>
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    on_tokio(accept(handler))?
}

async fn accept<F>(mut handler: impl FnMut(TcpStream) -> F) -> Result<()>
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let listener = TcpListener::from_std(listen()?)?;
    loop {
        tokio::spawn(handler(listener.accept().await?.0));
    }
}

/// Answers as the `prefork` example does, on two threads.
fn stamp() -> Result<()> {
    let prefix: &str = format!("{} ", std::process::id()).leak();
    let threads =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    threads?.block_on(accept(|socket| tuned_lines(socket, Some(prefix))))
}

async fn lines(mut socket: TcpStream) -> io::Result<()> {
    let (reader, mut writer) = socket.split();
    let mut lines = BufReader::new(reader).lines();
    while let Some(mut line) = lines.next_line().await? {
        line.push('\n');
        writer.write_all(line.as_bytes()).await?;
    }
    Ok(())
}

/// Reuses one line, checks no UTF-8, and flushes only when it has no more input at hand.
async fn tuned_lines(mut socket: TcpStream, prefix: Option<&str>) -> io::Result<()> {
    let (reader, writer) = socket.split();
    let (mut reader, mut writer) = (BufReader::new(reader), BufWriter::new(writer));
    let mut line = Vec::new();
    while reader.read_until(b'\n', &mut line).await? > 0 {
        if let Some(prefix) = prefix {
            writer.write_all(prefix.as_bytes()).await?;
        }
        writer.write_all(&line).await?;
        line.clear();
        if reader.buffer().is_empty() {
            writer.flush().await?;
        }
    }
    writer.flush().await
}

fn proxy(arguments: &[String], buffer: Option<usize>) -> Result<()> {
    let upstream: std::net::SocketAddr = arguments.last().ok_or("no upstream")?.parse()?;
    serve(|mut client| async move {
        let server = &mut TcpStream::connect(upstream).await?;
        server.set_nodelay(true)?;
        match buffer {
            None => tokio::io::copy_bidirectional(&mut client, server).await,
            Some(size) => {
                tokio::io::copy_bidirectional_with_sizes(&mut client, server, size, size).await
            }
        }
        .map(drop)
    })
}

fn chat() -> Result<()> {
    let (room, mut clients) = (broadcast::Sender::<(u64, Arc<str>)>::new(256), 0);
    serve(|mut socket| {
        clients += 1;
        let (me, room, mut heard) = (clients, room.clone(), room.subscribe());
        async move {
            let (reader, mut writer) = socket.split();
            let mut lines = BufReader::new(reader).lines();
            loop {
                tokio::select! {
                    line = lines.next_line() => match line? {
                        Some(line) => _ = room.send((me, (line + "\n").into())),
                        None => return Ok(()),
                    },
                    message = heard.recv() => match message.map_err(io::Error::other)? {
                        (speaker, _) if speaker == me => {}
                        (_, line) => writer.write_all(line.as_bytes()).await?,
                    },
                }
            }
        }
    })
}

/// Echoes lines, but answers [`DOWNLOAD`] with blocks without end.
async fn download(mut socket: TcpStream) -> io::Result<()> {
    let (reader, mut writer) = socket.split();
    let mut lines = BufReader::new(reader).lines();
    while let Some(line) = lines.next_line().await? {
        if line == DOWNLOAD {
            loop {
                writer.write_all(block()).await?;
            }
        }
        writer.write_all((line + "\n").as_bytes()).await?;
    }
    Ok(())
}

pub fn selio_server() -> Result<runtime::server::Server> {
    Ok(runtime::server::Server::from_listener(runtime::net::TcpListener::from_std(listen()?)?))
}

fn selio_download() -> Result<()> {
    Ok(runtime::block_on(selio_server()?.serve(|mut reader, mut writer| async move {
        while let Some(line) = reader.read_line().await? {
            if line == DOWNLOAD {
                loop {
                    writer.write(block()).await?;
                }
            }
            writer.write_line(line).await?;
        }
        Ok(())
    }))?)
}
