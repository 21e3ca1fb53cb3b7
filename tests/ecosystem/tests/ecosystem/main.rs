//! Other people's libraries, running on the loop over real sockets.

mod codecs;
mod examples;
mod fixtures;
mod http;
#[path = "../../../support/mod.rs"]
mod support;
mod tls;
mod tokio_reactor;
mod websockets;
