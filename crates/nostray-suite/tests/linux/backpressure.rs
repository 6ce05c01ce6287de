//! Neither a large outcome nor a full standard error may block an owner or its keeper.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nostray::Verdict;
use nostray_suite::{
    LEAKED, ProcessId, QUICK, Script, TIMED_OUT, TestDir, quick_stop, sys, test_dir, wait_until,
    with_growing_timeout,
};

/// A root and three members that ignore the polite signal, each with a command line of 100 KB.
fn large_tree(dir: &TestDir) -> Script {
    let tag = format!("tag={}", "x".repeat(100_000));
    dir.stray(&format!(
        "deaf {} ready hang",
        format!("spawn [ deaf {tag} hang ] ").repeat(3)
    ))
}

#[test]
fn stop_that_gives_up_returns_a_large_outcome() {
    let dir = test_dir!();
    let mut tree = dir.spawn_ready(&mut large_tree(&dir).command());
    let outcome = tree.stop(quick_stop().kill(false)).unwrap();
    assert_eq!(
        (outcome.verdict, outcome.survivors().count()),
        (Verdict::Unconfirmed, 4)
    );
    assert_eq!(tree.kill().unwrap().verdict, Verdict::Confirmed);
    dir.assert_gone();
}

#[test]
fn members_can_be_asked_for_while_a_large_outcome_is_unread() {
    with_growing_timeout(|timeout: Duration| {
        let dir = test_dir!();
        let tree = large_tree(&dir).command().timeout(timeout).spawn().unwrap();
        let root = tree.root();
        wait_until("the time is up", || {
            !root.is_running() && dir.running().is_empty()
        });
        assert_eq!(tree.members().unwrap(), []);
        dir.has("ready").then_some(())
    });
}

#[test]
fn library_continues_a_keeper_that_was_stopped() {
    let dir = test_dir!();
    let mut tree = dir.tree("ready await=leave");
    sys::signal(sys::parent_of(tree.id()), libc::SIGSTOP);
    dir.mark("leave");
    assert_eq!(tree.wait().unwrap().verdict, Verdict::Confirmed);
}

/// A stream with no room left, and its reading end.
fn full_stream(is_blocking: bool) -> (UnixStream, OwnedFd) {
    let (reader, mut writer) = UnixStream::pair().unwrap();
    writer.set_nonblocking(true).unwrap();
    while writer.write(&[b'\n'; 512]).is_ok() {}
    writer.set_nonblocking(!is_blocking).unwrap();
    (reader, writer.into())
}

#[test]
fn timeout_ends_a_run_whose_stderr_is_never_read() {
    let (dir, (_reader, stderr)) = (test_dir!(), full_stream(true));
    let guard = dir.guard("--timeout 100ms", dir.stray("hang"));
    guard
        .with(|command| command.stderr(stderr))
        .run()
        .assert_ended(TIMED_OUT);
}

#[test]
fn guard_that_is_stuck_printing_can_be_ended_and_leaves_no_keeper() {
    for (signal, after_report) in [
        (libc::SIGTERM, true),
        (libc::SIGHUP, true),
        (libc::SIGKILL, true),
        (libc::SIGKILL, false),
    ] {
        let (dir, (_reader, stderr)) = (test_dir!(), full_stream(true));
        let guard = dir.guard(QUICK, dir.stray("shape=daemon name=root ready await=leave"));
        let guard = guard
            .with(|command| sys::with_default_signals(command).stderr(stderr))
            .start_ready();
        let keeper = ProcessId::of(sys::parent_of(dir.who("root").pid));
        if after_report {
            dir.mark("leave");
            dir.wait_for("report.json");
        }
        sys::signal(guard.pid(), signal);
        let mut guard = guard;
        let code = guard.child.wait().unwrap().code();
        assert_eq!(code, (signal != libc::SIGKILL).then_some(LEAKED));
        wait_until("the keeper has gone", || !keeper.is_running());
        assert!(dir.has("report.json"));
    }
}

#[test]
fn report_waits_for_room_in_a_non_blocking_stderr() {
    let (dir, (mut reader, stderr)) = (test_dir!(), full_stream(false));
    let guard = dir.guard(QUICK, dir.stray("shape=daemon"));
    let guard = guard.with(|command| command.stderr(stderr)).start();
    dir.wait_for("report.json");
    // The guard prints right after it has written the file, and sleeps only once that has failed.
    wait_until("the guard has tried to print", || {
        ['S', 'Z']
            .iter()
            .any(|&state| sys::is_in_state(guard.pid(), state))
    });
    let mut printed = String::new();
    reader.read_to_string(&mut printed).unwrap();
    guard.finish().assert_ended(LEAKED);
    assert!(printed.contains("nostray: 1 leak"));
}
