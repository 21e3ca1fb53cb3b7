//! Scarce resources and refused system calls. Each test has a process to itself.

use runtime::block_on;
use runtime::process::{Command, Stdio};

use crate::support::{in_own_process, on_every_backend, set_descriptor_limit};

#[test]
#[allow(unsafe_code)]
fn a_status_that_the_kernel_discarded_is_a_clear_error() {
    in_own_process(|| {
        // SAFETY: ignoring a signal installs no code.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
        let error = block_on(async { Command::new("true").output().await }).unwrap_err();
        assert!(error.to_string().contains("SIGCHLD is ignored"), "{error}");
    });
}

/// Waits for a child that is certain to be still running when the wait begins.
async fn wait_for_a_running_child(before_waiting: impl FnOnce()) {
    let mut child = Command::shell("read _; exit 7").stdin(Stdio::piped()).spawn().unwrap();
    let stdin = child.stdin.take();
    before_waiting();
    let mut waiting = std::pin::pin!(child.wait());
    assert!(futures::poll!(&mut waiting).is_pending());
    drop(stdin);
    assert_eq!(waiting.await.unwrap().code(), Some(7));
}

/// Makes a system call fail with `EPERM` for this thread and its children, as a sandbox would.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn refuse(call: libc::c_long) {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, call as u32, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: `filter` outlives the call that reads it, and the other calls take no pointers.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &filter), 0);
        assert_eq!(libc::syscall(call, libc::getpid(), 0), -1);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn exits_are_seen_where_a_sandbox_refuses_pidfd_open() {
    in_own_process(|| {
        refuse(libc::SYS_pidfd_open);
        on_every_backend(async || wait_for_a_running_child(|| {}).await);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_child_that_cannot_be_killed_does_not_hold_up_its_timeout() {
    use std::time::Duration;
    in_own_process(|| {
        refuse(libc::SYS_kill);
        block_on(async {
            let mut cat = Command::new("cat");
            cat.stdin(Stdio::piped()).timeout(Duration::ZERO).grace(Duration::ZERO);
            let mut child = cat.live().unwrap();
            let _open_input = child.stdin.take();
            assert!(
                child.kill().unwrap_err().to_string().starts_with("cannot send SIGKILL to `cat`")
            );
            let error = child.finish().await.unwrap_err();
            assert!(
                error.to_string().ends_with("could not be killed, and is still running"),
                "{error}"
            );
        });
    });
}

#[test]
fn exits_are_seen_with_no_descriptor_to_spare() {
    in_own_process(|| {
        set_descriptor_limit(64);
        on_every_backend(async || {
            let mut hoard = Vec::new();
            let open = || std::fs::File::open("/dev/null").ok();
            wait_for_a_running_child(|| hoard.extend(std::iter::from_fn(open))).await;

            hoard.extend(std::iter::from_fn(open));
            let error = Command::new("true").output().await.unwrap_err();
            assert!(error.to_string().starts_with("cannot run `true`: "), "{error}");
        });
    });
}

#[test]
#[cfg(target_os = "linux")]
fn memory_stays_flat_however_much_streams_through() {
    use runtime::process::Capture;
    let resident = || crate::support::resident_bytes(std::process::id());
    let ends = Capture::HeadAndTail { head: 1000, tail: 100_000 };
    in_own_process(|| {
        block_on(async {
            let zeroes = || Command::shell("exec head -c 200000000 /dev/zero");
            for command in [&mut zeroes(), zeroes().tee().capture(ends)] {
                let (before, mut total) = (resident(), 0);
                let mut child = command.live().unwrap();
                while let Some(chunk) = child.next_chunk().await.unwrap() {
                    total += chunk.bytes.len();
                }
                assert_eq!(total, 200_000_000);
                assert!(resident() < before + (16 << 20));
            }
        })
    });
}

#[test]
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn only_busy_pipes_grow_and_only_within_one_bound() {
    use std::os::fd::{AsFd, AsRawFd};
    const GROWN: i32 = 256 << 10;
    let has_grown = |child: &runtime::process::Child| {
        let fd = child.stdout.as_ref().unwrap().as_fd().as_raw_fd();
        // SAFETY: `F_GETPIPE_SZ` takes no argument.
        unsafe { libc::fcntl(fd, libc::F_GETPIPE_SZ) == GROWN }
    };
    let busy_child = async || {
        let mut child = Command::new("cat").arg("/dev/zero").live().unwrap();
        assert!(!has_grown(&child));
        let mut large_reads = 0;
        while large_reads < 20 {
            let chunk = child.next_chunk().await.unwrap().unwrap();
            large_reads += usize::from(chunk.bytes.len() >= 16 << 10);
        }
        child
    };
    in_own_process(|| {
        block_on(async {
            let mut children = Vec::new();
            for _ in 0..70 {
                children.push(busy_child().await);
            }
            assert_eq!(children.iter().filter(|child| has_grown(child)).count(), 64);
            children.swap_remove(0).kill().unwrap();
            assert!(has_grown(&busy_child().await));
        });
        let portable = runtime::EventLoop::builder().portable().build().unwrap();
        assert!(!portable.block_on(async { has_grown(&busy_child().await) }));
    });
}
