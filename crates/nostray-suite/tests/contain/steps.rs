//! `--stop-on`, `--signal` and `--stop-order`: who gets which signal, and when.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGUSR1, SIGUSR2, c_int};
use nostray_suite::{Guard, Running, TestDir, sys, test_dir, wait_until, with_growing_timeout};

use crate::contain;

/// A command that notes each signal in the file `log`, and runs on.
const LOGGING: &str = "log-signals=log ready await=leave";

/// A master that outlasts the polite signal, and a worker that does not.
const SERVER: &str =
    "spawn [ name=worker await=job mark=done hang ] log-signals=log ready await=leave";

fn start_and_signal(guard: Guard<'_>, signal: c_int) -> Running<'_> {
    let guard = guard.with(sys::with_default_signals).start_ready();
    sys::signal(guard.pid(), signal);
    guard
}

#[track_caller]
fn assert_logs(dir: &TestDir, expected: &[c_int]) {
    let logged = || {
        Vec::from_iter(
            fs::read(dir.path("log"))
                .unwrap()
                .into_iter()
                .map(c_int::from),
        )
    };
    wait_until("the signals have come", || logged().len() >= expected.len());
    assert_eq!(logged(), expected);
}

#[test]
fn stop_on_ends_a_command_that_ignores_the_signal() {
    let dir = test_dir!();
    let command = dir.stray("deaf shape=stubborn shape=detached ready hang");
    let guard = contain(&dir, "--stop-on HUP,TERM --grace 50ms", command);
    let run = start_and_signal(guard, SIGTERM).finish();
    run.assert_left_nothing();
    assert_eq!(run.status.signal(), Some(SIGKILL));
    assert_eq!(run.report["ended_by"], "stop");
}

#[test]
fn only_signals_that_stop_on_does_not_name_are_passed_on() {
    let dir = test_dir!();
    let guard = dir.guard("--stop-on hup --grace 1d", dir.stray(LOGGING));
    let guard = start_and_signal(guard, SIGUSR1);
    assert_logs(&dir, &[SIGUSR1]);
    sys::signal(guard.pid(), SIGHUP);
    assert_logs(&dir, &[SIGUSR1, SIGTERM]);
    dir.mark("leave");
    guard.finish().assert_ended(0);
}

#[test]
fn stopped_run_does_not_pass_for_a_finished_one() {
    let dir = test_dir!();
    let guard = dir.guard("--stop-on TERM --grace 1d", dir.stray(LOGGING));
    let guard = start_and_signal(guard, SIGTERM);
    assert_logs(&dir, &[SIGTERM]);
    dir.mark("leave");
    guard.finish().assert_ended(0);
    let merged = dir.nostray("report").word(Guard::REPORT).bare().output();
    assert_eq!(merged.unwrap().status.code(), Some(1));
}

#[test]
fn repeated_signal_skips_the_grace() {
    let dir = test_dir!();
    let guard = contain(
        &dir,
        "--stop-on INT --grace 1d",
        dir.stray("name=root").words(LOGGING),
    );
    let guard = start_and_signal(guard, SIGINT);
    // The guard is not reaped before `finish`, so its pid stays its own.
    wait_until("the command has been killed", || {
        sys::signal(guard.pid(), SIGINT);
        !dir.who("root").is_running()
    });
    assert_eq!(guard.finish().report["status"]["signal"], SIGKILL);
}

#[test]
fn polite_signal_comes_from_the_flag_or_else_the_file() {
    for (option, expected) in [
        ("", SIGUSR2),
        ("--signal SIGINT", SIGINT),
        ("--signal 1", SIGHUP),
    ] {
        let dir = test_dir!();
        fs::write(dir.path("nostray.toml"), "signal = 'USR2'").unwrap();
        let options = format!("--stop-on TERM --grace 1d {option}");
        let guard = start_and_signal(dir.guard(&options, dir.stray(LOGGING)), SIGTERM);
        assert_logs(&dir, &[expected]);
        dir.mark("leave");
        guard.finish().assert_ended(0);
    }
}

#[test]
fn kill_as_the_polite_signal_leaves_no_grace() {
    let dir = test_dir!();
    let options = "--signal KILL --settle 0 --grace 1d";
    let run = contain(&dir, options, dir.stray("detach [ name=leak deaf hang ]")).run();
    run.assert_ended(0);
    assert_eq!(run.entry(dir.who("leak"))["fate"], "killed");
}

#[test]
fn master_keeps_its_worker_while_it_shuts_down() {
    let dir = test_dir!();
    let guard = contain(&dir, "--stop-on TERM --grace 1d", dir.stray(SERVER));
    let guard = start_and_signal(guard, SIGTERM);
    assert_logs(&dir, &[SIGTERM]);
    dir.mark("job");
    dir.wait_for("done");
    dir.mark("leave");
    let run = guard.finish();
    run.assert_ended(0);
    assert_eq!(run.entry(dir.who("worker"))["fate"], "terminated");
}

#[test]
fn run_signals_master_and_worker_together() {
    let dir = test_dir!();
    let guard = start_and_signal(
        dir.guard("--stop-on TERM --grace 1d", dir.stray(SERVER)),
        SIGTERM,
    );
    wait_until("the worker has exited", || !dir.who("worker").is_running());
    dir.mark("leave");
    guard.finish().assert_ended(0);
}

/// PostgreSQL's postmaster waits in this way for the process that serves a client.
#[test]
fn master_that_waits_for_its_worker_is_not_killed() {
    with_growing_timeout(|grace| {
        let dir = test_dir!();
        let master = dir.stray("spawn [ hang ] deaf ready reap=status");
        let milliseconds = grace.as_millis();
        let options = format!("--stop-on TERM --stop-order parents-first --grace {milliseconds}ms");
        let run = start_and_signal(dir.guard(&options, master), SIGTERM).finish();
        run.assert_left_nothing();
        run.status.success().then_some(())
    });
}
