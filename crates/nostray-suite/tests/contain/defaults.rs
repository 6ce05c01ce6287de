//! What `contain` does not read, and what it does not hand down.

use std::fs;

use nostray_suite::{FAILED, LEAKED, QUICK, test_dir};

use crate::{contain, contained};

#[test]
fn leak_is_stopped_in_silence() {
    let dir = test_dir!();
    let run = contain(&dir, QUICK, dir.stray("shape=detached")).run();
    run.assert_ended(0);
    assert_eq!((&*run.stdout, &*run.stderr), ("", ""));
}

#[test]
fn broken_settings_are_not_read() {
    let dir = test_dir!();
    fs::write(dir.path("nostray.toml"), "oops").unwrap();
    dir.guard("", dir.stray("")).run().assert_ended(FAILED);
    let guard = contain(&dir, "", dir.stray("print-env=NOSTRAY_GRACE exit=7"));
    let run = guard.env("NOSTRAY_GRACE", "oops").run();
    run.assert_ended(7);
    assert_eq!(run.stdout, "oops\n");
}

#[test]
fn plugin_is_offered_no_guard_not_even_an_enclosing_one() {
    let dir = test_dir!();
    let inner = contained(&dir, "", &dir.stray("print-env=NOSTRAY_SOCKET"));
    assert_eq!(dir.guard("", inner).run().stdout, "unset\n");
}

#[test]
fn inner_check_fails_as_it_would_alone() {
    let dir = test_dir!();
    let check = dir.guarded(QUICK, &dir.stray("shape=detached"));
    let run = contain(&dir, "--on-leak warn --known", check).run();
    run.assert_ended(LEAKED);
}

#[test]
fn bad_signal_or_order_is_refused_before_anything_runs() {
    let dir = test_dir!();
    for (options, cause) in [
        ("--signal TREM", "no such signal"),
        ("--signal 0", "no such signal"),
        ("--stop-on TERM,KILL", "cannot catch"),
        ("--stop-order children-first", "parents-first"),
    ] {
        let run = contain(&dir, options, dir.stray("ready")).run();
        run.assert_ended(FAILED);
        run.assert_says(cause);
    }
    assert!(!dir.has("ready"));
}
