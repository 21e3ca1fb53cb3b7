//! From what the user wrote to IP addresses. A literal is parsed on the spot; only a host name
//! goes to the system's resolver, on another thread.

use std::future::poll_fn;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use crate::error::Context;
use crate::{ThreadPool, poll_budget};

/// Something that names IP addresses and a port: `"example.com:80"`, `"[::1]:80"`,
/// `("localhost", 80)`, a [`SocketAddr`], or a list of `SocketAddr`s.
///
/// It stands in for [`std::net::ToSocketAddrs`], whose lookups would block the loop, and cannot be
/// implemented outside this crate.
pub trait ToSocketAddrs {
    #[doc(hidden)]
    fn to_target(&self) -> io::Result<Target<'_>>;
}

/// An address that is parsed but not yet looked up.
pub enum Target<'a> {
    One(SocketAddr),
    List(&'a [SocketAddr]),
    Name(&'a str, u16),
}

/// The addresses that `address` names, at least one, in the system's order of preference. This is
/// asyncio's `getaddrinfo`. A literal address starts no thread.
///
/// Fails with `InvalidInput` if `address` is malformed, and with the resolver's error if the name
/// is unknown. If cancelled, the lookup ends on its own thread, and nothing waits for it.
pub async fn resolve(address: impl ToSocketAddrs) -> io::Result<Vec<SocketAddr>> {
    address.to_target()?.resolve().await
}

impl Target<'_> {
    pub(super) async fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        poll_fn(poll_budget).await;
        let addresses = match *self {
            Self::One(address) => vec![address],
            Self::List(addresses) => addresses.to_vec(),
            Self::Name(host, port) => {
                let name = (host.to_owned(), port);
                let lookup = move || std::net::ToSocketAddrs::to_socket_addrs(&name);
                // Not `spawn_blocking`: shutdown would cancel its task, even under a cleanup task.
                let found = async { ThreadPool::current().try_run(lookup)?.await }.await;
                found.context(|| format!("cannot resolve {host:?}"))?.collect()
            }
        };
        if addresses.is_empty() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "the address list is empty"));
        }
        Ok(addresses)
    }

    /// What `attempt` gives for the first address on which it succeeds.
    pub(super) async fn try_each<T>(
        &self,
        verb: &str,
        mut attempt: impl FnMut(SocketAddr) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut failures = Vec::new();
        for address in self.resolve().await? {
            match attempt(address) {
                Ok(value) => return Ok(value),
                Err(error) => failures.push((address, error)),
            }
        }
        self.fail(verb, failures)
    }

    /// One error that tells what became of each address. `failures` is not empty.
    pub(super) fn fail<T>(
        &self,
        verb: &str,
        mut failures: Vec<(SocketAddr, io::Error)>,
    ) -> io::Result<T> {
        // An address of a family that this host cannot use says least about what is wrong.
        use io::ErrorKind::{AddrInUse, ConnectionRefused, PermissionDenied};
        failures.sort_by_key(|(_, error)| {
            !matches!(error.kind(), AddrInUse | ConnectionRefused | PermissionDenied)
        });
        let (address, error) = failures.remove(0);
        Err(error).context(|| {
            let name = match self {
                Self::Name(host, _) => format!("{host} at "),
                _ => String::new(),
            };
            let others: String =
                failures.iter().map(|(other, error)| format!("{other}: {error}; nor ")).collect();
            format!("cannot {verb} {name}{others}{address}")
        })
    }
}

fn host_and_port(host: &str, port: u16) -> Result<Target<'_>, &'static str> {
    let host = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(host);
    match host.parse() {
        Ok(ip) => Ok(Target::One(SocketAddr::new(ip, port))),
        Err(_) if host.is_empty() => Err("the host is missing (0.0.0.0 is every interface)"),
        Err(_) if host.contains(char::is_whitespace) => Err("the host has white space in it"),
        Err(_) => Ok(Target::Name(host, port)),
    }
}

fn parse(text: &str) -> Result<Target<'_>, &'static str> {
    if let Ok(address) = text.parse() {
        return Ok(Target::One(address));
    }
    let (host, port) = text.rsplit_once(':').ok_or("expected HOST:PORT")?;
    if host.contains(':') && !(host.starts_with('[') && host.ends_with(']')) {
        return Err("expected HOST:PORT, or [ADDRESS]:PORT for IPv6");
    }
    host_and_port(host, port.parse().map_err(|_| "the port must be a number from 0 to 65535")?)
}

fn invalid(text: &str, reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, format!("invalid address {text:?}: {reason}"))
}

impl ToSocketAddrs for str {
    fn to_target(&self) -> io::Result<Target<'_>> {
        // An address read from a file or a terminal may still have its line ending.
        parse(self.trim()).map_err(|reason| invalid(self, reason))
    }
}

impl ToSocketAddrs for String {
    fn to_target(&self) -> io::Result<Target<'_>> {
        self.as_str().to_target()
    }
}

impl ToSocketAddrs for (&str, u16) {
    fn to_target(&self) -> io::Result<Target<'_>> {
        host_and_port(self.0.trim(), self.1).map_err(|reason| invalid(self.0, reason))
    }
}

impl ToSocketAddrs for (String, u16) {
    fn to_target(&self) -> io::Result<Target<'_>> {
        host_and_port(self.0.trim(), self.1).map_err(|reason| invalid(&self.0, reason))
    }
}

impl ToSocketAddrs for [SocketAddr] {
    fn to_target(&self) -> io::Result<Target<'_>> {
        Ok(Target::List(self))
    }
}

impl<const N: usize> ToSocketAddrs for [SocketAddr; N] {
    fn to_target(&self) -> io::Result<Target<'_>> {
        Ok(Target::List(self))
    }
}

impl ToSocketAddrs for Vec<SocketAddr> {
    fn to_target(&self) -> io::Result<Target<'_>> {
        Ok(Target::List(self))
    }
}

impl<T: ToSocketAddrs + ?Sized> ToSocketAddrs for &T {
    fn to_target(&self) -> io::Result<Target<'_>> {
        T::to_target(self)
    }
}

macro_rules! literal {
    ($($literal:ty),*) => {$(
        impl ToSocketAddrs for $literal {
            #[inline]
            fn to_target(&self) -> io::Result<Target<'_>> {
                Ok(Target::One(SocketAddr::from(*self)))
            }
        }
    )*};
}

literal!(SocketAddr, SocketAddrV4, SocketAddrV6, (IpAddr, u16), (Ipv4Addr, u16), (Ipv6Addr, u16));
