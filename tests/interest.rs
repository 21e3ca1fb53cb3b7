//! The `interest` example in each of its modes: interest is not readiness.

mod support;

/// The example's exit code, the lines of its output, and its errors.
fn run(mode: &str) -> (Option<i32>, Vec<String>, String) {
    let output = support::example("interest").arg(mode).output().unwrap();
    let lines = String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect();
    (output.status.code(), lines, String::from_utf8(output.stderr).unwrap())
}

/// The figure after `label` in the example's last line.
fn figure(lines: &[String], label: &str) -> usize {
    let summary = lines.last().unwrap();
    summary
        .split(", ")
        .find_map(|part| part.strip_prefix(label))
        .unwrap()
        .trim_start_matches(": ")
        .parse()
        .unwrap()
}

#[test]
fn the_right_mode_switches_to_write_interest_drains_closes_and_leaves_no_key() {
    let (code, lines, errors) = run("right");
    assert_eq!((code, errors.as_str()), (Some(0), ""));
    let deeds: Vec<_> =
        lines.iter().filter_map(|line| Some(line.split_once(": ready for ")?.1)).collect();
    let [first, second, half_close, partial_writes @ .., last] = &deeds[..] else {
        panic!("{lines:?}")
    };
    assert_eq!([*first, *second], ["READ: read 7 bytes", "READ: read 5 bytes"]);
    assert_eq!(*half_close, "READ: the client half-closed; interest is now WRITE");
    assert!(!partial_writes.is_empty());
    assert!(
        partial_writes
            .iter()
            .all(|deed| deed.starts_with("WRITE: wrote") && deed.ends_with("to go"))
    );
    assert!(last.starts_with("WRITE: wrote the last") && last.ends_with("closed"));
    assert!(lines.contains(&"the client got all 600000 bytes".to_owned()));
    assert_eq!((figure(&lines, "wasted"), figure(&lines, "keys left")), (0, 0));
}

#[test]
fn the_stale_mode_is_caught_in_its_first_quiet_round() {
    let (code, lines, errors) = run("stale");
    assert_eq!(code, Some(1));
    assert_eq!(lines, ["round 1: ready for READ: read 7 bytes"]);
    assert_eq!(errors, "interest: caught in round 2: acted on a stale READ event\n");
}

#[test]
fn the_busy_mode_works_but_wastes_every_round_of_each_pause() {
    let (code, lines, _) = run("busy");
    assert_eq!(code, Some(0));
    assert!(lines.contains(&"the client got all 600000 bytes".to_owned()));
    let useful = lines.iter().filter(|line| line.starts_with("round ")).count();
    assert!(figure(&lines, "wasted") >= 2);
    assert_eq!(figure(&lines, "wasted") + useful, figure(&lines, "rounds"));
}

#[test]
fn an_unknown_mode_gets_one_line_of_usage() {
    assert_eq!(run("wrong"), (Some(2), vec![], "usage: interest [right|stale|busy]\n".into()));
}
