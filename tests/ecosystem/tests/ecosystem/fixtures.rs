//! What several of these tests need: sockets, a certificate, and an axum server.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::routing::{get, post};
use futures::{AsyncRead, AsyncWrite};
use futures_rustls::pki_types::{PrivateKeyDer, ServerName};
use futures_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use futures_rustls::{TlsAcceptor, TlsConnector, client};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use runtime::compat::{HyperExecutor, HyperStream, HyperTimer};
use runtime::net::{TcpListener, TcpStream};
use runtime::{Task, spawn};

pub trait Stream: AsyncRead + AsyncWrite + Unpin + 'static {}
impl<T: AsyncRead + AsyncWrite + Unpin + 'static> Stream for T {}

pub trait Io: hyper::rt::Read + hyper::rt::Write + Send + Unpin + 'static {}
impl<T: hyper::rt::Read + hyper::rt::Write + Send + Unpin + 'static> Io for T {}

pub fn buffered(stream: impl Stream) -> HyperStream {
    let (reader, writer) = runtime::stream::split(stream);
    HyperStream::new(reader, writer)
}

pub async fn tcp_pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    (client, listener.accept().await.unwrap().0)
}

/// A self-signed certificate for `localhost`.
pub struct Identity(pub rcgen::CertifiedKey<rcgen::KeyPair>);

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but is quick to build")]
impl Identity {
    pub fn new() -> Identity {
        Identity(rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap())
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        let key = PrivateKeyDer::Pkcs8(self.0.signing_key.serialize_der().into());
        let config = ServerConfig::builder().with_no_client_auth();
        Arc::new(config.with_single_cert(vec![self.0.cert.der().clone()], key).unwrap()).into()
    }

    /// Connects as a client that trusts only this certificate.
    pub async fn connect<S: Stream>(&self, stream: S) -> std::io::Result<client::TlsStream<S>> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.cert.der().clone()).unwrap();
        let config = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        let name = ServerName::try_from("localhost").unwrap();
        TlsConnector::from(Arc::new(config)).connect(name, stream).await
    }
}

/// Answers `GET /` with `hello`, and `POST /echo` with its body.
pub fn app() -> Router {
    Router::new()
        .route("/", get(async || "hello"))
        .route("/echo", post(async |body: Bytes| body))
        .layer(axum::extract::DefaultBodyLimit::disable())
}

/// Serves `app` over whichever version of HTTP the client speaks, until the task is dropped.
pub fn serve(stream: impl Io, app: Router) -> Task<Result<(), String>> {
    spawn(async move {
        let mut builder = auto::Builder::new(HyperExecutor);
        builder.http1().timer(HyperTimer);
        let service = TowerToHyperService::new(app);
        let served = builder.serve_connection_with_upgrades(stream, service).await;
        served.map_err(|error| format!("{error:?}"))
    })
}

/// Listens on a free port. The task serves one client, and ends when that has gone.
pub async fn serve_one_client(app: Router) -> (SocketAddr, Task<Result<(), String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (address, spawn(async move { serve(buffered(listener.accept().await.unwrap().0), app).await }))
}
