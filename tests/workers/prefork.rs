//! Pre-fork servers: sharing a listener, replacing the dead, reloading and draining.

use std::cell::Cell;
use std::collections::HashSet;
use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use futures::future::{join, join_all};
use runtime::net::{TcpListener, UnixListener, UnixStream};
use runtime::prefork::{Builder, Post, Prefork, Service};
use runtime::server::Listener;
use runtime::stream::{StreamReader, StreamWriter, open_connection, split};
use runtime::time::{sleep, timeout};

use crate::probe::{Site, dice, exists, initialize, wait_at_gate};
use crate::support::{exceptions, send_signal, until};

/// Answers each line with `PID LINE`, for as long as the client stays.
pub struct Stamp(PathBuf);

impl Service for Stamp {
    const NAME: &'static str = "stamp";
    type Config = PathBuf;

    async fn init(folder: PathBuf) -> Result<Self, Box<dyn Error>> {
        initialize(&folder)?;
        Ok(Self(folder))
    }

    async fn serve(self, post: Post) -> io::Result<()> {
        // This process's stderr is the test run's.
        runtime::EventLoop::current().set_exception_handler(drop);
        let shutdown = post.shutdown();
        let handler = move |mut reader: StreamReader, mut writer: StreamWriter| {
            let (folder, shutdown) = (self.0.clone(), shutdown.clone());
            async move {
                while let Some(line) = reader.read_line().await? {
                    match &*line {
                        "block" => wait_at_gate(&folder),
                        "wait for shutdown" => shutdown.wait().await,
                        _ => {}
                    }
                    writer.write_line(format!("{} {line}", std::process::id())).await?;
                }
                Ok(())
            }
        };
        post.into_server().serve(handler).await
    }
}

/// Greets each client, from an accept loop of its own.
pub struct Greeter;

impl Service for Greeter {
    const NAME: &'static str = "greeter";
    type Config = ();

    async fn init((): ()) -> Result<Self, Box<dyn Error>> {
        Ok(Self)
    }

    async fn serve(self, post: Post) -> io::Result<()> {
        let shutdown = post.shutdown();
        let Listener::Tcp(listener) = post.into_listener() else { panic!("it was given TCP") };
        while let Some(client) = shutdown.interrupt(listener.accept()).await {
            split(client?.0).1.write_line("hello").await?;
        }
        Ok(())
    }
}

pub struct Client(StreamReader, StreamWriter);

impl Client {
    pub async fn connect(addr: SocketAddr) -> Self {
        let (reader, writer) = open_connection(addr).await.unwrap();
        Self(reader, writer)
    }

    pub async fn send(&mut self, line: &str) {
        // A failure shows as a missing answer.
        let _ = self.1.write_line(line).await;
    }

    /// Sends `text` with no end of line.
    pub async fn begin(&mut self, text: &str) {
        self.1.write(text).await.unwrap();
    }

    /// The worker that answers `line`, or `None` if the connection ends first.
    pub async fn answer(&mut self, line: &str) -> Option<u32> {
        let answer = self.0.read_line().await.ok()??;
        let (pid, echo) = answer.split_once(' ').unwrap();
        assert_eq!(echo, line);
        Some(pid.parse().unwrap())
    }

    pub async fn ask(&mut self, line: &str) -> Option<u32> {
        self.send(line).await;
        self.answer(line).await
    }
}

const CLIENTS: usize = 8;

/// Makes requests from several clients while `trouble` runs, each on a new connection. Gives the
/// worker that answered each.
pub async fn under_load(addr: SocketAddr, trouble: impl AsyncFnOnce()) -> Vec<Option<u32>> {
    timed_load(addr, trouble).await.into_iter().map(|(worker, _)| worker).collect()
}

/// The same, with the time during which each request was out.
async fn timed_load(
    addr: SocketAddr,
    trouble: impl AsyncFnOnce(),
) -> Vec<(Option<u32>, Range<Instant>)> {
    let over = Cell::new(false);
    let client = async |id| {
        let mut answers = Vec::new();
        while !over.get() || answers.len() < 5 {
            let request = format!("{id}.{}", answers.len());
            let began = Instant::now();
            answers.push((Client::connect(addr).await.ask(&request).await, began..Instant::now()));
            // Spares the system's ports.
            sleep(Duration::from_millis(2)).await;
        }
        answers
    };
    let trouble = async {
        trouble().await;
        over.set(true);
    };
    join(join_all((0..CLIENTS).map(client)), trouble).await.0.concat()
}

