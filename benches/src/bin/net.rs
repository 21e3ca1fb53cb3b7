//! Datagrams, Unix streams and new connections. Clients and server are tasks of one loop on one
//! core, and the same source is compiled for selio and for tokio.

use std::process::ExitCode;

use harness::{Suite, Unit, grouped, on_tokio};

/// What each client does in one batch.
const TURNS: usize = 50;

/// Times round trips on connected datagram sockets, whose types share no trait.
macro_rules! time_datagrams {
    ($clients:ident, $size:ident) => {
        time_clients($clients, |client| async move {
            let (mut message, mut reply) = (vec![7; $size], vec![0; $size]);
            for turn in 0..TURNS {
                message[0] = turn as u8;
                client.send(&message).await.unwrap();
                assert!(client.recv(&mut reply).await.unwrap() == $size && reply == message);
            }
            client
        })
        .await
    };
}

/// The workloads, for a module that has a runtime's sockets, I/O traits, `start` and `detach`.
macro_rules! workloads {
    () => {
        use std::os::unix::net as std_unix;
        use std::path::PathBuf;
        use std::time::Duration;

        use harness::time_each_async;

        use super::TURNS;

        /// Times `batch` on all of `clients` at once, each in a task of its own.
        async fn time_clients<C: Movable, F: Future<Output = C> + Movable>(
            mut clients: Vec<C>,
            batch: impl Fn(C) -> F,
        ) -> f64 {
            time_each_async(clients.len() * TURNS, async || {
                let tasks = Vec::from_iter(clients.drain(..).map(|client| start(batch(client))));
                for task in tasks {
                    clients.push(task.await);
                }
            })
            .await
        }

        pub async fn udp(count: usize, size: usize) -> f64 {
            let server = UdpSocket::bind("127.0.0.1:0").await.unwrap();
            let address = server.local_addr().unwrap();
            detach(async move {
                let mut buffer = vec![0; size];
                loop {
                    let (length, sender) = server.recv_from(&mut buffer).await.unwrap();
                    server.send_to(&buffer[..length], sender).await.unwrap();
                }
            });
            let mut clients = Vec::new();
            for _ in 0..count {
                let client = UdpSocket::bind("127.0.0.1:0").await.unwrap();
                client.connect(address).await.unwrap();
                clients.push(client);
            }
            time_datagrams!(clients, size)
        }

        pub async fn unix_datagrams(count: usize, size: usize) -> f64 {
            let clients = Vec::from_iter((0..count).map(|_| {
                let (client, server) = UnixDatagram::pair().unwrap();
                detach(async move {
                    let mut buffer = vec![0; size];
                    while let Ok(length) = server.recv(&mut buffer).await {
                        server.send(&buffer[..length]).await.unwrap();
                    }
                });
                client
            }));
            time_datagrams!(clients, size)
        }

        /// Senders that outrun their one receiver, as programs do a log daemon.
        pub async fn unix_flood(count: usize, size: usize) -> f64 {
            let directory = tempfile::tempdir().unwrap();
            let path = directory.path().join("socket");
            let receiver = std_unix::UnixDatagram::bind(&path).unwrap();
            receiver.set_nonblocking(true).unwrap();
            let receiver = UnixDatagram::from_std(receiver).unwrap();
            for _ in 0..count {
                let (sender, path) = (UnixDatagram::unbound().unwrap(), path.clone());
                detach(async move {
                    let message = vec![7; size];
                    while sender.send_to(&message, &path).await.is_ok() {}
                });
            }
            let mut receiver = Some(receiver);
            time_each_async(1000, async || {
                let socket = receiver.take().unwrap();
                let batch = start(async move {
                    let (expected, mut buffer) = (vec![7; size], vec![0; size]);
                    for _ in 0..1000 {
                        assert!(socket.recv(&mut buffer).await.unwrap() == size);
                        assert!(buffer == expected);
                    }
                    socket
                });
                receiver = Some(batch.await);
            })
            .await
        }

        pub async fn unix_streams(count: usize, size: usize) -> f64 {
            let clients = Vec::from_iter((0..count).map(|_| {
                let (client, server) = UnixStream::pair().unwrap();
                detach(echo(server, 2 * size));
                client
            }));
            time_clients(clients, |mut client| async move {
                let (mut message, mut reply) = (vec![7; size], vec![0; 2 * size]);
                for turn in 0..TURNS {
                    message[0] = turn as u8;
                    client.write_all(&message).await.unwrap();
                    let mut filled = 0;
                    while filled < size {
                        let length = client.read(&mut reply[filled..]).await.unwrap();
                        assert_ne!(length, 0);
                        filled += length;
                    }
                    assert!(reply[..filled] == message);
                }
                client
            })
            .await
        }

        pub async fn tcp_connections(count: usize, size: usize) -> f64 {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = listener.local_addr().unwrap();
            detach(async move {
                loop {
                    detach(echo(listener.accept().await.unwrap().0, 2 * size));
                }
            });
            time_clients(vec![address; count], |address| async move {
                for _ in 0..TURNS {
                    let stream = TcpStream::connect(address).await.unwrap();
                    // A reset leaves nothing in TIME_WAIT, so the ports do not run out.
                    socket2::SockRef::from(&stream).set_linger(Some(Duration::ZERO)).unwrap();
                    ask(stream, size).await;
                }
                address
            })
            .await
        }

        pub async fn unix_connections(count: usize, size: usize) -> f64 {
            let directory = tempfile::tempdir().unwrap();
            let path = directory.path().join("socket");
            let listener = std_unix::UnixListener::bind(&path).unwrap();
            listener.set_nonblocking(true).unwrap();
            let listener = UnixListener::from_std(listener).unwrap();
            detach(async move {
                loop {
                    detach(echo(listener.accept().await.unwrap().0, 2 * size));
                }
            });
            time_clients(vec![path; count], |path: PathBuf| async move {
                for _ in 0..TURNS {
                    ask(UnixStream::connect(&path).await.unwrap(), size).await;
                }
                path
            })
            .await
        }

        async fn ask(mut stream: impl AsyncRead + AsyncWrite + Unpin, size: usize) {
            let (message, mut reply) = (vec![7; size], vec![0; size]);
            stream.write_all(&message).await.unwrap();
            stream.read_exact(&mut reply).await.unwrap();
            assert!(reply == message);
        }

        async fn echo(mut stream: impl AsyncRead + AsyncWrite + Unpin, capacity: usize) {
            let mut buffer = vec![0; capacity];
            while let Ok(length @ 1..) = stream.read(&mut buffer).await {
                stream.write_all(&buffer[..length]).await.unwrap();
            }
        }
    };
}

