//! `Protocol`: the order of its calls, and pausing in both directions.

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::time::Duration;

use futures::{AsyncReadExt, AsyncWriteExt, join};
use runtime::protocol::{self, Protocol, Transport};
use runtime::server::Server;
use runtime::stream::{StreamReader, StreamWriter, open_connection};
use runtime::time::{sleep, timeout};
use runtime::{Task, spawn};

use crate::peers::*;
use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);

// ANCHOR: echo
struct Echo;

impl Protocol for Echo {
    fn data_received(&mut self, transport: &Transport, data: &[u8]) {
        transport.write(data);
    }
}

async fn serve_echo(server: Server) -> io::Result<()> {
    server.serve(|reader, writer| protocol::run(Echo, reader, writer)).await
}
// ANCHOR_END: echo

/// Notes each call, and lets the test use its transport.
#[derive(Clone, Default)]
struct Spy {
    calls: Rc<RefCell<Vec<String>>>,
    transport: Rc<RefCell<Option<Transport>>>,
    stays_open: bool,
}

impl Spy {
    async fn run(
        &self,
        reader: StreamReader,
        writer: StreamWriter,
    ) -> (Task<io::Result<()>>, Transport) {
        let running = spawn(protocol::run(self.clone(), reader, writer));
        ticks(2).await;
        (running, self.transport.take().unwrap())
    }

    fn note(&self, call: impl Into<String>) {
        self.calls.borrow_mut().push(call.into());
    }

    fn calls(&self) -> String {
        self.calls.borrow().join(", ")
    }
}

impl Protocol for Spy {
    fn connection_made(&mut self, transport: &Transport) {
        self.transport.replace(Some(transport.clone()));
        self.note("made");
    }

    fn data_received(&mut self, _: &Transport, data: &[u8]) {
        self.note(String::from_utf8_lossy(data));
    }

    fn eof_received(&mut self, _: &Transport) -> bool {
        self.note("eof");
        self.stays_open
    }

    fn pause_writing(&mut self, _: &Transport) {
        self.note("pause");
    }

    fn resume_writing(&mut self, _: &Transport) {
        self.note("resume");
    }

    fn connection_lost(&mut self, error: Option<&io::Error>) {
        self.note(format!("lost {:?}", error.map(io::Error::kind)));
    }
}

#[test]
fn a_server_can_run_a_protocol() {
    on_every_backend(async || {
        let server = Server::bind("127.0.0.1:0").await.unwrap();
        let (reader, mut writer) = open_connection(server.local_addr().unwrap()).await.unwrap();
        let (_serving, bytes) = (spawn(serve_echo(server)), pattern(HUGE));
        let writing = async {
            writer.write(&bytes).await.unwrap();
            writer.write_eof().await.unwrap();
        };
        join!(writing, expect(reader, &bytes));
    });
}

#[test]
fn the_calls_come_in_order_and_the_end_of_input_closes() {
    on_every_backend(async || {
        let (spy, (reader, writer, mut far)) = (Spy::default(), over_unix());
        let (running, transport) = spy.run(reader, writer).await;
        transport.write("greeting");
        far.write_all(b"data").await.unwrap();
        far.close().await.unwrap();
        running.await.unwrap();
        assert_eq!(spy.calls(), "made, data, eof, lost None");
        assert!(transport.is_closing() && transport.connection().is_closed());
        transport.write("ignored");
        expect(far, b"greeting").await;
    });
}

#[test]
fn a_protocol_may_write_after_the_end_of_input() {
    in_virtual_time(async || {
        let (spy, (reader, writer, mut far)) =
            (Spy { stays_open: true, ..Spy::default() }, over_unix());
        let (running, transport) = spy.run(reader, writer).await;
        far.close().await.unwrap();
        sleep(SECOND).await;
        transport.write("late");
        transport.close();
        running.await.unwrap();
        assert_eq!(spy.calls(), "made, eof, lost None");
        expect(far, b"late").await;
    });
}

#[test]
fn a_protocol_may_read_after_the_end_of_its_output() {
    on_every_backend(async || {
        let (spy, (reader, writer, mut far)) = (Spy::default(), over_unix());
        let (running, transport) = spy.run(reader, writer).await;
        transport.write("request");
        transport.write_eof();
        expect(&mut far, b"request").await;
        far.write_all(b"reply").await.unwrap();
        drop(far);
        running.await.unwrap();
        assert_eq!(spy.calls(), "made, reply, eof, lost None");
    });
}

#[test]
fn a_write_after_the_end_of_output_fails_the_connection() {
    on_every_backend(async || {
        let (reader, writer, mut far) = over_unix();
        let (running, transport) = Spy::default().run(reader, writer).await;
        transport.write_eof();
        expect(&mut far, b"").await;
        transport.pause_reading();
        transport.write("too late");
        let error = running.await.unwrap_err();
        assert_eq!(error.to_string(), "cannot write after the end of the output");
    });
}

#[test]
fn paused_reading_holds_data_back_until_it_is_resumed() {
    in_virtual_time(async || {
        let (spy, (reader, writer, mut far)) = (Spy::default(), over_unix());
        let (_running, transport) = spy.run(reader, writer).await;
        transport.pause_reading();
        far.write_all(b"held").await.unwrap();
        sleep(SECOND).await;
        assert_eq!((spy.calls(), transport.is_reading()), ("made".into(), false));
        transport.resume_reading();
        sleep(SECOND).await;
        assert_eq!(spy.calls(), "made, held");
    });
}