fn builder(site: &Site, workers: usize) -> Builder<Stamp> {
    Prefork::builder(site.path().into()).workers(workers).without_signals()
}

async fn listener() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").await.unwrap()
}

async fn start(builder: Builder<Stamp>) -> (Prefork<Stamp>, SocketAddr) {
    let listener = listener().await;
    let addr = listener.local_addr().unwrap();
    (builder.start(listener).await.unwrap(), addr)
}

async fn every_worker_accepts_from_the_one_listener() {
    let site = Site::new().await;
    let (server, addr) = start(builder(&site, 3)).await;
    let mut busy = Vec::new();
    for _ in 0..3 {
        let mut client = Client::connect(addr).await;
        client.send("block").await;
        busy.push((site.held().await, client));
    }
    let pids: HashSet<_> = busy.iter().map(|(held, _)| held.pid).collect();
    assert_eq!(pids, site.pids("started").into_iter().collect());
    for (held, mut client) in busy {
        let pid = held.pid;
        drop(held);
        assert_eq!(client.answer("block").await, Some(pid));
    }
    server.stop().await;
    assert!(!pids.into_iter().any(exists));
}

async fn a_unix_listener_is_shared_too() {
    let site = Site::new().await;
    let path = site.path().join("server");
    let listener = UnixListener::bind(&path).await.unwrap();
    let mut server = builder(&site, 1).start(listener).await.unwrap();
    server.reload().await.unwrap();
    until(|| !exists(site.pids("started")[0])).await;
    let (reader, writer) = split(UnixStream::connect(&path).await.unwrap());
    assert_eq!(Client(reader, writer).ask("hello").await, Some(site.pids("started")[1]));
}

async fn a_service_may_accept_by_itself() {
    let listener = listener().await;
    let addr = listener.local_addr().unwrap();
    let builder = Prefork::<Greeter>::builder(()).workers(1).grace_period(Duration::MAX);
    let server = builder.without_signals().start(listener).await.unwrap();
    let greeting = Client::connect(addr).await.0.read_line().await.unwrap();
    assert_eq!(greeting.as_deref(), Some("hello"));
    server.stop().await;
}

async fn start_fails_with_the_cause() {
    let site = Site::new().await;
    let error = builder(&site, 0).start(listener().await).await.unwrap_err();
    assert!(error.to_string().contains("`workers` must be from 1"), "{error}");
    site.plan_init("fail");
    let error = builder(&site, 2).start(listener().await).await.unwrap_err();
    let expected = "cannot start prefork worker `stamp`: its initializer failed: no database";
    assert_eq!(error.to_string(), expected);
    assert!(!site.pids("started").into_iter().any(exists));
}

async fn a_worker_that_keeps_dying_is_replaced_after_growing_pauses() {
    let (site, reports) = (Site::new().await, exceptions());
    let (_server, addr) = start(builder(&site, 1)).await;
    let (began, mut pids) = (Instant::now(), HashSet::new());
    for _ in 0..4 {
        let pid = Client::connect(addr).await.ask("hello").await.unwrap();
        assert!(pids.insert(pid));
        send_signal(pid, libc::SIGKILL);
        until(|| !exists(pid)).await;
    }
    assert!(began.elapsed() >= Duration::from_millis(50 + 100));
    assert!(reports.borrow()[0].contains("was killed by SIGKILL"), "{reports:?}");
}

async fn reloads_under_load_lose_no_request() {
    let site = Site::new().await;
    let (mut server, addr) = start(builder(&site, 2)).await;
    let answers = under_load(addr, async || {
        for _ in 0..4 {
            let old = site.pids("started");
            server.reload().await.unwrap();
            until(|| !old.iter().copied().any(exists)).await;
        }
    });
    assert!(answers.await.iter().all(Option::is_some));
    let pid = Client::connect(addr).await.ask("hello").await.unwrap();
    assert!(site.pids("started")[8..].contains(&pid));
}

