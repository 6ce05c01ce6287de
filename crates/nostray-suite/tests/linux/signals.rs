//! Signal state, forwarding, and death by a signal.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use libc::{
    SIGABRT, SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGQUIT, SIGSEGV, SIGTERM, SIGUSR1,
    SIGUSR2, c_int,
};
use nostray_suite::{Guard, LEAKED, QUICK, TestDir, sys, test_dir, wait_until};
use serde_json::json;

/// Waits until the fixture has logged this many signals, and returns them.
pub fn logged(dir: &TestDir, count: usize) -> Vec<c_int> {
    let read = || fs::read(dir.path("signals")).unwrap_or_default();
    wait_until("the signals arrive", || read().len() >= count);
    read().into_iter().map(c_int::from).collect()
}

#[test]
fn command_inherits_ignored_and_blocked_signals_exactly() {
    let states: [(&[c_int], &[c_int]); 3] = [
        (&[], &[]),
        (&[SIGHUP, SIGPIPE], &[SIGUSR2]),
        (&[SIGINT, SIGCHLD, SIGTERM], &[SIGCHLD, SIGTERM]),
    ];
    for (ignored, blocked) in states {
        let dir = test_dir!();
        // Not the fixture, whose runtime would ignore SIGPIPE.
        let probe = dir.program("cat").word("/proc/self/status");
        let [bare, guarded] = [probe.clone(), dir.guarded("", &probe)].map(|line| {
            let status = Guard::new(&dir, line)
                .with(|command| sys::with_signals(command, ignored, blocked))
                .run()
                .stdout;
            status
                .lines()
                .filter(|line| line.starts_with("SigBlk") || line.starts_with("SigIgn"))
                .map(str::to_owned)
                .collect::<Vec<_>>()
        });
        assert_eq!((guarded.len(), guarded), (2, bare));
    }
}

#[test]
fn status_survives_an_ignored_or_blocked_sigchld() {
    for (ignored, blocked) in [(&[SIGCHLD][..], &[][..]), (&[], &[SIGCHLD])] {
        let dir = test_dir!();
        let guard = dir.guard(QUICK, dir.stray("shape=plain exit=7"));
        guard
            .with(|command| sys::with_signals(command, ignored, blocked))
            .run()
            .assert_ended(7);
    }
}

#[test]
fn signals_go_to_the_root_alone_and_start_no_timer() {
    const SENT: [c_int; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
    let dir = test_dir!();
    let script = dir.stray("spawn [ name=child hang ] name=root log-signals=signals ready await=leave pause=300ms exit=7");
    let guard = dir
        .guard("--settle 0 --grace 0", script)
        .with(sys::with_default_signals)
        .start_ready();
    for (before, signal) in SENT.into_iter().enumerate() {
        sys::signal(guard.pid(), signal);
        assert_eq!(logged(&dir, before + 1), SENT[..=before]);
    }
    dir.assert_only_running(&["root", "child"]);
    dir.mark("leave");
    guard.finish().assert_ended(7);
}

#[test]
fn death_by_a_signal_is_raised_again() {
    for signal in [
        SIGHUP,
        SIGINT,
        SIGKILL,
        SIGPIPE,
        SIGTERM,
        SIGUSR1,
        libc::SIGRTMIN() + 1,
    ] {
        let dir = test_dir!();
        let run = dir
            .guard(QUICK, dir.stray(&format!("shape=daemon raise={signal}")))
            .run();
        run.assert_left_nothing();
        assert_eq!(run.status.signal(), Some(signal));
        assert_eq!(
            run.report["status"],
            json!({"code": null, "signal": signal})
        );
    }
}

#[test]
fn signal_that_the_guard_inherited_as_ignored_is_raised_all_the_same() {
    let dir = test_dir!();
    let guard = dir.guard("", dir.stray(&format!("raise={SIGHUP}")));
    assert_eq!(
        guard
            .with(|command| sys::with_signals(command, &[SIGHUP], &[]))
            .run()
            .status
            .signal(),
        Some(SIGHUP)
    );
}

#[test]
fn guard_dumps_no_core_of_its_own() {
    for signal in [SIGABRT, SIGQUIT, SIGSEGV] {
        let dir = test_dir!();
        let status = dir
            .guard("", dir.stray(&format!("raise={signal}")))
            .with(sys::allowing_cores)
            .run()
            .status;
        assert_eq!(
            (status.signal(), status.core_dumped()),
            (Some(signal), false)
        );
    }
}

#[test]
fn signal_after_the_roots_exit_skips_one_wait() {
    let dir = test_dir!();
    let script =
        dir.stray("name=root spawn [ name=leak log-signals=signals outlive=root ready hang ]");
    let guard = dir
        .guard("--settle 1d --grace 1d", script)
        .with(sys::with_default_signals)
        .start_ready();
    sys::signal(guard.pid(), SIGINT);
    assert_eq!(logged(&dir, 1), [SIGTERM]);
    dir.assert_only_running(&["leak"]);
    sys::signal(guard.pid(), SIGINT);
    let run = guard.finish();
    run.assert_left_nothing();
    assert_eq!(run.entry(dir.who("leak"))["fate"], "killed");
}

#[test]
fn polite_signal_is_sent_once() {
    let dir = test_dir!();
    // Each exit during the grace is a chance to list the members and signal them again.
    let script =
        dir.stray("spawn [ log-signals=signals hang ] spawn [ name=slow await-term await=leave ]");
    let guard = dir.guard("--settle 0 --grace 1d", script).start();
    logged(&dir, 1);
    dir.mark("leave");
    let slow = dir.who("slow");
    wait_until("the other member is reaped", || !slow.is_listed());
    sys::signal(guard.pid(), SIGTERM);
    guard.finish().assert_left_nothing();
    assert_eq!(logged(&dir, 1), [SIGTERM]);
}

#[test]
fn suspended_leak_is_woken_to_hear_the_polite_signal() {
    let dir = test_dir!();
    let script = dir.stray("detach [ name=leak await-term mark=tidied ] ready await=leave");
    let guard = dir.guard("--settle 0 --grace 1d", script).start_ready();
    let leak = dir.who("leak").pid;
    sys::signal(leak, libc::SIGSTOP);
    wait_until("the leak is suspended", || sys::is_in_state(leak, 'T'));
    dir.mark("leave");
    guard.finish().assert_ended(LEAKED);
    assert!(dir.has("tidied"));
}

#[test]
fn members_of_an_interrupted_run_are_stopped_not_leaks() {
    let dir = test_dir!();
    let guard = dir
        .guard(QUICK, dir.stray("detach [ name=server hang ] ready hang"))
        .with(sys::with_default_signals)
        .start_ready();
    sys::signal(guard.pid(), SIGINT);
    let run = guard.finish();
    assert_eq!(
        (
            run.status.signal(),
            &run.entry(dir.who("server"))["verdict"]
        ),
        (Some(SIGINT), &json!("stopped"))
    );
}
