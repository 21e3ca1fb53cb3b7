//! Servers that take uploads, in frames or whole, and the client that measures them.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::process::Command;
use std::time::Instant;

use harness::{Core, Result, Server, nanos_each, pin, sample_time};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};

use crate::clients::{block, connect};
use crate::servers::{selio_server, serve};

/// One connection's upload is this many copies of [`block`].
pub const MEBIBYTES: usize = 12;

/// The size of a frame, which divides a block or an upload. With none, the upload is read whole.
fn frame_size(arguments: &[String]) -> Result<Option<usize>> {
    Ok(arguments.first().map(|size| size.parse()).transpose()?)
}

/// Checks the part of an upload that begins at `offset`, and gives the offset after it.
fn checked(offset: usize, bytes: &[u8]) -> usize {
    let expected = &block()[offset % block().len()..];
    assert!(bytes.chunks(block().len()).all(|part| expected.starts_with(part)), "a wrong byte");
    offset + bytes.len()
}

pub fn selio(arguments: &[String]) -> Result<()> {
    let size = frame_size(arguments)?;
    Ok(runtime::block_on(selio_server()?.serve(move |mut reader, mut writer| async move {
        let (mut bytes, mut count) = (vec![0; size.unwrap_or(0)], 0);
        while count < MEBIBYTES << 20 {
            match size {
                Some(_) => reader.read_exact(&mut bytes).await?,
                None => assert_ne!(reader.read_to_end(&mut bytes).await?, 0),
            }
            count = checked(count, &bytes);
        }
        assert_eq!(count, MEBIBYTES << 20);
        writer.write(b"ok").await
    }))?)
}

/// Its buffer is as large as selio's.
pub fn tokio(arguments: &[String]) -> Result<()> {
    let size = frame_size(arguments)?;
    serve(|socket| async move {
        let mut socket = BufReader::with_capacity(64 << 10, socket);
        let (mut bytes, mut count) = (vec![0; size.unwrap_or(0)], 0);
        while count < MEBIBYTES << 20 {
            match size {
                Some(_) => _ = socket.read_exact(&mut bytes).await?,
                None => assert_ne!(socket.read_to_end(&mut bytes).await?, 0),
            }
            count = checked(count, &bytes);
        }
        assert_eq!(count, MEBIBYTES << 20);
        socket.write_all(b"ok").await
    })
}

/// The nanoseconds of CPU that `receiver` spends on a KiB. The first upload only warms up.
pub fn cost(receiver: &mut Command, frame: Option<usize>) -> Result<f64> {
    let receiver = Server::start(receiver.args(frame.map(|size| size.to_string())))?;
    let _pinned = pin(Core::Load);
    let upload = || -> Result<()> {
        let (mut socket, mut answer) = (connect(receiver.addr)?, String::new());
        (0..MEBIBYTES).try_for_each(|_| socket.write_all(block()))?;
        socket.shutdown(Shutdown::Write)?;
        socket.read_to_string(&mut answer)?;
        if answer == "ok" { Ok(()) } else { Err("the server did not take the upload".into()) }
    };
    upload()?;
    let (start, before, mut uploads) = (Instant::now(), receiver.cpu_time()?, 0);
    while start.elapsed() < sample_time() {
        upload()?;
        uploads += 1;
    }
    Ok(nanos_each(receiver.cpu_time()? - before, (uploads * MEBIBYTES) << 10))
}
