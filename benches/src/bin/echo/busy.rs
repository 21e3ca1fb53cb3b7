//! The `echo` example's server on a loop that spins briefly before it sleeps.

use std::io;
use std::time::Duration;

use futures::{AsyncReadExt, AsyncWriteExt};
use harness::{Result, listen};
use runtime::EventLoop;
use runtime::net::TcpListener;

use crate::BUFFER;

pub fn serve(_: &[String]) -> Result<()> {
    EventLoop::builder().busy_poll(Duration::from_micros(200)).build()?.block_on(async {
        let listener = TcpListener::from_std(listen()?)?;
        loop {
            let (mut stream, _) = listener.accept().await?;
            let echo = async move {
                let mut buffer = vec![0; BUFFER];
                while let count @ 1.. = stream.read(&mut buffer).await? {
                    stream.write_all(&buffer[..count]).await?;
                }
                io::Result::Ok(())
            };
            runtime::spawn(echo).detach();
        }
    })
}
