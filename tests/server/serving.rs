//! A task a connection, its limits, and what becomes of a handler's failure.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::future::pending;
use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::time::Duration;

use futures::{AsyncReadExt, AsyncWriteExt};
use runtime::net::{TcpStream, UnixStream};
use runtime::server::Server;
use runtime::stream::open_connection;
use runtime::time::{now, sleep, timeout};
use runtime::{EventLoop, block_on, spawn};

use crate::support::*;
use crate::{Client, Place, SECOND, echo};

const MINUTE: Duration = Duration::from_secs(60);

#[test]
fn clients_are_served_side_by_side_and_known_by_their_address() {
    on_every_backend(async || {
        let server = Server::bind("127.0.0.1:0").await.unwrap();
        let address = server.local_addr().unwrap();
        let _serving = spawn(server.serve(|reader, mut writer| async move {
            writer.write_line(writer.connection().peer_addr()?.to_string()).await?;
            echo(reader, writer).await
        }));
        let mut clients = Vec::new();
        for _ in 0..20 {
            clients.push(Client::from(open_connection(address).await.unwrap()));
        }
        for client in clients.iter_mut().rev() {
            let own = client.reader.connection().local_addr().unwrap();
            assert_eq!(client.reader.read_line().await.unwrap(), Some(own.to_string()));
            assert!(client.is_served().await);
        }
    });
}

// ANCHOR: shared
/// Answers each line with how often any client has sent it.
async fn serve_tallies(server: Server) -> io::Result<()> {
    let tallies = Rc::new(RefCell::new(HashMap::new()));
    server
        .serve(|mut reader, mut writer| {
            let tallies = tallies.clone();
            async move {
                while let Some(line) = reader.read_line().await? {
                    let tally =
                        *tallies.borrow_mut().entry(line).and_modify(|n| *n += 1).or_insert(1);
                    writer.write_line(tally.to_string()).await?;
                }
                Ok(())
            }
        })
        .await
}
// ANCHOR_END: shared

#[test]
fn handlers_share_state_without_a_lock() {
    on_every_backend(async || {
        let (server, place) = Place::bind().await;
        let _serving = spawn(serve_tallies(server));
        let (mut first, mut second) = (place.connect().await, place.connect().await);
        assert_eq!(first.ask("a").await.unwrap(), "1");
        assert_eq!(second.ask("a").await.unwrap(), "2");
        assert_eq!(second.ask("b").await.unwrap(), "1");
    });
}

#[test]
fn a_handlers_error_or_panic_is_reported_and_ends_only_its_own_connection() {
    on_every_backend(async || {
        let (seen, (server, place), mut count) = (exceptions(), Place::bind().await, 0);
        let _serving = spawn(server.serve(move |mut reader, mut writer| {
            count += 1;
            assert!(count != 4, "before the future");
            async move {
                while let Some(line) = reader.read_line().await? {
                    writer.write_line(&line).await?;
                    match &*line {
                        "fail" => return Err(io::Error::new(ErrorKind::TimedOut, "no database")),
                        "panic" => panic!("in the future"),
                        _ => {}
                    }
                }
                Ok(())
            }
        }));
        let mut healthy = place.connect().await;
        for last_words in ["fail", "panic"] {
            let mut client = place.connect().await;
            assert_eq!(client.ask(last_words).await.unwrap(), last_words);
            assert_eq!(client.reader.read_line().await.unwrap(), None);
        }
        assert_eq!(place.connect().await.reader.read_line().await.unwrap(), None);
        assert!(healthy.is_served().await && place.connect().await.is_served().await);
        let endings =
            ["failed: no database", "panicked: in the future", "panicked: before the future"];
        assert_eq!(*seen.borrow(), endings.map(|end| format!("the handler of a connection {end}")));
    });
}

#[test]
fn a_client_that_resets_is_not_reported_and_frees_its_place() {
    on_every_backend(async || {
        let server = Server::bind("127.0.0.1:0").await.unwrap().max_connections(1);
        let address = server.local_addr().unwrap();
        let _serving = spawn(server.serve(echo));
        for _ in 0..3 {
            let mut client = Client::from(open_connection(address).await.unwrap());
            assert!(client.is_served().await);
            client.writer.abort();
        }
    });
}

#[test]
fn clients_beyond_the_limit_wait_their_turn() {
    in_virtual_time(async || {
        let (server, place) = Place::bind().await;
        let _serving = spawn(server.max_connections(2).serve(echo));
        let (mut first, mut second, mut third) =
            (place.connect().await, place.connect().await, place.connect().await);
        assert!(first.is_served().await && second.is_served().await);
        assert!(timeout(MINUTE, third.is_served()).await.is_err());
        drop(first);
        assert_eq!(third.reader.read_line().await.unwrap().unwrap(), "ping");
    });
}

#[test]
fn a_connection_that_outlives_its_handler_stays_open_and_counts() {
    in_virtual_time(async || {
        let ((server, place), kept) = (Place::bind().await, Rc::new(RefCell::new(Vec::new())));
        let keeper = kept.clone();
        let _serving = spawn(server.max_connections(1).serve(move |_, mut writer| {
            let welcomed = writer.write_nowait("welcome\n");
            keeper.borrow_mut().push(writer);
            async { welcomed }
        }));
        let (mut first, mut second) = (place.connect().await, place.connect().await);
        assert_eq!(first.reader.read_line().await.unwrap().unwrap(), "welcome");
        assert!(timeout(MINUTE, second.reader.read_line()).await.is_err());
        kept.take();
        assert_eq!(second.reader.read_line().await.unwrap().unwrap(), "welcome");
        kept.take();
    });
}

