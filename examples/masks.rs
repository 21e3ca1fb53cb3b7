//! Adds and removes a reader and a writer on one socket. Run it under `strace` to see each change
//! of the mask become one system call.

use std::io;
use std::os::unix::net::UnixStream;
use std::rc::Rc;

use runtime::{EventLoop, Events};

fn main() -> io::Result<()> {
    let event_loop = EventLoop::new()?;
    let (socket, _peer) = UnixStream::pair()?;
    // ANCHOR: masks
    let socket = Rc::new(socket);
    let show = |after: &str| {
        let mask = event_loop.interest(&socket).unwrap_or(Events::NONE);
        println!("after {after}: {mask}");
    };
    event_loop.add_reader(&socket, || {})?;
    show("add_reader");
    event_loop.add_writer(&socket, || {})?;
    show("add_writer");
    event_loop.add_writer(&socket, || {})?;
    show("a second add_writer");
    event_loop.remove_reader(&socket);
    show("remove_reader");
    event_loop.remove_writer(&socket);
    show("remove_writer");
    // ANCHOR_END: masks
    Ok(())
}
