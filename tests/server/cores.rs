//! The recipe for using every core: a loop on each thread, all accepting from one listener.

use std::collections::BTreeSet;
use std::{io, process, thread};

use runtime::net::TcpListener;
use runtime::server::{Server, Shutdown};

use crate::Caller;
use crate::support::*;

// ANCHOR: loop_per_core
/// Serves `listener` with `loops` threads, until SIGINT or SIGTERM.
fn serve_on_threads(listener: &std::net::TcpListener, loops: usize) -> io::Result<()> {
    let serve = async |number: usize| {
        Server::from_listener(TcpListener::from_std(listener.try_clone()?)?)
            .shutdown_on(&Shutdown::on_signals()?) // Every loop that listens gets the signal.
            .max_connections(CLIENTS_PER_LOOP)
            .serve(|mut reader, mut writer| async move {
                while let Some(line) = reader.read_line().await? {
                    writer.write_line(format!("loop {number}: {line}")).await?;
                }
                Ok(())
            })
            .await
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..loops)
            .map(|number| scope.spawn(move || runtime::block_on(serve(number))))
            .collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("a loop panicked"))
    })
}
// ANCHOR_END: loop_per_core

const CLIENTS_PER_LOOP: usize = 4;

#[test]
fn a_loop_on_each_core_shares_one_listener_and_one_signal_stops_them_all() {
    in_own_process(|| {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let serving = thread::spawn(move || serve_on_threads(&listener, 3));

        let mut callers: Vec<_> =
            (0..3 * CLIENTS_PER_LOOP).map(|_| Caller::connect(address)).collect();
        let answers = callers.iter_mut().map(|caller| {
            caller.send("hi\n");
            String::from_utf8(caller.line()).unwrap()
        });
        let expected = (0..3).map(|number| format!("loop {number}: hi\n"));
        assert_eq!(answers.collect::<BTreeSet<_>>(), expected.collect());

        drop(callers);
        send_signal(process::id(), libc::SIGTERM);
        serving.join().unwrap().unwrap();
    });
}
