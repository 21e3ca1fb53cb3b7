//! The other runtimes' echo servers: a task a connection that reads and writes back, on one thread.

use std::io;

use harness::{Result, listen, on_monoio, on_tokio};

use crate::BUFFER;

pub fn tokio(_: &[String]) -> Result<()> {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    on_tokio(async {
        let listener = tokio::net::TcpListener::from_std(listen()?)?;
        loop {
            let (mut stream, _) = listener.accept().await?;
            tokio::spawn(async move {
                let mut buffer = vec![0; BUFFER];
                while let count @ 1.. = stream.read(&mut buffer).await? {
                    stream.write_all(&buffer[..count]).await?;
                }
                io::Result::Ok(())
            });
        }
    })?
}

pub fn smol(_: &[String]) -> Result<()> {
    use smol::io::{AsyncReadExt, AsyncWriteExt};

    let executor = smol::LocalExecutor::new();
    smol::block_on(executor.run(async {
        let listener = smol::Async::new(listen()?)?;
        loop {
            let (mut stream, _) = listener.accept().await?;
            let echo = async move {
                let mut buffer = vec![0; BUFFER];
                while let count @ 1.. = stream.read(&mut buffer).await? {
                    stream.write_all(&buffer[..count]).await?;
                }
                io::Result::Ok(())
            };
            executor.spawn(echo).detach();
        }
    }))
}

pub fn monoio(_: &[String]) -> Result<()> {
    use monoio::io::{AsyncReadRent, AsyncWriteRentExt};

    on_monoio(async {
        let listener = listen()?;
        listener.set_nonblocking(false)?;
        let listener = monoio::net::TcpListener::from_std(listener)?;
        loop {
            let (mut stream, _) = listener.accept().await?;
            monoio::spawn(async move {
                let mut buffer = Vec::with_capacity(BUFFER);
                loop {
                    let (read, filled) = stream.read(buffer).await;
                    if read? == 0 {
                        return io::Result::Ok(());
                    }
                    let (written, spent) = stream.write_all(filled).await;
                    written?;
                    buffer = spent;
                }
            });
        }
    })?
}