async fn a_reload_lets_open_connections_finish_on_their_old_worker() {
    let site = Site::new().await;
    let (mut server, addr) = start(builder(&site, 1).grace_period(Duration::ZERO)).await;
    let mut client = Client::connect(addr).await;
    let old = client.ask("before").await;
    server.reload().await.unwrap();
    assert_eq!(client.ask("wait for shutdown").await, old);
    // The old worker takes what is in the backlog once more, which may be a tick after that answer.
    assert_eq!(client.ask("a tick later").await, old);
    assert_eq!(Client::connect(addr).await.ask("new").await, Some(site.pids("started")[1]));
    assert_eq!(client.ask("after").await, old);
    drop(client);
    until(|| !exists(old.unwrap())).await;
}

async fn an_old_worker_goes_at_the_end_of_the_handover() {
    let (site, _reports) = (Site::new().await, exceptions());
    let brief = Duration::from_millis(10);
    let (mut server, addr) =
        start(builder(&site, 1).handover_period(brief).grace_period(brief)).await;
    let mut idle = Client::connect(addr).await;
    let old = idle.ask("hello").await.unwrap();
    server.reload().await.unwrap();
    assert_eq!(idle.answer("nothing").await, None);
    until(|| !exists(old)).await;
}

async fn if_any_new_worker_fails_the_old_ones_answer_every_request() {
    let site = Site::new().await;
    let (mut server, addr) = start(builder(&site, 3)).await;
    let old = site.pids("started");
    let answers = under_load(addr, async || {
        site.plan_init("hold");
        let one_dies_after_the_others_are_ready = async {
            let [first, second, last] = [site.held().await, site.held().await, site.held().await];
            drop((first, second));
            under_load(addr, async || {}).await;
            send_signal(last.pid, libc::SIGKILL);
        };
        let error = join(server.reload(), one_dies_after_the_others_are_ready).await.0.unwrap_err();
        assert!(error.to_string().contains("SIGKILL before it was ready"), "{error}");
    });
    assert!(answers.await.iter().all(|answer| old.contains(&answer.unwrap())));
    assert!(!site.pids("started")[3..].iter().copied().any(exists));
}

async fn a_stop_refuses_new_clients_tells_handlers_and_waits_for_them() {
    let site = Site::new().await;
    let path = site.path().join("server");
    let listener = UnixListener::bind(&path).await.unwrap();
    let server = builder(&site, 1).grace_period(Duration::MAX).start(listener).await.unwrap();
    let (reader, writer) = split(UnixStream::connect(&path).await.unwrap());
    let mut client = Client(reader, writer);
    let pid = client.ask("hello").await.unwrap();
    let last_requests = async move {
        assert_eq!(client.ask("wait for shutdown").await, Some(pid));
        while UnixStream::connect(&path).await.is_ok() {
            sleep(Duration::from_millis(1)).await;
        }
        assert_eq!(client.ask("one more").await, Some(pid));
    };
    join(server.stop(), last_requests).await;
    assert!(!exists(pid));
}

async fn idle_connections_do_not_hold_up_a_stop_for_ever() {
    let (site, _reports) = (Site::new().await, exceptions());
    let grace = Duration::from_millis(50);
    let (server, addr) = start(builder(&site, 1).grace_period(grace)).await;
    let mut idle = Client::connect(addr).await;
    idle.ask("hello").await.unwrap();
    let began = Instant::now();
    server.stop().await;
    assert!(began.elapsed() >= grace);
    assert_eq!(idle.answer("nothing").await, None);
}

async fn dropping_the_server_ends_its_workers() {
    let site = Site::new().await;
    drop(start(builder(&site, 2)).await);
    until(|| !site.pids("started").into_iter().any(exists)).await;
}

async fn a_stop_kills_a_worker_that_is_stuck() {
    let (site, reports) = (Site::new().await, exceptions());
    let (server, addr) = start(builder(&site, 1).grace_period(Duration::ZERO)).await;
    let mut client = Client::connect(addr).await;
    client.send("block").await;
    let stuck = site.held().await;
    server.stop().await;
    assert!(!exists(stuck.pid));
    assert!(reports.borrow()[0].contains("did not finish in time"), "{reports:?}");
}

