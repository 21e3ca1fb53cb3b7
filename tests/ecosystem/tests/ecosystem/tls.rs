//! `futures-rustls`, straight over our sockets.

use std::io::ErrorKind;

use futures::{AsyncReadExt, AsyncWriteExt, join, try_join};
use runtime::spawn;

use crate::fixtures::{Identity, tcp_pair};
use crate::support::{on_every_backend, pattern};

#[test]
fn tls_carries_more_than_the_sockets_hold_in_both_directions_at_once() {
    let (identity, sent) = (Identity::new(), pattern(8 << 20));
    on_every_backend(async || {
        let (client, stream) = tcp_pair().await;
        let acceptor = identity.acceptor();
        let server = spawn(async move {
            let (reader, mut writer) = acceptor.accept(stream).await?.split();
            futures::io::copy(reader, &mut writer).await?;
            writer.close().await
        });
        let (mut reader, mut writer) = identity.connect(client).await.unwrap().split();
        let mut received = Vec::new();
        let send = async {
            writer.write_all(&sent).await?;
            writer.close().await
        };
        try_join!(send, reader.read_to_end(&mut received), server).unwrap();
        assert!(received == sent);
    });
}

#[test]
fn a_refused_certificate_fails_both_ends() {
    let (ours, strangers) = (Identity::new(), Identity::new());
    on_every_backend(async || {
        let (client, server) = tcp_pair().await;
        let (client, server) = join!(ours.connect(client), strangers.acceptor().accept(server));
        assert!(client.unwrap_err().to_string().contains("certificate"));
        server.unwrap_err();
    });
}

#[test]
fn a_connection_that_is_cut_short_is_not_taken_for_a_clean_end() {
    let identity = Identity::new();
    on_every_backend(async || {
        let (client, server) = tcp_pair().await;
        let (mut client, server) =
            try_join!(identity.connect(client), identity.acceptor().accept(server)).unwrap();
        drop(server);
        let error = client.read_to_end(&mut Vec::new()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::UnexpectedEof);
    });
}

#[test]
fn streams_over_tls_need_no_flush_and_close_with_a_true_end() {
    let (identity, reply) = (Identity::new(), pattern(4 << 20));
    on_every_backend(async || {
        let (client, server) = tcp_pair().await;
        let (client, server) =
            try_join!(identity.connect(client), identity.acceptor().accept(server)).unwrap();
        let serving = async {
            let (mut reader, mut writer) = runtime::stream::split(server);
            assert_eq!(reader.read_line().await?.unwrap(), "request");
            writer.write(&reply).await
        };
        let (mut reader, mut writer) = runtime::stream::split(client);
        writer.write_line("request").await.unwrap();
        writer.write([b'x'; 100_000]).await.unwrap(); // Never read.
        let mut received = Vec::new();
        try_join!(serving, reader.read_to_end(&mut received)).unwrap();
        assert!(received == reply);
    });
}
