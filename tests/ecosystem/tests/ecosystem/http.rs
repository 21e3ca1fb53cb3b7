//! hyper's client and server, and axum, through the feature `hyper`.

use std::cell::Cell;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use axum::body::Bytes;
use futures::AsyncWriteExt;
use futures::future::join_all;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper::rt::Timer;
use hyper::service::service_fn;
use hyper::{Request, Response, Version, server};
use runtime::compat::{HyperExecutor, HyperIo, HyperTimer};
use runtime::net::{TcpStream, UnixStream};
use runtime::{spawn, time};

use crate::fixtures::{Identity, Stream, app, serve, serve_one_client, tcp_pair};
use crate::support::{in_virtual_time, on_every_backend, pattern};

const SIZES: [usize; 5] = [0, 1, 8192, 65_537, 3 << 20];

fn echo_request(len: usize) -> Request<Full<Bytes>> {
    Request::post("http://localhost/echo").body(pattern(len).into()).unwrap()
}

async fn body(response: Response<Incoming>) -> Bytes {
    assert_eq!(response.status(), 200);
    response.collect().await.unwrap().to_bytes()
}

async fn echoes_over_http1(client: impl Stream, server: impl Stream) {
    let server = serve(server, app());
    let (mut sender, connection) = http1::handshake(HyperIo::new(client)).await.unwrap();
    let connection = spawn(connection);
    for len in SIZES {
        sender.ready().await.unwrap();
        let response = sender.send_request(echo_request(len)).await.unwrap();
        assert!(body(response).await == pattern(len), "{len} bytes came back changed");
    }
    drop(sender);
    connection.await.unwrap();
    server.await.unwrap();
}

async fn echoes_over_http2(client: impl Stream, server: impl Stream) {
    let _server = serve(server, app());
    let (sender, connection) = http2::handshake(HyperExecutor, HyperIo::new(client)).await.unwrap();
    let _connection = spawn(connection);
    let exchange = async |len| {
        let response = sender.clone().send_request(echo_request(len)).await.unwrap();
        assert_eq!(response.version(), Version::HTTP_2);
        assert!(body(response).await == pattern(len), "{len} bytes came back changed");
    };
    join_all(SIZES.into_iter().chain(100..150).map(exchange)).await;
}

#[test]
fn hypers_client_gets_a_page_from_axum() {
    async fn fetch(address: std::net::SocketAddr) -> Result<Bytes, Box<dyn std::error::Error>> {
        // ANCHOR: client
        let stream = TcpStream::connect(address).await?;
        let (mut sender, connection) = http1::handshake(HyperIo::new(stream)).await?;
        let _connection = spawn(connection); // Keep the task: dropping it closes the connection.
        let request = Request::get("/").header("host", "localhost").body(String::new())?;
        let page = sender.send_request(request).await?.collect().await?.to_bytes();
        // ANCHOR_END: client
        Ok(page)
    }
    on_every_backend(async || {
        let (address, _server) = serve_one_client(app()).await;
        assert_eq!(fetch(address).await.unwrap(), "hello");
    });
}

#[test]
fn http1_keeps_a_connection_alive_over_bodies_of_every_size() {
    on_every_backend(async || {
        let (client, server) = tcp_pair().await;
        echoes_over_http1(client, server).await;
        let (client, server) = UnixStream::pair().unwrap();
        echoes_over_http1(client, server).await;
    });
}

#[test]
fn http2_carries_many_streams_at_once() {
    on_every_backend(async || {
        let (client, server) = tcp_pair().await;
        echoes_over_http2(client, server).await;
    });
}

#[test]
fn both_versions_work_over_tls() {
    let identity = Identity::new();
    let tls_pair = async || {
        let (client, server) = tcp_pair().await;
        futures::try_join!(identity.connect(client), identity.acceptor().accept(server)).unwrap()
    };
    on_every_backend(async || {
        let (client, server) = tls_pair().await;
        echoes_over_http1(client, server).await;
        let (client, server) = tls_pair().await;
        echoes_over_http2(client, server).await;
    });
}

#[test]
fn an_http2_service_need_not_be_send() {
    on_every_backend(async || {
        let (client, stream) = tcp_pair().await;
        let visits = Rc::new(Cell::new(0));
        let service = service_fn(move |_| {
            let visits = visits.clone();
            async move {
                runtime::yield_now().await;
                visits.set(visits.get() + 1);
                Ok::<_, Infallible>(Response::new(visits.get().to_string()))
            }
        });
        let builder = server::conn::http2::Builder::new(HyperExecutor);
        let _server = spawn(builder.serve_connection(HyperIo::new(stream), service));
        let (mut sender, connection) =
            http2::handshake(HyperExecutor, HyperIo::new(client)).await.unwrap();
        let _connection = spawn(connection);
        for expected in ["1", "2"] {
            assert_eq!(body(sender.send_request(echo_request(0)).await.unwrap()).await, expected);
        }
    });
}

#[test]
fn a_header_that_never_ends_times_out_on_the_loops_clock() {
    in_virtual_time(async || {
        // The real clock is now far behind, so a timer that read it would fire at once.
        time::sleep(Duration::from_secs(3600)).await;
        let (mut client, server) = UnixStream::pair().unwrap();
        client.write_all(b"GET / HTTP/1.1\r\nHost: loc").await.unwrap();
        let start = time::now();
        let error = serve(server, app()).await.unwrap_err();
        assert!(error.contains("timeout"), "{error}");
        assert_eq!((time::now() - start).as_secs(), 30);
    });
}

#[test]
fn a_timer_can_be_moved_either_way() {
    in_virtual_time(async || {
        for seconds in [1, 20] {
            let start = HyperTimer.now();
            let mut sleep = HyperTimer.sleep(Duration::from_secs(10));
            assert!(futures::poll!(&mut sleep).is_pending());
            HyperTimer.reset(&mut sleep, start + Duration::from_secs(seconds));
            sleep.await;
            assert_eq!((time::now() - start).as_secs(), seconds);
        }
    });
}
