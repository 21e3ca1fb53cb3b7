//! Turns a loop by hand, one tick at a time, and shows what runs in each.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::time::Duration;

use runtime::{EndOfTick, EventLoop};

struct Flush;

impl EndOfTick for Flush {
    fn run(self: Rc<Self>) {
        println!("  the end of the tick");
    }
}

fn main() -> io::Result<()> {
    let event_loop = EventLoop::builder().virtual_time().build()?;
    let (socket, mut peer) = UnixStream::pair()?;
    socket.set_nonblocking(true)?;
    let socket = Rc::new(socket);

    // ANCHOR: turns
    event_loop.at_end_of_tick(Rc::new(Flush));
    event_loop.call_later(Duration::from_secs(60), || println!("  a timer, a minute later"));
    event_loop.call_later(Duration::ZERO, || println!("  a timer that was due"));
    event_loop.add_reader(&socket.clone(), move || {
        println!("  a reader, which got {:?}", (&*socket).read(&mut [0; 16]));
    })?;
    event_loop.call_soon(|| {
        println!("  a callback that was queued");
        EventLoop::current().call_soon(|| println!("  a callback queued during the tick"));
    });
    peer.write_all(b"ping")?;

    for tick in 1..=2 {
        println!("tick {tick}");
        event_loop.run_once();
    }
    // ANCHOR_END: turns
    Ok(())
}
