//! One axum application on selio and on one-thread tokio, under wrk (HTTP/1.1) and h2load (HTTP/2).
//! Most of the work is hyper's and the kernel's, so the aim is only that tokio is never ahead.

use std::process::{Command, ExitCode};

use axum::Router;
use axum::body::Bytes;
use axum::routing::get;
use harness::{Core, Result, Server, Suite, Unit, listen, on_tokio, pin, role, tool};
use hyper::rt::Timer;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use runtime::compat::{HyperExecutor, HyperIo, HyperStream, HyperTimer};
use runtime::net::TcpListener;

const SMALL: usize = 13;
const LARGE: usize = 1 << 20;

fn main() -> ExitCode {
    harness::roles(&[
        ("selio", selio_server),
        ("bare", selio_bare),
        ("tokio", tokio_server),
        ("serve", axum_serve),
    ]);
    let mut suite = Suite::new("HTTP: axum on hyper");

    for (reply, size, connections) in [("13 B", SMALL, 64), ("1 MiB", LARGE, 8)] {
        let rate = |name| wrk(&start(name, size)?, size, connections);
        suite
            .workload(format!("wrk, {connections} connections, {reply}"), Unit::rate("requests"))
            .contender("selio", || rate("selio"))
            .contender("selio, bare socket", || rate("bare"))
            .contender("tokio", || rate("tokio"))
            .contender("tokio, axum::serve", || rate("serve"))
            .target_best(1.0)
            .rounds(if size == LARGE { 15 } else { 5 })
            .run();
    }
    for (reply, size, streams, requests) in [("13 B", SMALL, 16, 25_000), ("1 MiB", LARGE, 2, 160)]
    {
        let rate = |name| h2load(&start(name, size)?, size, streams, requests);
        suite
            .workload(format!("h2load, 8 × {streams} streams, {reply}"), Unit::rate("requests"))
            .contender("selio", || rate("selio"))
            .contender("selio, bare socket", || rate("bare"))
            .contender("tokio", || rate("tokio"))
            .target_best(1.0)
            .rounds(if size == LARGE { 21 } else { 7 })
            .run();
    }
    suite.finish()
}

fn start(name: &str, size: usize) -> Result<Server> {
    Server::start(role(name)?.arg(size.to_string()))
}

/// wrk's shortest run is a second, but it reports as usual when it is interrupted.
fn wrk(server: &Server, size: usize, connections: usize) -> Result<f64> {
    let mut command = tool("timeout")?;
    command.args(["--preserve-status", "--signal=INT", "0.25"]).arg(tool("wrk")?.get_program());
    let report = run(command.args(["-t1", "-d1s", &format!("-c{connections}")]), server)?;
    let requests = number_before(&report, " requests in")?;
    let read = [("KB read", 10), ("MB read", 20), ("GB read", 30)]
        .iter()
        .find_map(|(unit, bits)| Some(number_before(&report, unit).ok()? * f64::from(1 << bits)));
    // The bytes are reported to as few as three digits.
    let whole = read.is_some_and(|read| requests > 0.0 && read >= 0.99 * requests * size as f64);
    if !whole || report.contains("Non-2xx") || report.contains("Socket errors") {
        return Err(format!("wrk got wrong replies:\n{report}").into());
    }
    let rate = report.split_once("Requests/sec:").and_then(|(_, rest)| rest.lines().next());
    Ok(rate.ok_or("wrk reported no rate")?.trim().parse()?)
}

fn h2load(server: &Server, size: usize, streams: usize, requests: usize) -> Result<f64> {
    let load = ["-c8".to_owned(), format!("-m{streams}"), format!("-n{requests}")];
    let report = run(tool("h2load")?.args(load), server)?;
    let answered = number_before(&report, " 2xx")? == requests as f64;
    if !answered || number_before(&report, ") data")? != (requests * size) as f64 {
        return Err(format!("h2load got wrong replies:\n{report}").into());
    }
    number_before(&report, " req/s")
}

fn run(client: &mut Command, server: &Server) -> Result<String> {
    let _pinned = pin(Core::Load);
    let output = client.arg(format!("http://{}/", server.addr)).output()?;
    if !output.status.success() {
        return Err(format!("{client:?}: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn number_before(report: &str, label: &str) -> Result<f64> {
    let (before, _) = report.split_once(label).ok_or(format!("no {label:?} in:\n{report}"))?;
    Ok(before.rsplit([' ', '(']).next().unwrap_or_default().parse()?)
}

/// Answers `GET /` with as many bytes as the role's argument says.
fn app(arguments: &[String]) -> Result<Router> {
    let size = arguments.first().ok_or("the reply's size is missing")?.parse()?;
    let reply = Bytes::from(vec![b'x'; size]);
    Ok(Router::new().route("/", get(move || std::future::ready(reply.clone()))).with_state(()))
}

fn builder<E>(executor: E, timer: impl Timer + Clone + Send + Sync + 'static) -> auto::Builder<E> {
    let mut builder = auto::Builder::new(executor);
    builder.http1().timer(timer.clone());
    builder.http2().timer(timer);
    builder
}

fn selio_server(arguments: &[String]) -> Result<()> {
    let app = app(arguments)?;
    let server = runtime::server::Server::from_listener(TcpListener::from_std(listen()?)?);
    Ok(runtime::block_on(server.serve(|reader, writer| {
        let (stream, service) =
            (HyperStream::new(reader, writer), TowerToHyperService::new(app.clone()));
        async {
            let builder = builder(HyperExecutor, HyperTimer);
            let _ = builder.serve_connection_with_upgrades(stream, service).await;
            Ok(())
        }
    }))?)
}

fn selio_bare(arguments: &[String]) -> Result<()> {
    let app = app(arguments)?;
    runtime::block_on(async {
        let listener = TcpListener::from_std(listen()?)?;
        loop {
            let stream = HyperIo::new(listener.accept().await?.0);
            let service = TowerToHyperService::new(app.clone());
            runtime::spawn(async {
                let builder = builder(HyperExecutor, HyperTimer);
                let _ = builder.serve_connection_with_upgrades(stream, service).await;
            })
            .detach();
        }
    })
}

fn tokio_server(arguments: &[String]) -> Result<()> {
    let app = app(arguments)?;
    on_tokio(async {
        let listener = tokio::net::TcpListener::from_std(listen()?)?;
        loop {
            let stream = TokioIo::new(listener.accept().await?.0);
            let service = TowerToHyperService::new(app.clone());
            tokio::spawn(async {
                let builder = builder(TokioExecutor::new(), TokioTimer::new());
                let _ = builder.serve_connection_with_upgrades(stream, service).await;
            });
        }
    })?
}

/// axum's own accept loop, which sets no timer and so never times out a header.
fn axum_serve(arguments: &[String]) -> Result<()> {
    let app = app(arguments)?;
    on_tokio(async {
        let listener = tokio::net::TcpListener::from_std(listen()?)?;
        Ok(axum::serve(listener, app.into_make_service()).await?)
    })?
}
