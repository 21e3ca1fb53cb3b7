//! What happens to the parent itself: death, Ctrl-C, a replaced binary. Each test runs a scene in a
//! process of its own, and watches from outside.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs};

use runtime::EventLoop;
use runtime::net::TcpListener;
use runtime::pool::Pool;
use runtime::prefork::Prefork;
use runtime::process::{Child, Command};
use runtime::signal::{Signal, Signals};

use crate::prefork::{Client, Stamp};
use crate::probe::{Order, Probe, Site, exists, scene, wait_at_gate};
use crate::support::{open_descriptors, send_signal, until};

/// Plays the scene that the arguments name, if they name one.
pub fn play_scene() -> bool {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (name, folder) = match &arguments[..] {
        [flag, name, folder] if flag == "--scene" => (&**name, PathBuf::from(folder)),
        [flag, ..] if flag == "--selio-worker" => ("square", PathBuf::new()),
        _ => return false,
    };
    let builder = EventLoop::builder();
    let builder = if name == "replace portably" { builder.portable() } else { builder };
    builder.build().unwrap().block_on(play(name, &folder));
    true
}

async fn play(name: &str, folder: &Path) {
    let start = || Pool::<Probe>::builder(folder.into()).processes(2).start();
    let square = async || match start().await {
        Ok(pool) => println!("{:?}", pool.apply(Order::Square(3)).await),
        Err(error) => println!("{error}"),
    };
    match name {
        "hold" => wait_at_gate(folder),
        "square" => square().await,
        "busy" => drop(start().await.unwrap().map([Order::Hold, Order::HoldInChild]).await),
        "idle" => {
            let pool = start().await.unwrap();
            println!("{:?}", pool.map([Order::LeaveChild, Order::LeaveChild]).await);
            std::future::pending().await
        }
        "interrupt" => {
            let mut interrupts = Signals::new([Signal::INT]).unwrap();
            let pool = start().await.unwrap();
            let job = pool.apply(Order::Hold);
            interrupts.recv().await;
            println!("{:?}", job.await);
        }
        "no statuses" => {
            #[allow(unsafe_code)]
            // SAFETY: ignoring a signal installs no code.
            unsafe {
                libc::signal(libc::SIGCHLD, libc::SIG_IGN);
            }
            let pool = start().await.unwrap();
            println!("{:?}", pool.map([Order::Exit(1), Order::Square(3)]).await);
        }
        "print" => {
            let pool = start().await.unwrap();
            let answers = pool.map([Order::Print, Order::Square(3), Order::Print]).await;
            println!("{:?}", answers[1]);
        }
        "replace" | "replace portably" => {
            fs::remove_file(folder.join("program")).unwrap();
            fs::write(folder.join("program"), "another build").unwrap();
            square().await;
        }
        "cycles" => {
            for _ in 0..10 {
                let pool = start().await.unwrap();
                pool.map([Order::Exit(1), Order::Panic, Order::Pid]).await;
                pool.join().await;
                drop(pool);
                println!("{}", open_descriptors());
            }
        }
        "serve" => {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let addr = listener.local_addr().unwrap();
            let server = Prefork::<Stamp>::builder(folder.into()).workers(2);
            let server =
                server.grace_period(std::time::Duration::MAX).start(listener).await.unwrap();
            println!("{addr}");
            server.run().await.unwrap();
        }
        _ => panic!("there is no scene `{name}`"),
    }
}

/// Starts a scene in a process group of its own, with its stdout and stderr on one pipe.
fn begin(name: &str, site: &Site) -> Child {
    let mut command = Command::from(scene(name, site.path()));
    command.stdout(Stdio::piped()).merge_stderr().process_group().spawn().unwrap()
}

async fn next_line(child: &mut Child) -> String {
    child.next_line().await.unwrap().unwrap().to_string()
}

