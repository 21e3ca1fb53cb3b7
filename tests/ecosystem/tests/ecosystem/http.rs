//! hyper's client and server, and axum, through the feature `hyper`.

use std::cell::Cell;
use std::convert::Infallible;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::routing::{get, post};
use futures::future::join_all;
use futures::{AsyncReadExt, AsyncWriteExt};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper::rt::Timer;
use hyper::service::service_fn;
use hyper::{Request, Response, Version, server};
use runtime::compat::{HyperExecutor, HyperIo, HyperTimer};
use runtime::net::{TcpStream, UnixStream};
use runtime::{EventLoop, spawn, time};

use crate::fixtures::{Identity, Io, Stream, app, buffered, serve, serve_one_client, tcp_pair};
use crate::support::{in_virtual_time, on_every_backend, pattern};

const SIZES: [usize; 5] = [0, 1, 8192, 65_537, 1 << 20];

fn echo_request(len: usize) -> Request<Full<Bytes>> {
    Request::post("http://localhost/echo").body(pattern(len).into()).unwrap()
}

async fn body(response: Response<Incoming>) -> Bytes {
    assert_eq!(response.status(), 200);
    response.collect().await.unwrap().to_bytes()
}

async fn echoes_over_http1(client: impl Io, server: impl Io) {
    let server = serve(server, app());
    let (mut sender, connection) = http1::handshake(client).await.unwrap();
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

async fn echoes_over_http2(client: impl Io, server: impl Io) {
    let server = serve(server, app());
    let (sender, connection) = http2::handshake(HyperExecutor, client).await.unwrap();
    let connection = spawn(connection);
    let exchange = async |len| {
        let response = sender.clone().send_request(echo_request(len)).await.unwrap();
        assert_eq!(response.version(), Version::HTTP_2);
        assert!(body(response).await == pattern(len), "{len} bytes came back changed");
    };
    join_all(SIZES.into_iter().chain(100..150).map(exchange)).await;
    drop(sender);
    connection.await.unwrap();
    // The client does not wait for the server's own GOAWAY, which may so find it gone.
    if let Err(error) = server.await {
        assert!(error.contains("BrokenPipe"), "{error}");
    }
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

/// Runs both versions of HTTP through both adapters, each on a fresh `pair` of streams.
async fn echoes_in_every_way<C: Stream, S: Stream>(pair: impl AsyncFn() -> (C, S)) {
    let (client, server) = pair().await;
    echoes_over_http1(HyperIo::new(client), buffered(server)).await;
    let (client, server) = pair().await;
    echoes_over_http1(buffered(client), HyperIo::new(server)).await;
    let (client, server) = pair().await;
    echoes_over_http2(HyperIo::new(client), buffered(server)).await;
    let (client, server) = pair().await;
    echoes_over_http2(buffered(client), HyperIo::new(server)).await;
}

#[test]
fn bodies_of_every_size_come_back_over_tcp() {
    on_every_backend(async || echoes_in_every_way(tcp_pair).await);
}

#[test]
fn bodies_of_every_size_come_back_over_unix_sockets() {
    on_every_backend(async || echoes_in_every_way(async || UnixStream::pair().unwrap()).await);
}

#[test]
fn bodies_of_every_size_come_back_over_tls() {
    let identity = Identity::new();
    let tls_pair = async || {
        let (client, server) = tcp_pair().await;
        futures::try_join!(identity.connect(client), identity.acceptor().accept(server)).unwrap()
    };
    on_every_backend(async || echoes_in_every_way(&tls_pair).await);
}

#[test]
fn a_reply_that_leaves_an_upload_unread_arrives_whole() {
    const REPLY: usize = 500_000;
    on_every_backend(async || {
        let (mut client, server) = tcp_pair().await;
        let app = Router::new().route("/", post(async || vec![b'x'; REPLY]));
        let _server = serve(buffered(server), app);
        // More than the sockets hold, so the client gets to read only if the server discards it.
        let upload = vec![0; 32 << 20];
        let head = format!("POST / HTTP/1.1\r\ncontent-length: {}\r\n\r\n", upload.len());
        client.write_all(head.as_bytes()).await.unwrap();
        client.write_all(&upload).await.unwrap();
        let mut reply = String::new();
        client.read_to_string(&mut reply).await.unwrap();
        assert_eq!(reply.split_once("\r\n\r\n").unwrap().1.len(), REPLY);
    });
}

#[test]
fn replies_to_pipelined_requests_wait_for_the_client_to_read() {
    in_virtual_time(async || {
        let (mut client, server) = UnixStream::pair().unwrap();
        let answered = Arc::new(AtomicUsize::new(0));
        let count = answered.clone();
        let page = async move || format!("{:32000}", count.fetch_add(1, SeqCst));
        let _server = serve(buffered(server), Router::new().route("/", get(page)));
        client.write_all(&b"GET / HTTP/1.1\r\n\r\n".repeat(400)).await.unwrap();
        // The virtual clock moves only once the server can do no more.
        time::sleep(Duration::from_secs(1)).await;
        assert!((1..100).contains(&answered.load(SeqCst)), "{answered:?}");

        client.write_all(b"GET / HTTP/1.1\r\nconnection: close\r\n\r\n").await.unwrap();
        let mut replies = String::new();
        client.read_to_string(&mut replies).await.unwrap();
        assert_eq!(replies.matches("200 OK").count(), 401);
    });
}

#[test]
fn an_axum_handler_can_sleep_and_await_work_that_is_not_send() {
    on_every_backend(async || {
        let remote = EventLoop::current().remote();
        let handler = async move || {
            time::sleep(Duration::from_millis(1)).await;
            remote
                .spawn(async || spawn(async { Rc::new("local") }).await.to_string())
                .await
                .unwrap()
        };
        let (mut client, server) = tcp_pair().await;
        let _server = serve(buffered(server), Router::new().route("/", get(handler)));
        client.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
        let mut reply = String::new();
        client.read_to_string(&mut reply).await.unwrap();
        assert!(reply.ends_with("\r\n\r\nlocal"), "{reply}");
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
fn shutting_down_ends_the_output_and_leaves_the_input_open() {
    async fn half_closes<A: Io>(adapt: impl Fn(UnixStream) -> A) {
        let (ours, mut peer) = UnixStream::pair().unwrap();
        let (mut ours, mut asked, mut answer) = (HyperIo::new(adapt(ours)), Vec::new(), [0; 6]);
        ours.write_all(b"question").await.unwrap();
        ours.close().await.unwrap();
        let ended = time::timeout(Duration::from_secs(3600), peer.read_to_end(&mut asked));
        ended.await.expect("the output never ended").unwrap();
        peer.write_all(b"answer").await.unwrap();
        ours.read_exact(&mut answer).await.unwrap();
        assert_eq!((&asked[..], &answer), (&b"question"[..], b"answer"));
    }
    in_virtual_time(async || {
        half_closes(HyperIo::new).await;
        half_closes(buffered).await;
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
        let error = serve(buffered(server), app()).await.unwrap_err();
        assert!(error.contains("HeaderTimeout"), "{error}");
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
