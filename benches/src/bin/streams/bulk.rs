//! Servers that move bulk data one way: from memory, from a file, or from another socket.

use std::fs::File;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::rc::Rc;

use harness::{Result, listen};
use tokio::io::{AsyncSeekExt, AsyncWriteExt, BufReader};

use crate::clients::block;
use crate::servers::{selio_server, serve};

/// As many bytes of [`block`] as the argument says. Senders repeat them until the client leaves.
fn data(arguments: &[String]) -> Result<&'static [u8]> {
    let length = arguments.first().ok_or("no length")?.parse()?;
    Ok(block().iter().copied().cycle().take(length).collect::<Vec<_>>().leak())
}

fn file(arguments: &[String]) -> Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(data(arguments)?)?;
    Ok(file)
}

pub fn selio_write(arguments: &[String]) -> Result<()> {
    let data = data(arguments)?;
    Ok(runtime::block_on(selio_server()?.serve(move |_, mut writer| async move {
        loop {
            writer.write(data).await?;
        }
    }))?)
}

pub fn tokio_write(arguments: &[String]) -> Result<()> {
    let data = data(arguments)?;
    serve(|mut socket| async move {
        loop {
            socket.write_all(data).await?;
        }
    })
}

pub fn selio_file(arguments: &[String]) -> Result<()> {
    let file = Rc::new(file(arguments)?);
    Ok(runtime::block_on(selio_server()?.serve(move |_, mut writer| {
        let file = file.clone();
        async move {
            loop {
                runtime::io::sendfile(&mut writer, &file, ..).await?;
            }
        }
    }))?)
}

/// With `copy`, or with `copy_buf` through a buffer of the given size.
pub fn tokio_file(arguments: &[String], buffer: Option<usize>) -> Result<()> {
    let file = file(arguments)?;
    serve(|mut socket| {
        let file = file.try_clone().map(tokio::fs::File::from_std);
        async move {
            let mut file = BufReader::with_capacity(buffer.unwrap_or(1), file?);
            loop {
                file.rewind().await?;
                match buffer {
                    None => tokio::io::copy(file.get_mut(), &mut socket).await?,
                    Some(_) => tokio::io::copy_buf(&mut file, &mut socket).await?,
                };
            }
        }
    })
}

/// Copies its one client's input to the address in the last argument.
pub fn selio_copy(arguments: &[String]) -> Result<()> {
    let upstream: SocketAddr = arguments.last().ok_or("no upstream")?.parse()?;
    let listener = runtime::net::TcpListener::from_std(listen()?)?;
    Ok(runtime::block_on(async {
        let (mut client, _) = listener.accept().await?;
        let mut server = runtime::net::TcpStream::connect(upstream).await?;
        runtime::io::copy(&mut client, &mut server).await?;
        // Its CPU time is read after the copy, so it stays until it is stopped.
        std::future::pending::<io::Result<()>>().await
    })?)
}

pub fn tokio_copy(arguments: &[String]) -> Result<()> {
    let upstream: SocketAddr = arguments.last().ok_or("no upstream")?.parse()?;
    serve(|mut client| async move {
        let mut server = tokio::net::TcpStream::connect(upstream).await?;
        server.set_nodelay(true)?;
        tokio::io::copy(&mut client, &mut server).await.map(drop)
    })
}