async fn the_server_fails_once_no_worker_is_left_and_none_can_start() {
    let (site, _reports) = (Site::new().await, exceptions());
    let (server, _) = start(builder(&site, 1)).await;
    site.plan_init("fail");
    send_signal(site.pids("started")[0], libc::SIGKILL);
    let error = server.run().await.unwrap_err();
    assert!(error.to_string().contains("no database"), "{error}");
    assert_eq!(site.pids("started").len(), 1 + 8);
}

async fn a_server_that_has_recovered_does_not_fail_later() {
    let (site, _reports) = (Site::new().await, exceptions());
    let (server, addr) = start(builder(&site, 1)).await;
    site.plan_init("fail");
    send_signal(site.pids("started")[0], libc::SIGKILL);
    until(|| site.pids("started").len() > 8).await;
    site.plan_init("");
    Client::connect(addr).await.ask("hello").await.unwrap();
    let outcome = timeout(Duration::from_millis(500), server.run()).await;
    assert!(outcome.is_err(), "{outcome:?}");
}

async fn a_worker_that_is_signalled_itself_ignores_sighup_and_drains_on_sigterm() {
    let (site, _reports) = (Site::new().await, exceptions());
    let (_server, addr) = start(builder(&site, 1).grace_period(Duration::MAX)).await;
    let mut client = Client::connect(addr).await;
    let pid = client.ask("hello").await.unwrap();
    send_signal(pid, libc::SIGHUP);
    assert_eq!(Client::connect(addr).await.ask("still accepting").await, Some(pid));
    send_signal(pid, libc::SIGTERM);
    assert_eq!(client.ask("wait for shutdown").await, Some(pid));
    drop(client);
    assert_eq!(Client::connect(addr).await.ask("hello").await, Some(site.pids("started")[1]));
}

async fn random_kills_under_load_cost_only_requests_that_were_in_flight() {
    const KILLS: usize = 10;
    let (site, _reports) = (Site::new().await, exceptions());
    let (server, addr) = start(builder(&site, 3)).await;
    let (mut roll, mut killed, mut deaths) = (dice(2), Vec::new(), Vec::new());
    let answers = timed_load(addr, async || {
        while killed.len() < KILLS {
            sleep(Duration::from_millis(roll(60))).await;
            let victim = Client::connect(addr).await.ask("who").await.unwrap();
            let struck = Instant::now();
            send_signal(victim, libc::SIGKILL);
            until(|| !exists(victim)).await;
            killed.push(victim);
            deaths.push(struck..Instant::now());
        }
    })
    .await;
    until(|| site.pids("started").len() == 3 + KILLS).await;
    let started = site.pids("started");
    for (worker, out) in answers {
        match worker {
            Some(pid) => assert!(started.contains(&pid)),
            None => {
                assert!(deaths.iter().any(|death| out.start < death.end && death.start < out.end))
            }
        }
    }
    let calm = under_load(addr, async || {}).await;
    assert!(calm.iter().all(|answer| !killed.contains(&answer.unwrap())));
    server.stop().await;
}

trials! {
    on_every_path: [
        every_worker_accepts_from_the_one_listener,
        a_unix_listener_is_shared_too,
        a_service_may_accept_by_itself,
        start_fails_with_the_cause,
        reloads_under_load_lose_no_request,
        a_reload_lets_open_connections_finish_on_their_old_worker,
        an_old_worker_goes_at_the_end_of_the_handover,
        if_any_new_worker_fails_the_old_ones_answer_every_request,
        a_stop_refuses_new_clients_tells_handlers_and_waits_for_them,
        idle_connections_do_not_hold_up_a_stop_for_ever,
        dropping_the_server_ends_its_workers,
    ]
    once: [
        a_worker_that_keeps_dying_is_replaced_after_growing_pauses,
        a_stop_kills_a_worker_that_is_stuck,
        the_server_fails_once_no_worker_is_left_and_none_can_start,
        a_server_that_has_recovered_does_not_fail_later,
        a_worker_that_is_signalled_itself_ignores_sighup_and_drains_on_sigterm,
        random_kills_under_load_cost_only_requests_that_were_in_flight,
    ]
}
