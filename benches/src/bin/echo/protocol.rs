//! An echo server in asyncio's callback style, as `python/echo.py` is.

use harness::{Result, listen};
use runtime::net::TcpListener;
use runtime::protocol::{self, Protocol, Transport};
use runtime::server::Server;

struct Echo;

impl Protocol for Echo {
    fn data_received(&mut self, transport: &Transport, data: &[u8]) {
        transport.write(data);
    }
}

pub fn serve(_: &[String]) -> Result<()> {
    let server = Server::from_listener(TcpListener::from_std(listen()?)?);
    Ok(runtime::block_on(server.serve(|reader, writer| protocol::run(Echo, reader, writer)))?)
}