#[test]
fn writing_is_paused_at_the_high_water_mark_and_resumed_at_the_low_one() {
    in_virtual_time(async || {
        let (spy, (reader, writer, mut far)) = (Spy::default(), over_unix());
        let (_running, transport) = spy.run(reader, writer).await;
        transport.write(vec![0; 1 << 20]);
        sleep(SECOND).await;
        assert_eq!(spy.calls(), "made, pause");
        far.read_exact(&mut vec![0; 1 << 20]).await.unwrap();
        sleep(SECOND).await;
        assert_eq!((spy.calls(), transport.buffered()), ("made, pause, resume".into(), 0));
    });
}

#[test]
fn by_default_a_peer_that_never_reads_is_no_longer_read() {
    in_virtual_time(async || {
        let ((reader, writer, mut far), bytes) = (over_unix(), pattern(HUGE));
        let running = spawn(protocol::run(Echo, reader, writer));
        let mut sent = 0;
        while let Ok(written) = timeout(SECOND, far.write(&bytes[sent..])).await {
            sent += written.unwrap();
            assert!(sent < HUGE / 4, "the echo takes input without end");
        }
        far.close().await.unwrap();
        expect(far, &bytes[..sent]).await;
        running.await.unwrap();
    });
}

#[test]
fn a_reset_reaches_connection_lost() {
    on_every_backend(async || {
        let (spy, (reader, writer, far)) = (Spy::default(), over_tcp().await);
        let (running, _) = spy.run(reader, writer).await;
        far.options().set_linger(Some(Duration::ZERO)).unwrap();
        drop(far);
        assert_eq!(kind(running.await), ErrorKind::ConnectionReset);
        assert_eq!(spy.calls(), "made, lost Some(ConnectionReset)");
    });
}

#[test]
fn a_failed_send_reaches_connection_lost_while_reading_is_paused() {
    on_every_backend(async || {
        let (spy, (reader, writer, far)) = (Spy::default(), over_unix());
        let (running, transport) = spy.run(reader, writer).await;
        transport.pause_reading();
        drop(far);
        transport.write("lost");
        assert_eq!(kind(running.await), ErrorKind::BrokenPipe);
        assert_eq!(spy.calls(), "made, lost Some(BrokenPipe)");
    });
}

#[test]
fn a_failed_send_reaches_connection_lost_while_the_input_stays_open() {
    in_virtual_time(async || {
        let (spy, (reader, writer, far)) = (Spy::default(), over_unix());
        let (running, transport) = spy.run(reader, writer).await;
        socket2::SockRef::from(&far).shutdown(std::net::Shutdown::Read).unwrap();
        transport.write("lost");
        assert_eq!(kind(timeout(SECOND, running).await.unwrap()), ErrorKind::BrokenPipe);
        assert_eq!(spy.calls(), "made, lost Some(BrokenPipe)");
    });
}

#[test]
fn a_failed_send_is_heard_of_although_the_input_is_another_descriptor() {
    in_virtual_time(async || {
        let (spy, (reader, _writer, _far)) = (Spy::default(), over_unix());
        let (_, writer, _) = over_unix();
        let (running, transport) = spy.run(reader, writer).await;
        transport.write("lost");
        assert_eq!(kind(timeout(SECOND, running).await.unwrap()), ErrorKind::BrokenPipe);
    });
}

#[test]
fn input_that_came_just_before_a_failed_send_is_passed_on() {
    /// Has the peer say its last words and leave, between a read and the reply.
    struct Late(Option<runtime::net::UnixStream>, Spy);

    impl Protocol for Late {
        fn data_received(&mut self, transport: &Transport, data: &[u8]) {
            self.1.data_received(transport, data);
            if let Some(far) = self.0.take() {
                far.as_async().try_write(b"last").unwrap();
            }
            transport.write(vec![0; 64 << 10]);
        }
    }

    on_every_backend(async || {
        let (spy, (reader, writer, far)) = (Spy::default(), over_unix());
        let copy = socket2::SockRef::from(&far).try_clone().unwrap();
        let running = spawn(protocol::run(Late(Some(far), spy.clone()), reader, writer));
        ticks(2).await;
        copy.send(b"first").unwrap();
        drop(copy);
        assert!(running.await.is_err());
        assert_eq!(spy.calls(), "first, last");
    });
}

#[test]
fn abort_resets_the_peer() {
    on_every_backend(async || {
        let (spy, (reader, writer, far)) = (Spy::default(), over_tcp().await);
        let (running, transport) = spy.run(reader, writer).await;
        transport.abort();
        assert_eq!(kind(running.await), ErrorKind::ConnectionAborted);
        assert_eq!(read_all(far).await.1, Err(ErrorKind::ConnectionReset));
    });
}

#[test]
fn cancelling_calls_connection_lost_and_closes_although_a_transport_is_kept() {
    on_every_backend(async || {
        let (spy, (reader, writer, far)) = (Spy::default(), over_unix());
        let (running, transport) = spy.run(reader, writer).await;
        transport.write("accepted");
        running.cancel();
        assert_eq!(spy.calls(), "made, lost Some(ConnectionAborted)");
        expect(far, b"accepted").await;
    });
}
