//! `start`, `logs`, `wait`, and names.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use nostray_suite::{FAILED, ProcessId, test_dir, wait_until};

use crate::*;

#[test]
fn a_started_command_is_listed_and_then_stopped_by_its_name() {
    let dir = test_dir!();
    let pid = start_server(&dir);
    let [guard] = &guards(&dir)[..] else {
        panic!("one guard")
    };
    assert_eq!(
        (&guard["name"], &guard["pid"]),
        (&"dev".into(), &pid.into())
    );
    if !nostray_suite::sys::is_wine() {
        assert_eq!(guard["ports"][0].to_string(), dir.note("port"));
    }
    let drawn = nostray(&dir, "ps dev --json").json();
    let is_daemon = |it: &Value| it["pid"] == dir.who("daemon").pid;
    assert!(drawn["processes"].as_array().unwrap().iter().any(is_daemon));
    assert!(
        nostray(&dir, "stop dev --dry-run")
            .passed()
            .stdout
            .contains("would stop")
    );
    dir.assert_only_running(&["server", "daemon"]);

    nostray(&dir, "stop dev").passed();
    dir.assert_gone();
    assert!(guards(&dir).is_empty());
    assert!(
        nostray(&dir, "stop dev")
            .passed()
            .stdout
            .contains("has ended")
    );
}

#[test]
fn of_twenty_racing_starts_one_wins() {
    let dir = test_dir!();
    let line = start_line(&dir, "--name dev", "ready hang");
    let spawn = |_| command(&dir, &line).stderr(Stdio::null()).spawn().unwrap();
    let starts = Vec::from_iter((0..20).map(spawn));
    let mut codes = Vec::from_iter(
        starts
            .into_iter()
            .map(|mut it| it.wait().unwrap().code().unwrap()),
    );
    codes.sort();
    assert_eq!(codes, [&[0][..], &[FAILED; 19]].concat());
    dir.wait_ready();
    assert_eq!(dir.running().len(), 1);
    nostray(&dir, "stop dev").passed();
    dir.assert_gone();
}

#[test]
fn a_taken_name_is_refused_unless_its_guard_is_replaced() {
    let dir = test_dir!();
    start_server(&dir);
    start(&dir, "--name dev", "mark=ran").assert_failed(FAILED, "is taken");
    let second = around(&dir, "run --name dev", &dir.stray("mark=ran"));
    Answer::of(&mut command(&dir, &second)).assert_failed(FAILED, "is taken");
    assert!(!dir.has("ran"));

    start(&dir, "--name dev --replace", "name=new hang").passed();
    dir.wait_for("new");
    dir.assert_only_running(&["new"]);
    nostray(&dir, "stop dev").passed();
    dir.assert_gone();
}

#[test]
fn a_name_belongs_to_its_project() {
    let dir = test_dir!();
    for folder in [".git", "src", "other/.git"] {
        std::fs::create_dir_all(dir.path(folder)).unwrap();
    }
    start_server(&dir);
    let stop_from =
        |folder| Answer::of(command(&dir, &dir.nostray("stop dev")).current_dir(dir.path(folder)));
    stop_from("other").assert_failed(FAILED, "has that name");
    dir.assert_only_running(&["server", "daemon"]);
    stop_from("src").passed();
    dir.assert_gone();
}

#[test]
fn an_unknown_name_fails_with_the_nearest_and_a_bad_one_is_refused() {
    let dir = test_dir!();
    start(&dir, "--name dev", "").passed();
    for verb in ["stop", "wait", "logs", "ps"] {
        nostray(&dir, &format!("{verb} dve")).assert_failed(FAILED, "did you mean 'dev'?");
    }
    for name in ["../x", "a/b", "3000", ".", ":80", "é"] {
        start(&dir, &format!("--name {name}"), "mark=ran").assert_failed(FAILED, "invalid value");
    }
    assert!(!dir.has("ran"));
}

#[test]
fn a_missing_program_fails_the_start_and_frees_the_name() {
    let dir = test_dir!();
    nostray(&dir, "start --name dev --owner none -- no-such-program")
        .assert_failed(127, "cannot run");
    assert!(state_files(&dir).is_empty());
}

#[test]
fn the_command_ends_with_its_owner() {
    let (dir, elsewhere) = (test_dir!(), test_dir!());
    let owner = running(&elsewhere, elsewhere.stray("ready hang"));
    let line = around(
        &dir,
        "start --name dev --grace 50ms --json",
        &dir.stray(SERVER),
    );
    let answer =
        Answer::of(command(&dir, &line).env("NOSTRAY_OWNER", owner.pid().to_string())).json();
    assert_eq!(answer["guard"]["owners"][0], owner.pid());
    dir.wait_ready();
    owner.kill();
    dir.wait_gone();
}

#[test]
fn logs_follow_to_the_end_and_the_status_can_be_had_afterwards() {
    let dir = test_dir!();
    start(
        &dir,
        "--name job",
        "say=first await=go complain=last exit=7",
    )
    .passed();
    let mut follow = command(&dir, &dir.nostray("logs -f job"));
    let mut follower = follow.stdout(Stdio::piped()).spawn().unwrap();
    let mut waiter = command(&dir, &dir.nostray("wait job")).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "first");
    dir.mark("go");
    assert_eq!(waiter.wait().unwrap().code(), Some(7));
    dir.assert_gone();
    assert_eq!(Vec::from_iter(lines.map(Result::unwrap)), ["last"]);
    assert!(follower.wait().unwrap().success());

    nostray(&dir, "wait job --json").assert_failed(7, r#""code":7"#);
    assert!(
        nostray(&dir, "logs job --json")
            .passed()
            .stdout
            .contains(r#""line":"last""#)
    );
}

#[test]
fn a_long_log_keeps_its_end_within_the_cap() {
    let dir = test_dir!();
    start(&dir, "--name job", "flood=7000000 say=the-end").passed();
    nostray(&dir, "wait job").passed();
    let log = nostray(&dir, "logs job").passed().stdout;
    assert!(log.trim_end().ends_with("the-end"));
    assert!((4 << 20..=8 << 20).contains(&log.len()), "{}", log.len());
}

#[test]
fn an_enclosing_guard_stops_a_started_one_unless_it_spares_those() {
    for (option, survivors) in [("", &[][..]), ("--spare-started", &["server", "daemon"])] {
        let dir = test_dir!();
        let shell = (dir.stray("call")).block(&start_line(&dir, "--name dev", SERVER));
        let shell = shell.words("await=ready detach [ name=leak hang ]");
        let line = around(&dir, &format!("contain --settle 0 {option}"), &shell);
        Answer::of(&mut command(&dir, &line)).passed();
        dir.assert_only_running(survivors);
        if let [guard] = &guards(&dir)[..] {
            let guard = ProcessId::of(guard["pid"].as_u64().unwrap() as u32);
            nostray(&dir, "stop dev").passed();
            wait_until("the guard exits", || !guard.is_running());
        }
        dir.assert_gone();
    }
}

#[test]
fn a_started_command_is_stopped_at_its_limit() {
    let dir = test_dir!();
    start(&dir, "--name dev --max-processes 1", "spawn [ hang ] hang").passed();
    assert_eq!(nostray(&dir, "wait dev").code, Some(124));
    dir.assert_gone();
}
