//! The other ends that the tests talk to.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::{AsyncRead, AsyncReadExt, AsyncWrite};
use runtime::net::{TcpListener, TcpStream, UnixStream};
use runtime::stream::{StreamReader, StreamWriter, split};

use crate::support::until;

/// More than the kernel's buffers of any socket here hold.
pub const HUGE: usize = 12 << 20;

pub async fn tcp_pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let near = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    (near, listener.accept().await.unwrap().0)
}

/// A stream over TCP, and its peer.
pub async fn over_tcp() -> (StreamReader, StreamWriter, TcpStream) {
    let (near, far) = tcp_pair().await;
    let (reader, writer) = split(near);
    (reader, writer, far)
}

/// A stream over a Unix socket, and its peer. Bytes arrive within the call that sends them, which
/// tests in virtual time need.
pub fn over_unix() -> (StreamReader, StreamWriter, UnixStream) {
    let (near, far) = UnixStream::pair().unwrap();
    let (reader, writer) = split(near);
    (reader, writer, far)
}

/// Resets the connection of `far`, and waits until the kernel has told its peer, `near`.
pub async fn reset(far: TcpStream, near: &std::net::TcpStream) {
    far.options().set_linger(Some(Duration::ZERO)).unwrap();
    drop(far);
    until(|| near.peer_addr().is_err()).await;
}

/// Reads to the end or an error, and gives both what came and how it ended.
pub async fn read_all(mut from: impl AsyncRead + Unpin) -> (Vec<u8>, Result<(), ErrorKind>) {
    let (mut bytes, mut chunk) = (Vec::new(), vec![0; 1 << 16]);
    loop {
        match from.read(&mut chunk).await {
            Ok(0) => return (bytes, Ok(())),
            Ok(count) => bytes.extend_from_slice(&chunk[..count]),
            Err(error) => return (bytes, Err(error.kind())),
        }
    }
}

/// Checks that `from` gives just `expected` and a true end, without printing megabytes if not.
pub async fn expect(from: impl AsyncRead + Unpin, expected: &[u8]) {
    let (bytes, end) = read_all(from).await;
    assert_eq!((bytes.len(), end), (expected.len(), Ok(())));
    assert!(bytes == expected, "the bytes differ");
}

pub fn kind<T>(result: io::Result<T>) -> ErrorKind {
    result.err().expect("this should have failed").kind()
}

/// A reader that gives these results, each after a `Pending`, and then the end.
pub struct Script {
    steps: VecDeque<io::Result<Vec<u8>>>,
    has_waited: bool,
}

impl Script {
    pub fn new(steps: impl IntoIterator<Item = io::Result<Vec<u8>>>) -> Self {
        Self { steps: steps.into_iter().collect(), has_waited: false }
    }
}

impl AsyncRead for Script {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.has_waited ^= true;
        if self.has_waited {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let mut bytes = self.steps.pop_front().unwrap_or(Ok(Vec::new()))?;
        if bytes.len() > into.len() {
            self.steps.push_front(Ok(bytes.split_off(into.len())));
        }
        into[..bytes.len()].copy_from_slice(&bytes);
        Poll::Ready(Ok(bytes.len()))
    }
}

/// A writer that notes what is done to it. Like TLS, it holds bytes back until it is flushed.
#[derive(Clone, Default)]
pub struct Recorder(pub Rc<RefCell<Record>>);

#[derive(Default)]
pub struct Record {
    pub writes: Vec<Vec<u8>>,
    pub flushed: usize,
    pub is_closed: bool,
    pub close_error: Option<ErrorKind>,
    /// What the next writes do: take at most so many bytes, wait a turn (`Ok(0)`), or fail.
    pub script: VecDeque<Result<usize, ErrorKind>>,
}

impl Recorder {
    pub fn flushed(&self) -> Vec<u8> {
        let record = self.0.borrow();
        record.writes[..record.flushed].concat()
    }
}

impl AsyncWrite for Recorder {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut record = self.0.borrow_mut();
        let count = record.script.pop_front().unwrap_or(Ok(usize::MAX))?.min(data.len());
        if count == 0 {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        record.writes.push(data[..count].to_vec());
        Poll::Ready(Ok(count))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut record = self.0.borrow_mut();
        record.flushed = record.writes.len();
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.borrow_mut().is_closed = true;
        let error = self.0.borrow().close_error;
        error.map_or_else(|| self.poll_flush(cx), |kind| Poll::Ready(Err(kind.into())))
    }
}

/// Hides a socket's type, as TLS does, so that the general paths run.
pub fn opaque(io: impl AsyncRead + AsyncWrite) -> impl AsyncRead + AsyncWrite {
    let (reader, writer) = io.split();
    Joined(reader, writer)
}

/// A reader and a writer as one thing that goes both ways.
pub struct Joined<R, W>(pub R, pub W);

impl<R: AsyncRead + Unpin, W: Unpin> AsyncRead for Joined<R, W> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_read(cx, into)
    }
}

impl<R: Unpin, W: AsyncWrite + Unpin> AsyncWrite for Joined<R, W> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.1).poll_write(cx, data)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.1).poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.1).poll_close(cx)
    }
}
