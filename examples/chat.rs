//! A chat room: sends each line to every other client, and disconnects one that stays behind.
//!
//! A client leaves by ending its output. In a quiet room that cannot be told from a full close, so
//! keeping such a client would keep every departed one.
//!
//! Usage: `chat [ADDR]`

use std::pin::pin;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;
use std::{env, io};

use futures::future::{Either, select};
use runtime::server::{Server, Shutdown};
use runtime::stream::{StreamReader, StreamWriter};
use runtime::sync::{Broadcaster, Subscriber, broadcast};
use runtime::time::timeout;

/// How many lines the room keeps for its slowest listener. Beyond that, speakers wait.
const BACKLOG: usize = 256;
/// How long a client may leave its lines unread. The room itself waits for it only half as long.
const PATIENCE: Duration = Duration::from_secs(2);

// ANCHOR: room
#[derive(Clone)]
struct Message {
    speaker: u64,
    line: Rc<[u8]>,
}

async fn speak(me: u64, mut reader: StreamReader, room: Broadcaster<Message>) -> io::Result<()> {
    while let Some(line) = reader.read_line_bytes().await? {
        room.send(Message { speaker: me, line: line.into() }).await;
    }
    Ok(())
}

async fn listen(me: u64, mut writer: StreamWriter, mut room: Subscriber<Message>) {
    while let Some(Ok(message)) = room.recv().await {
        if writer.is_paused() && !makes_room(&mut writer).await {
            break;
        }
        if message.speaker != me && writer.write_line(message.line).await.is_err() {
            return;
        }
    }
    // It has missed a line, or soon would.
    writer.abort();
}

/// Waits in ten parts, so that a stop of the server's own uses up only one of them.
async fn makes_room(writer: &mut StreamWriter) -> bool {
    for _ in 0..10 {
        if timeout(PATIENCE / 10, writer.drain()).await.is_ok() {
            return true;
        }
    }
    false
}
// ANCHOR_END: room

async fn serve(address: &str) -> io::Result<()> {
    let server = Server::bind(address)
        .await?
        .shutdown_on(&Shutdown::on_signals()?)
        .grace_period(Duration::from_millis(500));
    println!("listening on {}", server.local_addr()?);

    let (room, mut clients) = (broadcast(BACKLOG), 0);
    server
        .serve(|reader, writer| {
            clients += 1;
            let (me, room, subscriber) = (clients, room.clone(), room.subscribe());
            async move {
                match select(pin!(speak(me, reader, room)), pin!(listen(me, writer, subscriber)))
                    .await
                {
                    Either::Left((left, _)) => left,
                    // What a client said before it went still reaches the others.
                    Either::Right(((), speaking)) => speaking.await,
                }
            }
        })
        .await
}

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let outcome = match &arguments[..] {
        [] => runtime::block_on(serve("127.0.0.1:1234")),
        [address] => runtime::block_on(serve(&address.to_string_lossy())),
        _ => Err(io::Error::other("usage: chat [ADDR]")),
    };
    if let Err(error) = outcome {
        eprintln!("chat: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
