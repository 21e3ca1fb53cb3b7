//! Runs the examples as their users do.

use std::collections::BTreeSet;
use std::env;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use super::processes::{Watchdog, send_signal};

/// The command that runs an example, built in the profile of this test.
pub fn example(name: &str) -> Command {
    static FRESH: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let program = env::current_exe().unwrap();
    let profile = program.parent().and_then(Path::parent).unwrap();
    let mut fresh = FRESH.lock().unwrap_or_else(PoisonError::into_inner);
    if env::var_os("SELIO_EXAMPLES_BUILT").is_none() && fresh.insert(name.to_owned()) {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--quiet", "--package", "selio", "--example", name]);
        cargo.args(profile.ends_with("release").then_some("--release"));
        cargo.arg("--target-dir").arg(profile.parent().unwrap());
        // What cargo tells a test about its package would make build scripts run again.
        for (key, _) in env::vars_os() {
            let about_package = ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"];
            if about_package.iter().any(|prefix| key.to_string_lossy().starts_with(prefix)) {
                cargo.env_remove(key);
            }
        }
        let built = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    }
    Command::new(profile.join("examples").join(name))
}

/// A server example that has said where it listens. It is killed when dropped.
pub struct ExampleServer {
    pub addr: SocketAddr,
    pub child: Child,
    pub stdout: BufReader<ChildStdout>,
    _watchdog: Watchdog,
}

impl ExampleServer {
    pub fn start(name: &str, args: &[&str]) -> Self {
        let mut command = example(name);
        command.args(args);
        Self::spawn(command)
    }

    pub fn spawn(mut command: Command) -> Self {
        let _watchdog = Watchdog::start();
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let mut server = Self { addr: ([0; 4], 0).into(), child, stdout, _watchdog };
        let mut line = String::new();
        server.stdout.read_line(&mut line).unwrap();
        let addr = line.trim_end().strip_prefix("listening on ");
        server.addr =
            addr.unwrap_or_else(|| panic!("{command:?} printed {line:?}")).parse().unwrap();
        server
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Sends SIGTERM, and checks that the server exits with 0.
    pub fn stop(self) {
        self.stop_with(libc::SIGTERM);
    }

    pub fn stop_with(mut self, signal: libc::c_int) {
        send_signal(self.pid(), signal);
        let status = self.child.wait().unwrap();
        assert!(status.success(), "the server ended with {status}");
    }
}

impl Drop for ExampleServer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
