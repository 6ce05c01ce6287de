//! `run --with`

use nostray_suite::{FAILED, LEAKED, QUICK, TIMED_OUT, free_port, test_dir};

use crate::*;

/// Each server is the steps of a fixture, and the options that follow its `--with`.
fn run_with<'a>(dir: &'a TestDir, servers: &[(&str, &str)], steps: &str) -> Guard<'a> {
    let mut line = dir.nostray(&format!("run {QUICK} --json {}", Guard::REPORT));
    for (steps, options) in servers {
        let fixture = dir.stray(steps);
        let quoted = fixture
            .argv()
            .iter()
            .map(|it| format!("\"{}\"", it.display()));
        let command = Vec::from_iter(quoted).join(" ");
        line = line.word("--with").word(command).words(options);
    }
    let tests = dir.stray(steps);
    Guard::new(dir, tests.argv().iter().fold(line.word("--"), Script::word))
}

#[test]
fn servers_start_in_turn_and_are_no_leaks() {
    nostray_suite::needs_port_owners!();
    for code in [0, 7] {
        let (dir, first, second) = (test_dir!(), free_port(), free_port());
        let database = format!(
            "say=noise detach [ deaf serve=127.0.0.1:{first} await=asked mark=healthy hang ] hang"
        );
        let web = format!("await=healthy mark=web serve=127.0.0.1:{second} hang");
        let servers = [
            (
                &*database,
                &*format!("--ready http://127.0.0.1:{first}/health"),
            ),
            (&*web, &*format!("--ready {second}")),
        ];
        let running = run_with(
            &dir,
            &servers,
            &format!("ready await=go say=tested exit={code}"),
        );
        let running = running.start_ready();
        assert!(dir.has("web"));
        dir.mark("go");
        let run = running.finish();
        run.assert_ended(code);
        assert_eq!((run.stdout.trim(), &*run.stderr), ("tested", ""));
        assert!(run.processes().is_empty());
    }
}

#[test]
fn what_the_tests_leave_is_still_a_leak() {
    let dir = test_dir!();
    let run = run_with(&dir, &[("hang", "")], "detach [ name=leak hang ]").run();
    run.assert_ended(LEAKED);
    assert_eq!(run.processes(), [run.entry(dir.who("leak")).clone()]);
}

#[test]
fn a_server_that_dies_fails_the_run_with_its_output() {
    let dir = test_dir!();
    let options = format!("--ready {}", free_port());
    let server = "detach [ hang ] complain=no-database exit=3";
    let run = run_with(&dir, &[("hang", ""), (server, &options)], "mark=ran").run();
    run.assert_ended(FAILED);
    run.assert_says("no-database");
    assert!(!dir.has("ran"));

    let server = "await=ran say=out-of-memory exit=0";
    let run = run_with(&dir, &[(server, "")], "mark=ran deaf hang").run();
    run.assert_ended(FAILED);
    run.assert_says("out-of-memory");
    run.assert_says("ended early");
}

#[test]
fn a_wait_that_runs_out_runs_no_tests() {
    let dir = test_dir!();
    let options = format!("--ready {} --ready-timeout 200ms", free_port());
    run_with(&dir, &[("hang", &options)], "mark=ran")
        .run()
        .assert_ended(TIMED_OUT);
    assert!(!dir.has("ran"));
}

#[test]
fn a_killed_run_leaves_nothing() {
    let dir = test_dir!();
    let server = "detach [ deaf mark=serving hang ] hang";
    let running = run_with(&dir, &[(server, "")], "await=serving ready hang").start_ready();
    running.kill();
    dir.wait_gone();
    dir.assert_not_outlasted();
}

#[cfg(unix)]
#[test]
fn a_signal_reaches_the_tests_and_their_status_stands() {
    let dir = test_dir!();
    let running = run_with(&dir, &[("hang", "")], "cue=started await-term exit=5").start();
    dir.wait_for("started");
    let mut kill = dir.program("kill").word(running.pid().to_string()).bare();
    assert!(kill.status().unwrap().success());
    running.finish().assert_ended(5);
}

#[test]
fn a_ready_without_its_server_is_refused() {
    let dir = test_dir!();
    nostray(&dir, "run --ready 3000 --with x -- y").assert_failed(FAILED, "after the --with");
}
