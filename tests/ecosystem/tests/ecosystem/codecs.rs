//! tokio's I/O traits on our streams, with no tokio runtime anywhere.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::pin::Pin;

use futures::future::poll_fn;
use futures::{SinkExt, StreamExt, TryStreamExt, stream, try_join};
use runtime::io::Async;
use runtime::net::UnixStream;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio_util::bytes::Bytes;
use tokio_util::codec::{Framed, FramedRead, FramedWrite, LengthDelimitedCodec, LinesCodec};

use crate::fixtures::tcp_pair;
use crate::support::{on_every_backend, pattern};

/// Sends frames of many sizes through `sink`, drops it, and expects them all from `source`.
async fn carries_frames(sink: impl AsyncWrite + Unpin, source: impl AsyncRead + Unpin) {
    let sent = [0, 1, 8191, 8192, 3, 70_000, 2 << 20, 5].map(|len| Bytes::from(pattern(len)));
    let frames = stream::iter(sent.clone()).map(Ok);
    let send = async { frames.forward(FramedWrite::new(sink, LengthDelimitedCodec::new())).await };
    let receive = FramedRead::new(source, LengthDelimitedCodec::new()).try_collect::<Vec<_>>();
    let ((), received) = try_join!(send, receive).unwrap();
    assert!(received == sent);
}

#[test]
fn a_codec_frames_a_tcp_stream() {
    on_every_backend(async || {
        let (stream, mut peer) = tcp_pair().await;
        peer.write_all(b"ping\r\n").await.unwrap();
        // ANCHOR: framed
        let mut lines = Framed::new(stream, LinesCodec::new_with_max_length(1024));
        assert_eq!(lines.next().await.unwrap().unwrap(), "ping");
        lines.send("pong").await.unwrap();
        // ANCHOR_END: framed
        drop(lines);
        let mut reply = String::new();
        peer.read_to_string(&mut reply).await.unwrap();
        assert_eq!(reply, "pong\n");
    });
}

#[test]
fn sockets_and_pipes_carry_frames() {
    on_every_backend(async || {
        let (near, far) = tcp_pair().await;
        carries_frames(&near, &far).await;
        carries_frames(far, near).await;
        let (near, far) = UnixStream::pair().unwrap();
        carries_frames(&near, far.as_async()).await;
        carries_frames(far.as_async(), &near).await;
        let (near, far) = UnixStream::pair().unwrap();
        carries_frames(near, far).await;
        let (reader, writer) = io::pipe().unwrap();
        carries_frames(Async::new(writer).unwrap(), Async::new(reader).unwrap()).await;
    });
}

#[test]
fn a_read_adds_to_what_the_buffer_holds_and_no_more_than_arrived() {
    on_every_backend(async || {
        let (mut near, mut far) = UnixStream::pair().unwrap();
        assert!(near.is_write_vectored());
        let halves = [IoSlice::new(b"wor"), IoSlice::new(b"ld")];
        assert_eq!(near.write_vectored(&halves).await.unwrap(), 5);
        let mut memory = [MaybeUninit::uninit(); 64];
        let mut buffer = ReadBuf::uninit(&mut memory);
        buffer.put_slice(b"hello ");
        poll_fn(|cx| Pin::new(&mut far).poll_read(cx, &mut buffer)).await.unwrap();
        assert_eq!(buffer.filled(), b"hello world");
        assert_eq!(buffer.initialized(), b"hello world");
    });
}
