//! `Server` and `Shutdown`, and the examples that are built on them, with kind and hostile clients.

mod cores;
mod examples;
#[cfg(target_os = "linux")] // The server is watched through `/proc`.
mod hostile;
mod serving;
mod shutdown;
#[path = "../support/mod.rs"]
mod support;

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::time::Duration;

use runtime::server::Server;
use runtime::stream::{StreamReader, StreamWriter, open_unix_connection};
use tempfile::TempDir;

const SECOND: Duration = Duration::from_secs(1);

async fn echo(mut reader: StreamReader, mut writer: StreamWriter) -> io::Result<()> {
    while let Some(line) = reader.read_line().await? {
        writer.write_line(line).await?;
    }
    Ok(())
}

/// A client on the test's loop.
struct Client {
    reader: StreamReader,
    writer: StreamWriter,
}

impl From<(StreamReader, StreamWriter)> for Client {
    fn from((reader, writer): (StreamReader, StreamWriter)) -> Self {
        Self { reader, writer }
    }
}

impl Client {
    async fn ask(&mut self, line: &str) -> Option<String> {
        self.writer.write_line(line).await.unwrap();
        self.reader.read_line().await.unwrap()
    }

    async fn is_served(&mut self) -> bool {
        self.ask("ping").await.as_deref() == Some("ping")
    }
}

/// Where a Unix server listens. Its bytes arrive within the call that sends them, which tests in
/// virtual time need.
struct Place {
    path: PathBuf,
    _folder: TempDir,
}

impl Place {
    async fn bind() -> (Server, Self) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        (Server::bind_unix(&path).await.unwrap(), Self { path, _folder: folder })
    }

    async fn connect(&self) -> Client {
        open_unix_connection(&self.path).await.unwrap().into()
    }
}

/// A blocking client, for a server on another thread or in another process.
struct Caller(BufReader<TcpStream>);

impl Caller {
    fn connect(address: SocketAddr) -> Self {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_nodelay(true).unwrap();
        Self(BufReader::with_capacity(1024, socket))
    }

    fn socket(&self) -> &TcpStream {
        self.0.get_ref()
    }

    fn send(&self, bytes: impl AsRef<[u8]>) {
        self.socket().write_all(bytes.as_ref()).unwrap();
    }

    /// The next line with its ending, or nothing at the end.
    fn line(&mut self) -> Vec<u8> {
        let mut line = Vec::new();
        self.0.read_until(b'\n', &mut line).unwrap();
        line
    }

    fn check_echo(&mut self) {
        self.send("ping\n");
        assert_eq!(self.line(), b"ping\n");
    }

    /// Sends `chunk` again and again, until nothing has been taken for a while.
    fn flood(&self, chunk: &[u8]) {
        self.socket().set_write_timeout(Some(SECOND / 4)).unwrap();
        let chunks = (0..).take_while(|_| self.socket().write_all(chunk).is_ok());
        assert!(chunks.take(1 + (256 << 20) / chunk.len()).count() * chunk.len() < 256 << 20);
    }
}