#[test]
#[should_panic = "would serve nobody"]
fn a_limit_of_zero_is_refused() {
    let _ = block_on(Server::bind("127.0.0.1:0")).unwrap().max_connections(0);
}

#[test]
fn an_idle_connection_times_out_and_its_handler_gets_an_error() {
    in_virtual_time(async || {
        let ((server, place), outcome) = (Place::bind().await, Rc::new(Cell::new(None)));
        let noted = outcome.clone();
        let _serving =
            spawn(server.idle_timeout(MINUTE).serve(move |reader, writer| {
                let noted = noted.clone();
                async move {
                    echo(reader, writer).await.inspect_err(|error| noted.set(Some(error.kind())))
                }
            }));
        let (mut client, began) = (place.connect().await, now());
        assert_eq!(client.reader.read_line().await.unwrap(), None);
        assert!((MINUTE..MINUTE + 4 * SECOND).contains(&(now() - began)));
        assert_eq!(outcome.get(), Some(ErrorKind::TimedOut));
    });
}

#[test]
fn a_byte_a_second_in_either_direction_is_not_idle() {
    in_virtual_time(async || {
        let (server, place) = Place::bind().await;
        let _serving = spawn(server.idle_timeout(SECOND + SECOND / 100).serve(
            |mut reader, mut writer| async move {
                for byte in reader.read_line().await?.unwrap_or_default().bytes() {
                    sleep(SECOND).await;
                    writer.write([byte]).await?;
                }
                Ok(())
            },
        ));
        let mut client = place.connect().await;
        for byte in "one byte a second\n".bytes() {
            sleep(SECOND).await;
            client.writer.write([byte]).await.unwrap();
        }
        assert_eq!(client.reader.read_line().await.unwrap().unwrap(), "one byte a second");
    });
}

#[test]
fn a_stop_of_the_whole_loop_does_not_make_a_connection_idle() {
    on_every_backend(async || {
        let (server, place) = Place::bind().await;
        let _serving = spawn(server.idle_timeout(SECOND / 4).serve(echo));
        let mut client = place.connect().await;
        assert!(client.is_served().await);
        std::thread::sleep(SECOND / 3);
        ticks(3).await;
        assert!(client.is_served().await);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_slow_reader_that_drains_the_kernels_buffer_is_not_idle() {
    in_virtual_time(async || {
        let (server, place) = Place::bind().await;
        let server = server.idle_timeout(MINUTE);
        let _serving = spawn(server.serve(|_, mut writer| async move {
            writer.write(pattern(1 << 20)).await?;
            // A close would have the stall limit, which is shorter.
            writer.flush().await
        }));
        let mut client = UnixStream::connect(&place.path).await.unwrap();
        for _ in 0..16 {
            sleep(MINUTE - SECOND).await;
            client.read_exact(&mut [0; 1 << 16]).await.unwrap();
        }
    });
}

#[test]
fn a_client_that_never_reads_is_idle_and_gets_a_reset() {
    on_every_backend(async || {
        let server = Server::bind("127.0.0.1:0").await.unwrap().idle_timeout(SECOND / 10);
        let mut client = TcpStream::connect(server.local_addr().unwrap()).await.unwrap();
        let (report, reports) = runtime::sync::channel(1);
        let _serving = spawn(server.serve(move |_, mut writer| {
            let report = report.clone();
            async move {
                let written = writer.write(vec![0; 32 << 20]).await;
                report.send(written.map_err(|error| error.kind())).await.unwrap();
                Ok(())
            }
        }));
        assert_eq!(reports.recv().await, Some(Err(ErrorKind::TimedOut)));
        let error = client.read_to_end(&mut Vec::new()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    });
}

#[test]
fn a_handler_that_ignores_its_idle_connection_is_cancelled() {
    in_virtual_time(async || {
        let (server, place) = Place::bind().await;
        let server = server.idle_timeout(MINUTE).max_connections(1);
        let _serving = spawn(server.serve(|reader, mut writer| async move {
            writer.write_line("hello").await?;
            let _held = reader;
            pending().await
        }));
        let (_first, mut second, began) = (place.connect().await, place.connect().await, now());
        assert_eq!(second.reader.read_line().await.unwrap().unwrap(), "hello");
        assert!((2 * MINUTE..2 * MINUTE + 4 * SECOND).contains(&(now() - began)));
    });
}

#[test]
fn a_server_with_no_clients_does_not_wake_to_look_for_idle_ones() {
    in_virtual_time(async || {
        let (server, place) = Place::bind().await;
        let _serving = spawn(server.idle_timeout(SECOND).serve(echo));
        assert!(place.connect().await.is_served().await);
        sleep(SECOND).await;
        let before = EventLoop::current().counters().ticks;
        sleep(MINUTE).await;
        assert!(EventLoop::current().counters().ticks - before < 5);
    });
}

#[test]
fn dropping_the_server_cancels_handlers_and_delivers_what_they_wrote() {
    on_every_backend(async || {
        let (server, place) = Place::bind().await;
        let serving = spawn(server.serve(|_, mut writer| async move {
            writer.write_nowait(pattern(1 << 20))?;
            pending().await
        }));
        let (mut client, mut bytes) = (UnixStream::connect(&place.path).await.unwrap(), vec![0]);
        client.write_all(b"unread").await.unwrap();
        client.read_exact(&mut bytes).await.unwrap();
        serving.cancel();
        client.read_to_end(&mut bytes).await.unwrap();
        assert!(bytes == pattern(1 << 20));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_broken_listener_ends_the_server_with_its_error() {
    on_every_backend(async || {
        let listener = runtime::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        listener.options().shutdown(std::net::Shutdown::Both).unwrap();
        let error = Server::from_listener(listener).serve(echo).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
    });
}
