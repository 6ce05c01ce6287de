//! Exit statuses.

use nostray_suite::{QUICK, test_dir};
use serde_json::json;

#[test]
fn commands_own_code_is_kept() {
    let dir = test_dir!();
    for code in [0, 1, 7, 122, 125, 127, 128, 255] {
        let run = dir.guard("", dir.stray(&format!("exit={code}"))).run();
        run.assert_ended(code);
        assert_eq!(run.report["status"], json!({"code": code, "signal": null}));
        assert_eq!(run.stderr, "");
    }
}

#[test]
fn failure_is_kept_and_the_leak_is_still_named() {
    let dir = test_dir!();
    let run = dir
        .guard(QUICK, dir.stray("detach [ name=leak hang ] exit=7"))
        .run();
    run.assert_ended(7);
    run.assert_says(&dir.who("leak").pid.to_string());
}

#[test]
fn crash_looks_as_it_does_unguarded() {
    let dir = test_dir!();
    let bare = dir.stray("abort").bare().status().unwrap();
    let run = dir.guard(QUICK, dir.stray("shape=detached abort")).run();
    run.assert_left_nothing();
    assert!(!bare.success());
    let abort_as_a_code = nostray_suite::sys::behaves_as_macos().then_some(134);
    assert_eq!(run.status.code(), abort_as_a_code.or(bare.code()));
}

#[test]
fn timeout_is_an_upper_limit() {
    let dir = test_dir!();
    dir.guard("--timeout 1d", dir.stray("exit=7"))
        .run()
        .assert_ended(7);
}

#[test]
fn zero_timeout_is_none() {
    let dir = test_dir!();
    dir.guard("--timeout 0", dir.stray("pause=200ms exit=7"))
        .run()
        .assert_ended(7);
}

#[test]
fn missing_command_is_127() {
    let dir = test_dir!();
    for name in ["no-such-program", "./no/such/program"] {
        // A folder on the path that cannot be searched would make it 126.
        let run = dir
            .guard("", dir.program(name))
            .env("PATH", dir.as_path())
            .run();
        assert_eq!(run.code(), 127);
        run.assert_says(name);
    }
}

#[test]
fn unrunnable_command_is_126() {
    let dir = test_dir!();
    std::fs::write(dir.path("notes.exe"), "not a program").unwrap();
    let run = dir.guard("", dir.program("./notes.exe")).run();
    assert_eq!(run.code(), 126);
    run.assert_says("notes.exe");
}

#[test]
fn required_guard_runs_the_command_where_there_is_one() {
    let dir = test_dir!();
    dir.guard("--require-guard", dir.stray("exit=7"))
        .run()
        .assert_ended(7);
}
