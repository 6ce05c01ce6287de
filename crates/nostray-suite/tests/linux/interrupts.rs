//! Which signals to the guard count as an interrupt, and that none is lost.

use std::fs;

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGUSR1};
use nostray_suite::{ProcessId, QUICK, TIMED_OUT, sys, test_dir, wait_until, with_growing_timeout};

use crate::signals::logged;

#[test]
fn signal_inherited_as_ignored_skips_no_wait() {
    let dir = test_dir!();
    let script = dir.stray("name=root spawn [ outlive=root ready await=leave pause=300ms ]");
    let guard = dir.guard("--settle 1d", script);
    let guard = guard
        .with(|command| sys::with_signals(command, &[SIGHUP], &[]))
        .start_ready();
    sys::signal(guard.pid(), SIGHUP);
    dir.mark("leave");
    let run = guard.finish();
    run.assert_ended(0);
    assert_eq!(run.report["forgiven"], 1);
}

#[test]
fn reload_that_the_command_survives_exempts_no_later_leak() {
    for signal in [SIGHUP, SIGQUIT] {
        let dir = test_dir!();
        let script = "detach [ name=leak hang ] log-signals=signals ready await=leave exit=7";
        let guard = dir.guard(QUICK, dir.stray(script));
        let guard = guard.with(sys::with_default_signals).start_ready();
        sys::signal(guard.pid(), signal);
        logged(&dir, 1);
        dir.mark("leave");
        assert_eq!(guard.finish().entry(dir.who("leak"))["verdict"], "leak");
    }
}

#[test]
fn interrupt_skips_the_grace_after_a_timeout() {
    with_growing_timeout(|timeout| {
        let dir = test_dir!();
        let options = format!("--timeout {}ms --grace 1d", timeout.as_millis());
        let guard = dir.guard(&options, dir.stray("log-signals=signals hang"));
        let mut guard = guard.with(sys::with_default_signals).start();
        let has_term = || fs::read(dir.path("signals")).is_ok_and(|log| !log.is_empty());
        wait_until("the time is up", || {
            has_term() || guard.child.try_wait().unwrap().is_some()
        });
        has_term().then(|| {
            sys::signal(guard.pid(), SIGINT);
            guard.finish().assert_ended(TIMED_OUT);
        })
    });
}

#[test]
fn flood_of_one_signal_loses_no_other() {
    let dir = test_dir!();
    let guard = dir.guard(QUICK, dir.stray("ready await-term"));
    let guard = guard
        .with(|command| sys::with_signals(command, &[SIGUSR1], &[]))
        .start_ready();
    // The signals come far faster than the guard can pass them on.
    for _ in 0..50_000 {
        sys::signal(guard.pid(), SIGUSR1);
    }
    sys::signal(guard.pid(), SIGTERM);
    guard.finish().assert_ended(0);
}

#[test]
fn keeper_that_is_stopped_still_cleans_up() {
    for kills_owner in [false, true] {
        let dir = test_dir!();
        let script = dir.stray("shape=daemon name=root ready await=leave");
        let guard = dir
            .guard("--settle 0 --grace 50ms --on-leak ignore", script)
            .start_ready();
        let keeper = ProcessId::of(sys::parent_of(dir.who("root").pid));
        if kills_owner {
            // A stopped owner cannot continue the keeper, so only its death can.
            sys::signal(guard.pid(), SIGSTOP);
            wait_until("the owner is stopped", || {
                sys::is_in_state(guard.pid(), 'T')
            });
            sys::signal(keeper.pid, SIGSTOP);
            wait_until("the keeper is stopped", || {
                sys::is_in_state(keeper.pid, 'T')
            });
            guard.kill();
            dir.wait_gone();
        } else {
            sys::signal(keeper.pid, SIGSTOP);
            dir.mark("leave");
            guard.finish().assert_ended(0);
        }
    }
}
