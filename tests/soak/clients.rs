//! Clients that stall, half-close, vanish and reset. Each byte that comes back must be the next
//! one sent, and a client that stays must get them all and then a clean end.

use std::net::SocketAddr;
use std::time::Duration;

use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, join};
use runtime::net::TcpStream;
use runtime::stream::split;
use runtime::time::sleep;

use crate::dice::Dice;
use crate::servers::Servers;
use crate::spell::Spell;

const CLIENTS: usize = 8;
/// A closed connection holds its port for a minute. At this pace they hold a few thousand at most.
const PACE: Duration = Duration::from_millis(100);

pub async fn run(mut spell: Spell) {
    let servers = Servers::start(&mut spell.dice).await;
    let addresses = servers.addresses;
    let episode = async move |mut dice: Dice| {
        join!(visit(addresses[dice.below(addresses.len())], dice), sleep(PACE));
    };
    spell.repeat(CLIENTS, episode).await;
    servers.stop().await;
}

/// Whether `report` tells of output whose reader had left.
pub fn explains(report: &str) -> bool {
    report.contains("writing to a stream")
        && ["reset", "Broken pipe", "not connected"].iter().any(|cause| report.contains(cause))
}

async fn visit(address: SocketAddr, mut dice: Dice) {
    let socket = TcpStream::connect(address).await.unwrap();
    let script = dice.fork();
    match dice.below(8) {
        0 | 1 => converse(&socket, &socket, script).await,
        2 | 3 => {
            let (reader, writer) = split(socket);
            converse(reader, writer, script).await;
        }
        4 => drop(dice.cut_short(converse(&socket, &socket, script)).await),
        5 => {
            let (reader, writer) = split(socket);
            dice.cut_short(converse(reader, writer, script)).await;
        }
        6 => {
            socket.options().set_linger(Some(Duration::ZERO)).unwrap();
            dice.cut_short(converse(&socket, &socket, script)).await;
        }
        _ => {
            let (mut reader, mut writer) = split(socket);
            dice.cut_short(converse(&mut reader, &mut writer, script)).await;
            writer.abort();
        }
    }
}

/// Has some messages echoed, and half-closes while the last is still on its way.
async fn converse(
    mut reader: impl AsyncRead + Unpin,
    mut writer: impl AsyncWrite + Unpin,
    mut dice: Dice,
) {
    for left in (0..dice.size(5)).rev() {
        let (message, mut other_dice) = (dice.bytes(20), dice.fork());
        let sending = async {
            send(&mut writer, message, &mut other_dice).await;
            if left == 0 {
                writer.close().await.unwrap();
            }
        };
        join!(sending, expect(&mut reader, message, &mut dice));
    }
    assert_eq!(reader.read(&mut [0]).await.unwrap(), 0, "more came back than was sent");
}

async fn send(writer: &mut (impl AsyncWrite + Unpin), mut rest: &[u8], dice: &mut Dice) {
    while !rest.is_empty() {
        let piece = &rest[..dice.size(20).min(rest.len())];
        rest = &rest[dice.pester(async || writer.write(piece).await).await.unwrap()..];
        stall(dice).await;
    }
}

async fn expect(reader: &mut (impl AsyncRead + Unpin), mut rest: &[u8], dice: &mut Dice) {
    let mut buffer = vec![0; rest.len()];
    while !rest.is_empty() {
        stall(dice).await;
        let room = &mut buffer[..dice.size(20).min(rest.len())];
        let count = dice.pester(async || reader.read(room).await).await.unwrap();
        assert!(count > 0, "the echo ended {} bytes early", rest.len());
        assert!(room[..count] == rest[..count], "wrong bytes, {} from the end", rest.len());
        rest = &rest[count..];
    }
}

async fn stall(dice: &mut Dice) {
    if dice.one_in(4) {
        dice.pause().await;
    }
}
