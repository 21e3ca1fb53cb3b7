//! tokio's I/O traits on our streams, with no tokio runtime anywhere.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::process::Stdio;

use futures::future::poll_fn;
use futures::{SinkExt, StreamExt, TryStreamExt, stream, try_join};
use runtime::fs::File;
use runtime::io::Async;
use runtime::net::UnixStream;
use runtime::process::Command;
use runtime::stream::split;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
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
        AsyncReadExt::read_to_string(&mut peer, &mut reply).await.unwrap();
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
fn the_halves_of_a_stream_carry_frames_and_lines() {
    on_every_backend(async || {
        let (near, far) = tcp_pair().await;
        let ((near_reader, near_writer), (far_reader, mut far_writer)) = (split(near), split(far));
        carries_frames(near_writer, far_reader).await;
        far_writer.write_all(b"one\r\n\ntwo").await.unwrap();
        far_writer.shutdown().await.unwrap();
        let mut lines = AsyncBufReadExt::lines(near_reader);
        for expected in [Some("one"), Some(""), Some("two"), None] {
            assert_eq!(lines.next_line().await.unwrap().as_deref(), expected);
        }
    });
}

#[test]
fn a_childs_pipes_carry_frames() {
    on_every_backend(async || {
        let mut cat =
            Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        carries_frames(cat.stdin.take().unwrap(), cat.stdout.take().unwrap()).await;
        assert!(cat.wait().await.unwrap().success());
    });
}

#[test]
fn tokio_copies_to_a_file_and_back() {
    let (file, sent) = (tempfile::NamedTempFile::new().unwrap(), pattern(300_000));
    on_every_backend(async || {
        let mut writing = File::create(file.path()).await.unwrap();
        tokio::io::copy(&mut &sent[..], &mut writing).await.unwrap();
        let mut received = Vec::new();
        tokio::io::copy(&mut File::open(file.path()).await.unwrap(), &mut received).await.unwrap();
        assert!(received == sent);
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
