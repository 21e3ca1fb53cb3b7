//! A server contender in a child process, on a core of its own. It never outlives its handle.

use std::io::{BufRead, BufReader};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use socket2::{Domain, Socket, Type};

use crate::program::check_exit;
use crate::{Core, Result, pin, sys};

/// How long a server has to obey SIGTERM before it is killed.
const GRACE: Duration = Duration::from_secs(10);

/// A running server. Dropping it stops the process and waits for it.
pub struct Server {
    /// Where it listens.
    pub addr: SocketAddr,
    child: Child,
    /// Held open, so that a server that prints more gets no SIGPIPE.
    _stdout: BufReader<ChildStdout>,
}

impl Server {
    /// Starts `command` on [`Core::Measured`], and waits for its `listening on HOST:PORT` line.
    pub fn start(command: &mut Command) -> Result<Self> {
        let _pinned = pin(Core::Measured);
        Self::start_unpinned(command)
    }

    /// The same, for a server that is meant to use several cores.
    pub fn start_unpinned(command: &mut Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
        let mut stdout = BufReader::new(child.stdout.take().expect("stdout is piped"));
        let mut line = String::new();
        if matches!(stdout.read_line(&mut line), Ok(0)) {
            check_exit(command, child.wait()?)?;
        }
        match line.trim_end().strip_prefix("listening on ").and_then(|addr| addr.parse().ok()) {
            Some(addr) => Ok(Self { addr, child, _stdout: stdout }),
            None => {
                stop(&mut child)?;
                Err(format!("{command:?} printed {line:?}, not where it listens").into())
            }
        }
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The user and system time that it has used so far.
    pub fn cpu_time(&self) -> Result<Duration> {
        sys::cpu_time(self.pid())
    }

    /// Its resident memory now.
    pub fn resident_bytes(&self) -> Result<usize> {
        sys::resident_bytes(self.pid())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Err(error) = stop(&mut self.child) {
            eprintln!("cannot stop the server on {}: {error}", self.addr);
        }
    }
}

fn stop(child: &mut Child) -> std::io::Result<()> {
    sys::terminate(child)?;
    let asked = Instant::now();
    while child.try_wait()?.is_none() {
        if asked.elapsed() > GRACE {
            child.kill()?;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

/// For a role that serves: a non-blocking listener on a free loopback port, already announced.
///
/// It has selio's defaults, so that peers start level: the largest backlog, and `TCP_NODELAY`,
/// which accepted sockets inherit on Linux.
pub fn listen() -> Result<TcpListener> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM.nonblocking(), None)?;
    socket.set_tcp_nodelay(true)?;
    socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into())?;
    socket.listen(i32::MAX)?;
    let listener = TcpListener::from(socket);
    println!("listening on {}", listener.local_addr()?);
    Ok(listener)
}
