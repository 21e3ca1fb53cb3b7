//! The `pool` and `prefork` examples, run as their users run them.

use std::fs;

use crate::prefork::{Client, under_load};
use crate::support::{ExampleServer, example, send_signal};

async fn pool_counts_each_file_in_order_and_goes_on_after_a_bad_one() {
    let folder = tempfile::tempdir().unwrap();
    let files: [(_, &[u8]); 3] = [
        ("lf", b"The cat\nand THE hat\n"),
        ("crlf", b"The cat\r\n\r\nand\xffTHE hat"),
        ("empty", b""),
    ];
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let run = |files: &[&str]| example("pool").args(files).current_dir(&folder).output().unwrap();

    let output = run(&["lf", "missing", "crlf", "empty"]);
    let counts = "5 words, 4 distinct, most often \"the\" (2)";
    let expected = format!("lf: {counts}\ncrlf: {counts}\nempty: 0 words, 0 distinct\n");
    assert_eq!(String::from_utf8(output.stdout).unwrap(), expected);
    let complaint = String::from_utf8(output.stderr).unwrap();
    assert!(complaint.starts_with("pool: missing: ") && complaint.lines().count() == 1);
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(run(&["/dev/stdin"]).status.code(), Some(1), "a worker's is not the user's");
    assert_eq!([run(&["lf"]).status.code(), run(&[]).status.code()], [Some(0), Some(2)]);
}

async fn prefork_loses_no_request_to_sighup() {
    let server = ExampleServer::start("prefork", &["127.0.0.1:0", "1"]);
    let answers = under_load(server.addr, async || {
        let current = async || Client::connect(server.addr).await.ask("who").await.unwrap();
        let mut seen = vec![current().await];
        for _ in 0..3 {
            send_signal(server.pid(), libc::SIGHUP);
            let mut pid = current().await;
            while seen.contains(&pid) {
                pid = current().await;
            }
            seen.push(pid);
        }
    });
    assert!(answers.await.iter().all(Option::is_some));
    server.stop();
}

async fn prefork_answers_a_line_that_was_half_sent_at_sighup() {
    let server = ExampleServer::start("prefork", &["127.0.0.1:0", "1"]);
    let mut slow = Client::connect(server.addr).await;
    let old = slow.ask("hello").await;
    slow.begin("first half, ").await;
    let mut idle = Client::connect(server.addr).await;
    assert_eq!(idle.ask("hello").await, old);
    send_signal(server.pid(), libc::SIGHUP);
    assert_eq!(idle.answer("nothing").await, None);
    slow.send("second half").await;
    assert_eq!(slow.answer("first half, second half").await, old);
    server.stop();
}

async fn prefork_stops_cleanly_with_an_idle_client() {
    for signal in [libc::SIGTERM, libc::SIGINT] {
        let server = ExampleServer::start("prefork", &["127.0.0.1:0", "2"]);
        let mut idle = Client::connect(server.addr).await;
        assert_ne!(idle.ask("hello").await.unwrap(), server.pid());
        server.stop_with(signal);
        assert_eq!(idle.answer("nothing").await, None);
    }
}

async fn prefork_gives_one_line_for_a_bad_argument_or_a_port_in_use() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (taken, free) = (taken.local_addr().unwrap().to_string(), "127.0.0.1:0");
    for arguments in [
        &[&*taken, "1"][..],
        &[free, "0"],
        &[free, "99999999999"],
        &[free, "many"],
        &[free],
        &["no port", "1"],
    ] {
        let output = example("prefork").args(arguments).output().unwrap();
        let complaint = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && complaint.lines().count() == 1, "{complaint}");
    }
}

trials! {
    once: [
        pool_counts_each_file_in_order_and_goes_on_after_a_bad_one,
        prefork_loses_no_request_to_sighup,
        prefork_answers_a_line_that_was_half_sent_at_sighup,
        prefork_stops_cleanly_with_an_idle_client,
        prefork_gives_one_line_for_a_bad_argument_or_a_port_in_use,
    ]
}
