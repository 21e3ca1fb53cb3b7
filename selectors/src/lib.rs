//! CPython's `selectors` module in Rust: wait until some of many descriptors can be read or
//! written.
//!
//! A [`Selector`] holds file objects, each with the [`Events`] you are interested in and data of
//! your own. [`Selector::select`] sleeps until some are ready and lists them in a [`Ready`]. Every
//! [`Backend`] is level-triggered: a descriptor is listed in each round for as long as it stays
//! ready.
//!
//! ```
//! use selectors::{EVENT_READ, Ready, Selector};
//! use std::net::UdpSocket;
//!
//! let socket = UdpSocket::bind("127.0.0.1:0")?;
//! socket.set_nonblocking(true)?;
//! socket.send_to(b"ping", socket.local_addr()?)?;
//!
//! let mut selector = Selector::new()?;
//! selector.register(socket, EVENT_READ, "my data")?;
//!
//! let mut ready = Ready::new();
//! selector.select(&mut ready, None)?;
//! while let Some((fd, events)) = ready.next(&selector) {
//!     let key = selector.unregister(fd)?;
//!     assert_eq!((events, key.data), (EVENT_READ, "my data"));
//!     assert_eq!(key.fileobj.recv(&mut [0; 16])?, 4);
//! }
//! assert!(selector.is_empty());
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! Readiness is a hint: another reader may take the bytes first. Make what you register
//! non-blocking, and expect [`WouldBlock`](std::io::ErrorKind::WouldBlock).
//!
//! On Windows only sockets can be watched: there [`AsFd`] is std's `AsSocket`, and [`RawFd`] is
//! `RawSocket`.

mod backend;
mod error;
mod events;
mod ready;
mod selector;
#[allow(unsafe_code)]
mod sys;
mod table;
mod wakeup;

pub use backend::{Backend, ParseBackendError};
pub use error::{Error, RegisterError};
pub use events::{EVENT_READ, EVENT_WRITE, Events};
pub use ready::Ready;
pub use selector::{DefaultSelector, Selector};
#[doc(no_inline)]
pub use sys::{AsFd, RawFd};
pub use table::SelectorKey;
pub use wakeup::Wakeup;
