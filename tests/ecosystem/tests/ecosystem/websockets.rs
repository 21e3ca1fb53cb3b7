//! `async-tungstenite`, on a connection that hyper has upgraded.

use async_tungstenite::tungstenite::Message;
use async_tungstenite::tungstenite::handshake::derive_accept_key;
use async_tungstenite::tungstenite::protocol::Role;
use async_tungstenite::{WebSocketStream, client_async};
use axum::Router;
use axum::extract::Request;
use axum::response::IntoResponse;
use axum::routing::get;
use futures::StreamExt;
use hyper::{StatusCode, header};
use runtime::compat::HyperIo;
use runtime::spawn;

use crate::fixtures::{Stream, buffered, serve, tcp_pair};
use crate::support::{on_every_backend, pattern};

/// Checks that the server at the other end of `stream` echoes, answers a ping and closes in order.
pub async fn assert_echoes(stream: impl Stream) {
    let (mut socket, _) = client_async("ws://localhost/", stream).await.unwrap();
    for message in [Message::text("héllo"), Message::text(""), Message::binary(pattern(1 << 20))] {
        socket.send(message.clone()).await.unwrap();
        assert!(socket.next().await.unwrap().unwrap() == message);
    }
    socket.send(Message::Ping("there?".into())).await.unwrap();
    assert_eq!(socket.next().await.unwrap().unwrap(), Message::Pong("there?".into()));
    socket.close(None).await.unwrap();
    assert_eq!(socket.next().await.unwrap().unwrap(), Message::Close(None));
    assert!(socket.next().await.is_none());
}

// ANCHOR: upgrade
async fn upgrade(request: Request) -> Result<impl IntoResponse, StatusCode> {
    let key = request.headers().get(header::SEC_WEBSOCKET_KEY).ok_or(StatusCode::BAD_REQUEST)?;
    let headers = [
        (header::CONNECTION, "upgrade".to_owned()),
        (header::UPGRADE, "websocket".to_owned()),
        (header::SEC_WEBSOCKET_ACCEPT, derive_accept_key(key.as_bytes())),
    ];
    spawn(echo(request)).detach();
    Ok((StatusCode::SWITCHING_PROTOCOLS, headers))
}

async fn echo(request: Request) -> Result<(), Box<dyn std::error::Error>> {
    let stream = HyperIo::new(hyper::upgrade::on(request).await?);
    let mut socket = WebSocketStream::from_raw_socket(stream, Role::Server, None).await;
    while let Some(message) = socket.next().await.transpose()? {
        if message.is_text() || message.is_binary() {
            socket.send(message).await?;
        }
    }
    Ok(())
}
// ANCHOR_END: upgrade

#[test]
fn an_axum_route_upgrades_to_a_websocket() {
    on_every_backend(async || {
        let app = Router::new().route("/", get(upgrade));
        let (client, server) = tcp_pair().await;
        let server = serve(HyperIo::new(server), app.clone());
        assert_echoes(client).await;
        server.await.unwrap();

        let (client, server) = tcp_pair().await;
        let server = serve(buffered(server), app);
        assert_echoes(client).await;
        server.await.unwrap();
    });
}