mod ours {
    use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
    use runtime::net::{TcpListener, TcpStream, UdpSocket, UnixDatagram, UnixListener, UnixStream};
    use runtime::spawn as start;

    /// What a task may hold.
    trait Movable: 'static {}
    impl<T: 'static> Movable for T {}

    fn detach(future: impl Future<Output = ()> + Movable) {
        runtime::spawn(future).detach();
    }

    workloads!();
}

mod theirs {
    use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpStream, UdpSocket, UnixDatagram, UnixListener, UnixStream};

    /// What a task may hold.
    trait Movable: Send + 'static {}
    impl<T: Send + 'static> Movable for T {}

    fn start<T: Movable>(future: impl Future<Output = T> + Movable) -> impl Future<Output = T> {
        futures::FutureExt::map(tokio::spawn(future), Result::unwrap)
    }

    fn detach(future: impl Future<Output = ()> + Movable) {
        tokio::spawn(future);
    }

    workloads!();
}

fn main() -> ExitCode {
    let mut suite = Suite::new("Datagrams, Unix streams and new connections");
    let messages = [(1, 64), (64, 64), (1, 32_768)];
    let requests = [(1, 64), (64, 64)];
    let trip = "a round trip";
    compare(&mut suite, "UDP echo", trip, &messages, ours::udp, theirs::udp);
    let job = "Unix datagram echo";
    compare(&mut suite, job, trip, &messages, ours::unix_datagrams, theirs::unix_datagrams);
    let job = "Unix datagram flood";
    compare(&mut suite, job, "a datagram", &messages, ours::unix_flood, theirs::unix_flood);
    let job = "Unix stream echo";
    compare(&mut suite, job, trip, &messages, ours::unix_streams, theirs::unix_streams);
    let (job, each) = ("TCP connect, ask, close", "a connection");
    compare(&mut suite, job, each, &requests, ours::tcp_connections, theirs::tcp_connections);
    let job = "Unix connect, ask, close";
    compare(&mut suite, job, each, &requests, ours::unix_connections, theirs::unix_connections);
    suite.finish()
}

/// Runs one job at each of `shapes`: a number of clients, and the size of their messages.
fn compare(
    suite: &mut Suite,
    job: &str,
    each: &str,
    shapes: &[(usize, usize)],
    ours: impl AsyncFn(usize, usize) -> f64,
    theirs: impl AsyncFn(usize, usize) -> f64,
) {
    for &(count, size) in shapes {
        let clients = if count == 1 { "client" } else { "clients" };
        suite
            .workload(
                format!("{job}, {count} {clients}, {} bytes", grouped(size)),
                Unit::time(each),
            )
            .contender("selio", || Ok(runtime::block_on(ours(count, size))))
            .contender("tokio", || on_tokio(theirs(count, size)))
            .target(1.0, "tokio")
            .pinned()
            .run();
    }
}
