//! A graceful stop: stop accepting, tell the handlers, wait to a deadline, abort.

use std::future::pending;
use std::io::{self, ErrorKind};
use std::process;

use runtime::net::UnixStream;
use runtime::server::{Server, Shutdown};
use runtime::spawn;
use runtime::stream::open_connection;
use runtime::time::{now, sleep};

use crate::support::*;
use crate::{Client, Place, SECOND, echo};

// ANCHOR: polite
/// Answers slowly. At a shutdown it finishes the answer that it is working on, and says goodbye.
async fn serve_politely(server: Server, shutdown: Shutdown) -> io::Result<()> {
    server
        .shutdown_on(&shutdown)
        .serve(|mut reader, mut writer| {
            let shutdown = shutdown.clone();
            async move {
                while let Some(line) = shutdown.interrupt(reader.read_line()).await {
                    let Some(line) = line? else { return Ok(()) };
                    sleep(2 * SECOND).await;
                    writer.write_line(line).await?;
                }
                writer.write_line("goodbye").await
            }
        })
        .await
}
// ANCHOR_END: polite

#[test]
fn handlers_are_told_and_finish_their_work_while_new_clients_are_refused() {
    in_virtual_time(async || {
        let ((server, place), shutdown) = (Place::bind().await, Shutdown::new());
        let serving = spawn(serve_politely(server, shutdown.clone()));
        let (mut idle, mut busy) = (place.connect().await, place.connect().await);
        busy.writer.write_line("work").await.unwrap();
        sleep(SECOND).await;

        let began = now();
        shutdown.trigger();
        assert_eq!(idle.reader.read_line().await.unwrap().unwrap(), "goodbye");
        assert!(UnixStream::connect(&place.path).await.is_err());
        let mut rest = String::new();
        busy.reader.read_to_string(&mut rest).await.unwrap();
        assert_eq!(rest, "work\ngoodbye\n");
        serving.await.unwrap();
        assert!(now() - began < 2 * SECOND);
    });
}

#[test]
fn clients_that_connected_before_the_shutdown_are_served_even_from_the_backlog() {
    on_every_backend(async || {
        let ((server, place), shutdown) = (Place::bind().await, Shutdown::new());
        let queued = [place.connect().await, place.connect().await];
        shutdown.trigger();
        let serving = spawn(server.shutdown_on(&shutdown).serve(echo));
        for mut client in queued {
            assert!(client.is_served().await);
        }
        serving.await.unwrap();
    });
}

#[test]
fn idle_and_stalled_clients_hold_up_a_stop_only_until_the_deadline() {
    in_virtual_time(async || {
        let ((server, place), shutdown, seen) =
            (Place::bind().await, Shutdown::new(), exceptions());
        let serving = spawn(server.shutdown_on(&shutdown).grace_period(3 * SECOND).serve(echo));
        let (mut idle, mut stalled) = (place.connect().await, place.connect().await);
        stalled.writer.write_nowait("line\n".repeat(1 << 18)).unwrap();
        sleep(SECOND).await;

        let began = now();
        shutdown.trigger();
        assert!(idle.is_served().await);
        serving.await.unwrap();
        assert_eq!(now() - began, 3 * SECOND);
        assert_eq!(idle.reader.read_line().await.unwrap(), None);
        assert!(stalled.writer.flush().await.is_err());
        let seen = seen.borrow();
        assert!(seen.len() == 1 && seen[0].ends_with("bytes: the server shut down"), "{seen:?}");
    });
}

#[test]
fn a_reply_that_the_deadline_cuts_short_does_not_look_whole() {
    on_every_backend(async || {
        let shutdown = Shutdown::new();
        let server = Server::bind("127.0.0.1:0").await.unwrap().shutdown_on(&shutdown);
        let mut client = Client::from(open_connection(server.local_addr().unwrap()).await.unwrap());
        let serving = spawn(server.grace_period(3600 * SECOND).serve(|_, mut writer| async move {
            writer.write_line("first half").await?;
            pending().await
        }));
        assert_eq!(client.reader.read_line().await.unwrap().unwrap(), "first half");
        shutdown.hurry();
        serving.await.unwrap();
        assert_eq!(client.reader.read_line().await.unwrap_err().kind(), ErrorKind::ConnectionReset);
    });
}

#[test]
fn one_shutdown_stops_several_servers_even_a_full_or_a_late_one() {
    in_virtual_time(async || {
        let shutdown = Shutdown::new();
        let ((full, place), (late, _)) = (Place::bind().await, Place::bind().await);
        let full = spawn(full.max_connections(1).shutdown_on(&shutdown).serve(echo));
        let mut client = place.connect().await;
        assert!(client.is_served().await && !shutdown.is_triggered());
        shutdown.trigger();
        drop(client);
        let began = now();
        full.await.unwrap();
        late.shutdown_on(&shutdown).serve(echo).await.unwrap();
        assert_eq!(now(), began);
    });
}

#[test]
fn either_signal_triggers_and_only_a_further_sigint_hurries() {
    in_own_process(|| {
        on_every_backend(async || {
            for signal in [libc::SIGINT, libc::SIGTERM] {
                let ((server, place), shutdown) =
                    (Place::bind().await, Shutdown::on_signals().unwrap());
                let serving =
                    spawn(server.shutdown_on(&shutdown).grace_period(3600 * SECOND).serve(echo));
                let mut client = place.connect().await;
                assert!(client.is_served().await);
                send_signal(process::id(), signal);
                shutdown.wait().await;
                send_signal(process::id(), libc::SIGTERM);
                assert!(client.is_served().await && client.is_served().await);
                send_signal(process::id(), libc::SIGINT);
                serving.await.unwrap();
            }
        });
    });
}
