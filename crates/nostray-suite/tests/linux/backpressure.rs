//! Neither a large outcome nor a full standard error may block an owner or its keeper.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nostray::Verdict;
use nostray_suite::{
    LEAKED, QUICK, Script, Stage, TIMED_OUT, Witness, quick_stop, stage, sys, wait_until,
    with_growing_timeout,
};

/// A root and three members that ignore the polite signal, each with a command line of 100 KB.
fn large_tree(stage: &Stage) -> Script {
    let tag = format!("tag={}", "x".repeat(100_000));
    stage.stray(&format!(
        "deaf {} ready hang",
        format!("spawn [ deaf {tag} hang ] ").repeat(3)
    ))
}

#[test]
fn stop_that_gives_up_returns_a_large_outcome() {
    let stage = stage!();
    let mut tree = stage.spawn_ready(&mut large_tree(&stage).command());
    let outcome = tree.stop(quick_stop().kill(false)).unwrap();
    assert_eq!(
        (outcome.verdict, outcome.survivors().count()),
        (Verdict::Unconfirmed, 4)
    );
    assert_eq!(tree.kill().unwrap().verdict, Verdict::Confirmed);
    stage.assert_gone();
}

#[test]
fn members_can_be_asked_for_while_a_large_outcome_is_unread() {
    with_growing_timeout(|timeout: Duration| {
        let stage = stage!();
        let tree = large_tree(&stage)
            .command()
            .timeout(timeout)
            .spawn()
            .unwrap();
        let root = tree.root();
        wait_until("the time is up", || {
            !root.is_running() && stage.running().is_empty()
        });
        assert_eq!(tree.members().unwrap(), []);
        stage.has("ready").then_some(())
    });
}

#[test]
fn library_continues_a_keeper_that_was_stopped() {
    let stage = stage!();
    let mut tree = stage.tree("ready await=leave");
    sys::signal(sys::parent_of(tree.id()), libc::SIGSTOP);
    stage.mark("leave");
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
    let (stage, (_reader, stderr)) = (stage!(), full_stream(true));
    let guard = stage.guard("--timeout 100ms", stage.stray("hang"));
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
        let (stage, (_reader, stderr)) = (stage!(), full_stream(true));
        let guard = stage.guard(
            QUICK,
            stage.stray("shape=daemon name=root ready await=leave"),
        );
        let guard = guard
            .with(|command| sys::with_default_signals(command).stderr(stderr))
            .start_ready();
        let keeper = Witness::of(sys::parent_of(stage.who("root").pid));
        if after_report {
            stage.mark("leave");
            stage.wait_for("report.json");
        }
        sys::signal(guard.pid(), signal);
        let mut guard = guard;
        let code = guard.child.wait().unwrap().code();
        assert_eq!(code, (signal != libc::SIGKILL).then_some(LEAKED));
        wait_until("the keeper has gone", || !keeper.is_running());
        assert!(stage.has("report.json"));
    }
}

#[test]
fn report_waits_for_room_in_a_non_blocking_stderr() {
    let (stage, (mut reader, stderr)) = (stage!(), full_stream(false));
    let guard = stage.guard(QUICK, stage.stray("shape=daemon"));
    let guard = guard.with(|command| command.stderr(stderr)).start();
    stage.wait_for("report.json");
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
