//! Files in the page cache, and a filter between two pipes. Both runtimes read through a
//! `BufReader`. tokio writes through a `BufWriter`, as its docs advise; selio gathers writes itself.

use std::io::{Read, Write};
use std::path::Path;
use std::process::Stdio;
use std::thread;
use std::time::Instant;

use harness::{Result, Suite, Unit, nanos_each, on_tokio, pattern, role, time_each_async};

use crate::{Cores, beside_tokio};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

pub fn run(suite: &mut Suite) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = &folder.path().join("data");
    for (size, len) in [("4 KiB", 4 * KIB), ("16 MiB", 16 * MIB)] {
        let data = &pattern(len);
        beside_tokio(
            suite,
            (&format!("fs::write and fs::read, {size}"), "a file", Cores::All),
            async || {
                time_each_async(1, async || {
                    runtime::fs::write(path, data).await.unwrap();
                    assert!(runtime::fs::read(path).await.unwrap() == *data);
                    std::fs::remove_file(path).unwrap();
                })
                .await
            },
            async || {
                time_each_async(1, async || {
                    tokio::fs::write(path, data).await.unwrap();
                    assert!(tokio::fs::read(path).await.unwrap() == *data);
                    std::fs::remove_file(path).unwrap();
                })
                .await
            },
        );
    }
    for (size, len) in [("4 KiB", 4 * KIB), ("1 MiB", MIB)] {
        let (path, data) = (&folder.path().join("whole"), &pattern(len));
        std::fs::write(path, data).expect("room for a small file");
        beside_tokio(
            suite,
            (&format!("File opened and read to its end, {size}"), "a file", Cores::All),
            async || {
                time_each_async(1, async || {
                    let mut file = runtime::fs::File::open(path).await.unwrap();
                    let mut bytes = Vec::new();
                    file.read_to_end(&mut bytes).await.unwrap();
                    assert!(bytes == *data);
                })
                .await
            },
            async || {
                time_each_async(1, async || {
                    let mut file = tokio::fs::File::open(path).await.unwrap();
                    let mut bytes = Vec::new();
                    tokio::io::AsyncReadExt::read_to_end(&mut file, &mut bytes).await.unwrap();
                    assert!(bytes == *data);
                })
                .await
            },
        );
    }
    for (size, piece, pieces) in [("1 KiB", KIB, 256), ("1 MiB", MIB, 16)] {
        let data = &pattern(piece * pieces);
        beside_tokio(
            suite,
            (&format!("File written and read in pieces of {size}"), "a piece", Cores::All),
            async || {
                time_each_async(pieces, async || selio_file(path, data, piece).await.unwrap()).await
            },
            async || {
                time_each_async(pieces, async || tokio_file(path, data, piece).await.unwrap()).await
            },
        );
    }
    for (size, piece, pieces) in [("64 bytes", 64, 2048), ("64 KiB", 64 * KIB, 512)] {
        let data = &pattern(piece * pieces);
        suite
            .workload(format!("stdin to stdout in pieces of {size}"), Unit::time("a piece"))
            .contender("selio", || filter("selio", data, piece))
            .contender("tokio", || filter("tokio", data, piece))
            .target_best(1.0)
            .rounds(5)
            .run();
    }
}

async fn selio_file(path: &Path, data: &[u8], piece: usize) -> Result<()> {
    use futures::{AsyncReadExt, AsyncWriteExt};
    let mut file = runtime::fs::File::create(path).await?;
    for bytes in data.chunks(piece) {
        file.write_all(bytes).await?;
    }
    file.flush().await?;
    let mut file = futures::io::BufReader::new(runtime::fs::File::open(path).await?);
    let mut buffer = vec![0; piece];
    for bytes in data.chunks(piece) {
        file.read_exact(&mut buffer).await?;
        assert!(buffer == bytes);
    }
    Ok(std::fs::remove_file(path)?)
}

async fn tokio_file(path: &Path, data: &[u8], piece: usize) -> Result<()> {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let mut file = tokio::io::BufWriter::new(tokio::fs::File::create(path).await?);
    for bytes in data.chunks(piece) {
        file.write_all(bytes).await?;
    }
    file.flush().await?;
    let mut file = tokio::io::BufReader::new(tokio::fs::File::open(path).await?);
    let mut buffer = vec![0; piece];
    for bytes in data.chunks(piece) {
        file.read_exact(&mut buffer).await?;
        assert!(buffer == bytes);
    }
    Ok(std::fs::remove_file(path)?)
}

/// Sends `data` through a child that copies its input to its output, `piece` bytes at a time.
fn filter(name: &str, data: &[u8], piece: usize) -> Result<f64> {
    let mut command = role(name)?;
    command.arg(piece.to_string()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn()?;
    let (mut input, mut output) = child.stdin.take().zip(child.stdout.take()).ok_or("no pipes")?;
    let (start, mut buffer) = (Instant::now(), vec![0; 64 * KIB]);
    thread::scope(|scope| {
        scope.spawn(move || input.write_all(data).unwrap());
        for expected in data.chunks(buffer.len()) {
            output.read_exact(&mut buffer).unwrap();
            assert!(buffer == expected);
        }
    });
    let elapsed = start.elapsed();
    assert!(output.read(&mut buffer)? == 0 && child.wait()?.success());
    Ok(nanos_each(elapsed, data.len() / piece))
}

pub fn selio_filter(arguments: &[String]) -> Result<()> {
    use futures::{AsyncReadExt, AsyncWriteExt};
    let mut buffer = vec![0; arguments[0].parse()?];
    runtime::block_on(async {
        let mut input = futures::io::BufReader::new(runtime::io::stdin());
        let mut output = runtime::io::stdout();
        while let count @ 1.. = input.read(&mut buffer).await? {
            output.write_all(&buffer[..count]).await?;
        }
        Ok(output.flush().await?)
    })
}

pub fn tokio_filter(arguments: &[String]) -> Result<()> {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let mut buffer = vec![0; arguments[0].parse()?];
    on_tokio(async {
        let mut input = tokio::io::BufReader::new(tokio::io::stdin());
        let mut output = tokio::io::BufWriter::new(tokio::io::stdout());
        while let count @ 1.. = input.read(&mut buffer).await? {
            output.write_all(&buffer[..count]).await?;
        }
        Ok(output.flush().await?)
    })?
}