async fn printed(command: std::process::Command) -> String {
    let output = Command::from(command).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

async fn workers_and_their_programs_die_with_a_killed_parent_even_in_mid_job() {
    let site = Site::new().await;
    let parent = begin("busy", &site);
    let held = [site.held().await, site.held().await];
    parent.signal(Signal::KILL).unwrap();
    for held in held {
        held.died().await;
    }
}

async fn the_programs_of_idle_workers_die_with_a_killed_parent() {
    // An idle worker learns of the death in two ways at once, and either may come first.
    for _ in 0..10 {
        let site = Site::new().await;
        let mut parent = begin("idle", &site);
        next_line(&mut parent).await;
        let held = [site.held().await, site.held().await];
        parent.signal(Signal::KILL).unwrap();
        for held in held {
            held.died().await;
        }
    }
}

async fn ctrl_c_is_for_the_parent_alone_to_decide() {
    let site = Site::new().await;
    let mut parent = begin("interrupt", &site);
    let worker = site.held().await;
    parent.signal_group(Signal::INT).unwrap();
    send_signal(worker.pid, libc::SIGINT);
    let expected = format!("Ok({})", worker.pid);
    drop(worker);
    assert_eq!(next_line(&mut parent).await, expected);
}

async fn a_job_that_prints_reaches_stdout_and_harms_nothing() {
    let site = Site::new().await;
    let output = printed(scene("print", site.path())).await;
    assert_eq!(output, "printed by a job\nprinted by a job\nOk(9)\n");
}

async fn a_worker_that_ends_with_no_status_costs_its_job_and_breaks_nothing() {
    let site = Site::new().await;
    let output = printed(scene("no statuses", site.path())).await;
    assert!(output.starts_with("[Err(Lost(") && output.ends_with("Ok(9)]\n"), "{output}");
}

async fn workers_are_never_another_build_than_their_parent() {
    let same_build = if cfg!(target_os = "linux") { "Ok(9)" } else { "was replaced" };
    for (name, expected) in [("replace", same_build), ("replace portably", "was replaced")] {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let program = folder.path().join("program");
        fs::hard_link(env::current_exe().unwrap(), &program).unwrap();
        let mut command = std::process::Command::new(program);
        command.args(scene(name, folder.path()).get_args());
        let output = printed(command).await;
        assert!(output.contains(expected), "{output}");
    }
}

async fn a_worker_that_strays_into_main_starts_no_workers_of_its_own() {
    let mut command = std::process::Command::new(env::current_exe().unwrap());
    command.args(["--selio-worker", "pool:unknown", "0"]);
    assert!(printed(command).await.contains("make every `worker_entry` call first in `main`"));
}

async fn a_small_limit_on_file_size_fails_the_start_and_is_named() {
    let site = Site::new().await;
    let scene = scene("square", site.path());
    let mut command = std::process::Command::new("sh");
    command.args(["-c", r#"ulimit -f 1 && exec "$@""#, "sh"]);
    command.arg(scene.get_program()).args(scene.get_args());
    let output = printed(command).await;
    assert!(output.starts_with("cannot share memory") && output.contains("ulimit -f"), "{output}");
}

async fn descriptors_stay_flat_over_many_pools_and_crashes() {
    let site = Site::new().await;
    let output = printed(scene("cycles", site.path())).await;
    let counts: Vec<_> = output.lines().collect();
    assert_eq!(counts, [counts[0]; 10]);
}

async fn prefork_workers_die_with_a_killed_parent_even_when_stuck() {
    let site = Site::new().await;
    let mut parent = begin("serve", &site);
    let mut client = Client::connect(next_line(&mut parent).await.parse().unwrap()).await;
    client.send("block").await;
    let stuck = site.held().await;
    parent.signal(Signal::KILL).unwrap();
    stuck.died().await;
}

async fn a_failed_sighup_is_reported_and_ctrl_c_ends_the_drain() {
    let site = Site::new().await;
    let mut parent = begin("serve", &site);
    let addr = next_line(&mut parent).await.parse().unwrap();
    let workers = site.pids("started");
    site.plan_init("fail");
    parent.signal(Signal::HUP).unwrap();
    let report = next_line(&mut parent).await;
    assert!(report.contains("old workers stay") && report.contains("no database"), "{report}");

    let mut client = Client::connect(addr).await;
    assert!(workers.contains(&client.ask("hello").await.unwrap()));
    parent.signal(Signal::TERM).unwrap();
    client.ask("wait for shutdown").await.unwrap();
    parent.signal(Signal::INT).unwrap();
    assert!(parent.wait().await.unwrap().success());
    until(|| !workers.iter().copied().any(exists)).await;
}

trials! {
    once: [
        workers_and_their_programs_die_with_a_killed_parent_even_in_mid_job,
        the_programs_of_idle_workers_die_with_a_killed_parent,
        ctrl_c_is_for_the_parent_alone_to_decide,
        a_job_that_prints_reaches_stdout_and_harms_nothing,
        a_worker_that_ends_with_no_status_costs_its_job_and_breaks_nothing,
        workers_are_never_another_build_than_their_parent,
        a_worker_that_strays_into_main_starts_no_workers_of_its_own,
        a_small_limit_on_file_size_fails_the_start_and_is_named,
        descriptors_stay_flat_over_many_pools_and_crashes,
        prefork_workers_die_with_a_killed_parent_even_when_stuck,
        a_failed_sighup_is_reported_and_ctrl_c_ends_the_drain,
    ]
}
