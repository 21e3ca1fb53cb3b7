//! Connecting without blocking: to one address, and to the first of several that answers.
//! Success means connected, and every attempt that did not win is closed.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use socket2::{SockAddr, SockRef, Socket};

use super::address::Target;
use super::open::adopt;
use crate::io::Async;
use crate::poll_budget;
use crate::sys::net::is_in_progress;
use crate::time::timeout;

/// How long an attempt has to itself before the next one starts, as RFC 8305 recommends.
const HEAD_START: Duration = Duration::from_millis(250);

/// Connects `socket` to `address`.
pub(super) async fn connect<T: From<Socket> + AsFd + 'static>(
    socket: Socket,
    address: &SockAddr,
) -> io::Result<Async<T>> {
    poll_fn(poll_budget).await;
    let mut backoff = super::backoff();
    loop {
        match socket.connect(address) {
            Ok(()) => return Ok(adopt(socket)),
            Err(error) if is_in_progress(&error) => break,
            // A Unix listener's queue is full. Nothing was started, and no event will come.
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => backoff.pause().await,
            Err(error) => return Err(error),
        }
    }
    // On loopback the handshake is over already, so asking first saves a trip through the selector.
    let stream = adopt::<T>(socket);
    stream.write_with(|stream| handshake_outcome(&SockRef::from(stream))).await?;
    Ok(stream)
}

/// A socket with a peer is connected, and one with an error has failed. Otherwise it is too early.
fn handshake_outcome(socket: &Socket) -> io::Result<()> {
    if socket.peer_addr().is_ok() {
        return Ok(());
    }
    Err(socket.take_error()?.unwrap_or(io::ErrorKind::WouldBlock.into()))
}

/// Makes an attempt on each address of `target` until one succeeds. The next starts when one
/// fails or the latest has had its head start, and the earlier ones go on meanwhile.
pub(super) async fn stagger<T>(
    target: &Target<'_>,
    attempt: impl AsyncFn(SocketAddr) -> io::Result<T>,
) -> io::Result<T> {
    let attempt = async |address| attempt(address).await.map_err(|error| (address, error));
    let mut waiting = alternate_families(target.resolve().await?).into_iter();
    let mut running = FuturesUnordered::new();
    let mut failures = Vec::new();
    loop {
        running.extend(waiting.next().map(&attempt));
        let finished = match waiting.len() {
            0 => Ok(running.next().await),
            _ => timeout(HEAD_START, running.next()).await,
        };
        match finished {
            Ok(Some(Ok(connection))) => return Ok(connection),
            Ok(Some(Err(failure))) => failures.push(failure),
            Ok(None) => return target.fail("connect to", failures),
            Err(_elapsed) => {}
        }
    }
}

/// Takes IPv6 and IPv4 in turns, starting as the resolver did and keeping each family's order, so
/// that a family that is broken here costs one head start and not one an address.
fn alternate_families(addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    let preferred = addresses.first().map(SocketAddr::is_ipv6);
    let mut seen = [0, 0];
    let mut turns = Vec::from_iter(addresses.into_iter().map(|address| {
        let family = usize::from(Some(address.is_ipv6()) != preferred);
        seen[family] += 1;
        ((seen[family], family), address)
    }));
    turns.sort_by_key(|&(turn, _)| turn);
    turns.into_iter().map(|(_, address)| address).collect()
}
