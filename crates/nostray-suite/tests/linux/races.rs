//! Endings that come at any moment of a start. The delays spread the attempts out, and no outcome depends on them.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;
use std::{fs, thread};

use libc::{SIGKILL, SIGTERM};
use nostray_suite::{Guard, QUICK, TestDir, sys, test_dir, wait_until};

const GROWING: &str = "shape=daemon wide=3 hang";

fn at_many_moments(attempt: impl Fn(&TestDir, &dyn Fn())) {
    for step in 0..40 {
        let dir = test_dir!();
        attempt(&dir, &|| {
            thread::sleep(Duration::from_micros(step * step * 15))
        });
        wait_until("nothing runs in the dir", || !is_occupied(&dir));
        dir.assert_not_outlasted();
    }
}

/// Unlike the member list, this also sees a process that has not yet run any of the fixture's code.
fn is_occupied(dir: &TestDir) -> bool {
    let folder = dir.as_path().as_os_str().as_bytes();
    sys::numbered("/proc").into_iter().any(|pid| {
        let argv = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        argv.split(|&byte| byte == 0).any(|word| word == folder)
    })
}

#[test]
fn guard_is_killed() {
    at_many_moments(|dir, delay| {
        let guard = dir.guard(QUICK, dir.stray(GROWING)).start();
        delay();
        guard.kill();
    });
}

#[test]
fn group_is_killed() {
    at_many_moments(|dir, delay| {
        let guard = dir
            .guard(QUICK, dir.stray(GROWING))
            .with(sys::in_new_session)
            .start();
        delay();
        sys::signal_group(guard.pid(), SIGKILL);
    });
}

#[test]
fn guard_is_terminated() {
    at_many_moments(|dir, delay| {
        let guard = dir.guard(QUICK, dir.stray(GROWING)).start();
        delay();
        sys::signal(guard.pid(), SIGTERM);
        let run = guard.finish();
        run.assert_left_nothing();
        assert_eq!(run.status.signal(), Some(SIGTERM));
    });
}

#[test]
fn keeper_is_killed() {
    at_many_moments(|dir, delay| {
        let guard = dir.guard(QUICK, dir.stray(GROWING)).start();
        let keeper = || sys::children_of(guard.pid()).pop();
        wait_until("there is a keeper", || keeper().is_some());
        delay();
        sys::signal(keeper().unwrap(), SIGKILL);
        guard.finish().assert_ended(nostray_suite::FAILED);
    });
}

#[test]
fn host_is_killed() {
    at_many_moments(|dir, delay| {
        let host = Guard::new(dir, dir.stray(&format!("own [ {GROWING} ] hang"))).start();
        delay();
        host.kill();
    });
}

#[test]
fn tree_is_killed() {
    at_many_moments(|dir, delay| {
        let mut tree = dir.stray(GROWING).command().spawn().unwrap();
        delay();
        let outcome = tree.kill().unwrap();
        assert!(dir.lock_is_free() && !is_occupied(dir));
        assert_eq!(outcome.verdict, sys::best_verdict());
    });
}
