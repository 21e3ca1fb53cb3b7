//! Echo servers, one in each style. Each sends back all that it gets, and ends its output when its
//! client has. Their send buffers are small, so that a client which stalls soon blocks them.

use std::io;
use std::net::SocketAddr;

use futures::future::join_all;
use futures::{AsyncReadExt, AsyncWriteExt};
use runtime::io::copy_bidirectional;
use runtime::net::{TcpListener, TcpStream};
use runtime::protocol::{self, Protocol, Transport};
use runtime::server::{Server, Shutdown};
use runtime::stream::{StreamReader, StreamWriter};
use runtime::{Task, spawn};

use crate::dice::Dice;

pub struct Servers {
    pub addresses: [SocketAddr; 4],
    shutdown: Shutdown,
    tasks: [Task<io::Result<()>>; 4],
}

impl Servers {
    pub async fn start(dice: &mut Dice) -> Self {
        let listeners = [listen().await, listen().await, listen().await, listen().await];
        let addresses = listeners.each_ref().map(|listener| listener.local_addr().unwrap());
        let [streams, callbacks, bare, relay] = listeners;
        let shutdown = Shutdown::new();
        let server = |listener| Server::from_listener(listener).shutdown_on(&shutdown);
        let [mut stream_dice, mut bare_dice, mut relay_dice] = [(); 3].map(|()| dice.fork());
        let tasks = [
            spawn(
                server(streams)
                    .max_connections(dice.size(3))
                    .serve(move |reader, writer| echo_streams(reader, writer, stream_dice.fork())),
            ),
            spawn(server(callbacks).serve(|reader, writer| protocol::run(Echo, reader, writer))),
            spawn(accept(bare, shutdown.clone(), move |socket| echo(socket, bare_dice.fork()))),
            spawn(accept(relay, shutdown.clone(), move |socket| {
                pass_on(socket, addresses[relay_dice.below(3)])
            })),
        ];
        Self { addresses, shutdown, tasks }
    }

    pub async fn stop(self) {
        self.shutdown.trigger();
        join_all(self.tasks).await.into_iter().for_each(Result::unwrap);
    }
}

async fn listen() -> TcpListener {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    listener.options().set_send_buffer_size(64 << 10).unwrap();
    listener
}

/// Nothing cancels these handlers, so one that misses the end of its connection stays on the loop.
async fn accept<F: Future<Output = io::Result<()>> + 'static>(
    listener: TcpListener,
    shutdown: Shutdown,
    mut handler: impl FnMut(TcpStream) -> F,
) -> io::Result<()> {
    while let Some(accepted) = shutdown.interrupt(listener.accept()).await {
        let handling = handler(accepted?.0);
        // A client that stays to the end finds out for itself if its handler failed.
        spawn(async { drop(handling.await) }).detach();
    }
    Ok(())
}

async fn echo_streams(
    mut reader: StreamReader,
    mut writer: StreamWriter,
    mut dice: Dice,
) -> io::Result<()> {
    let mut buffer = vec![0; 1024 * dice.size(7)];
    loop {
        match dice.pester(async || reader.read(&mut buffer).await).await? {
            0 if dice.one_in(2) => return writer.close().await,
            0 => return Ok(()),
            count => writer.write(&buffer[..count]).await?,
        }
    }
}

struct Echo;

impl Protocol for Echo {
    fn data_received(&mut self, transport: &Transport, data: &[u8]) {
        transport.write(data);
    }
}

async fn echo(mut socket: TcpStream, mut dice: Dice) -> io::Result<()> {
    let mut buffer = vec![0; 1024 * dice.size(7)];
    loop {
        match dice.pester(async || socket.read(&mut buffer).await).await? {
            0 => return Ok(()),
            count => socket.write_all(&buffer[..count]).await?,
        }
    }
}

async fn pass_on(mut client: TcpStream, target: SocketAddr) -> io::Result<()> {
    let mut server = TcpStream::connect(target).await?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}
