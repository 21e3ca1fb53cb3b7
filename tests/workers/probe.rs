//! A pool worker that does whatever a test orders, and the means to watch it from outside.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::{self, Command};

use futures::AsyncReadExt;
use runtime::net::{UnixListener, UnixStream};
use runtime::pool::{Builder, Pool, Worker};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::support::send_signal;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Order {
    Square(u64),
    /// Squares, after adding the number to the file `ran`.
    Record(u64),
    Pid,
    /// Gives how many jobs this process has run, with this one.
    Count,
    Panic,
    Exit(i32),
    Raise(i32),
    /// Waits at the [`Site`]'s gate, then gives the pid.
    Hold,
    /// Starts a process that waits at the gate, and waits for that.
    HoldInChild,
    /// Starts a process that waits at the gate, and leaves it running.
    LeaveChild,
    Carry(String),
    Print,
    ReadStdin,
    /// Runs a loop, which sleeps and gives the number.
    BlockOn(u64),
    /// Has a pool of its own square the number.
    Delegate(u64),
}

/// Its configuration is a [`Site`]'s folder, where files steer it and record what it did.
pub struct Probe {
    folder: PathBuf,
    ran: File,
    jobs: u64,
}

impl Worker for Probe {
    const NAME: &'static str = "probe";
    type Config = PathBuf;
    type Input = Order;
    type Output = u64;

    fn init(folder: PathBuf) -> Result<Self, Box<dyn Error>> {
        initialize(&folder)?;
        Ok(Self { ran: open_log(&folder.join("ran"))?, folder, jobs: 0 })
    }

    fn run(&mut self, order: Order) -> u64 {
        self.jobs += 1;
        if self.jobs == 1 {
            append(&self.folder.join("working"), process::id());
        }
        match order {
            Order::Square(n) => return n * n,
            Order::Record(n) => {
                self.ran.write_all(&n.to_le_bytes()).unwrap();
                return n * n;
            }
            Order::Count => return self.jobs,
            Order::Pid | Order::Carry(_) => {}
            Order::Panic => quiet_panic("as ordered"),
            Order::Exit(code) => process::exit(code),
            Order::Raise(signal) => send_signal(process::id(), signal),
            Order::Hold => wait_at_gate(&self.folder),
            Order::HoldInChild => drop(scene("hold", &self.folder).status()),
            Order::LeaveChild => drop(scene("hold", &self.folder).spawn()),
            Order::Print => println!("printed by a job"),
            Order::ReadStdin => return io::stdin().read_to_end(&mut Vec::new()).unwrap() as u64,
            Order::BlockOn(n) => {
                return runtime::block_on(async { runtime::spawn(async move { n }).await });
            }
            Order::Delegate(n) => {
                let inner = Pool::<Self>::builder(self.folder.clone()).processes(1);
                let square = async { inner.start().await.unwrap().apply(Order::Square(n)).await };
                return runtime::block_on(square).unwrap();
            }
        }
        process::id().into()
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        append(&self.folder.join("dropped"), process::id());
    }
}

/// Records a start, and then does what the file `init` says.
pub fn initialize(folder: &Path) -> Result<(), Box<dyn Error>> {
    let plan = fs::read_to_string(folder.join("init")).unwrap_or_default();
    append(&folder.join("started"), process::id());
    match &*plan {
        "fail" => return Err("no database".into()),
        "fail once" => fs::remove_file(folder.join("init")).map_or(Ok(()), |()| Err("not yet"))?,
        "panic" => quiet_panic("no database"),
        "exit" => process::exit(7),
        "limit memory" => limit_memory(),
        "hold" => wait_at_gate(folder),
        _ => {}
    }
    Ok(())
}

pub const SCARCE_MEMORY: usize = 16 << 20;

/// Makes a large allocation abort this process, with no core file and no message.
#[allow(unsafe_code)]
fn limit_memory() {
    for (resource, bytes) in [(libc::RLIMIT_DATA, SCARCE_MEMORY as _), (libc::RLIMIT_CORE, 0)] {
        let limit = libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
        // SAFETY: the pointer is to one `rlimit`.
        assert_eq!(unsafe { libc::setrlimit(resource, &limit) }, 0);
    }
    let null = File::open("/dev/null").unwrap();
    // SAFETY: descriptor 2 stays open.
    assert_ne!(unsafe { libc::dup2(null.as_raw_fd(), libc::STDERR_FILENO) }, -1);
}

/// Panics without the usual line on stderr.
pub fn quiet_panic(message: &'static str) -> ! {
    std::panic::resume_unwind(Box::new(message))
}

fn open_log(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(path)
}

fn append(path: &Path, pid: u32) {
    // The folder is gone if the test has ended.
    if let Ok(mut file) = open_log(path) {
        file.write_all(&u64::from(pid).to_le_bytes()).unwrap();
    }
}

pub fn wait_at_gate(folder: &Path) {
    let mut gate = std::os::unix::net::UnixStream::connect(folder.join("gate")).unwrap();
    gate.write_all(&process::id().to_le_bytes()).unwrap();
    let _ = gate.read_exact(&mut [0]);
}

/// This test binary, to play one of the scenes that `main` knows.
pub fn scene(name: &str, folder: &Path) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--scene", name]).arg(folder);
    command
}

/// Whether a process that this test started is still there, even as a zombie.
#[allow(unsafe_code)]
pub fn exists(pid: u32) -> bool {
    // SAFETY: `kill` takes plain integers, and signal 0 is never delivered.
    unsafe { libc::kill(pid.try_into().unwrap(), 0) == 0 }
}

/// A folder that a test shares with its workers, with a gate where they can be held.
pub struct Site {
    folder: TempDir,
    gate: UnixListener,
}

impl Site {
    pub async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { gate: UnixListener::bind(folder.path().join("gate")).await.unwrap(), folder }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn builder(&self, processes: usize) -> Builder<Probe> {
        Pool::builder(self.path().to_owned()).processes(processes)
    }

    pub async fn pool(&self, processes: usize) -> Pool<Probe> {
        self.builder(processes).start().await.unwrap()
    }

    /// Sets what initializers do from now on.
    pub fn plan_init(&self, plan: &str) {
        fs::write(self.path().join("init"), plan).unwrap();
    }

    /// The numbers that workers have added to a file.
    pub fn numbers(&self, file: &str) -> Vec<u64> {
        let bytes = fs::read(self.path().join(file)).unwrap_or_default();
        bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
    }

    pub fn pids(&self, file: &str) -> Vec<u32> {
        self.numbers(file).into_iter().map(|pid| pid as u32).collect()
    }

    /// Waits for a process to come to the gate.
    pub async fn held(&self) -> Held {
        let (mut connection, _) = self.gate.accept().await.unwrap();
        let mut pid = [0; 4];
        connection.read_exact(&mut pid).await.unwrap();
        Held { pid: u32::from_le_bytes(pid), connection }
    }
}

/// A process that waits at the gate. Dropping this lets it go on.
pub struct Held {
    pub pid: u32,
    connection: UnixStream,
}

impl Held {
    /// Waits until the process has died at the gate.
    pub async fn died(mut self) {
        assert_eq!(self.connection.read(&mut [0]).await.unwrap(), 0);
    }
}

/// A small seeded source of numbers below `bound`.
pub fn dice(mut state: u64) -> impl FnMut(u64) -> u64 {
    move |bound| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) % bound
    }
}
