//! What was done for the sake of macOS, as far as Linux can show it.
//!
//! `scripts/test-as-macos` runs the portable suites under the same imitation.

use std::os::unix::fs::symlink;
use std::process::Command;

use nostray::Process;
use nostray_suite::sys::IMITATE;
use nostray_suite::{Guard, LEAKED, QUICK, Run, TestDir, skip_unless, test_dir};
use serde_json::{Value, json};

const ONLY_DEBUG: &str = "only a debug build can imitate macOS";

fn run_as_macos(dir: &TestDir, steps: &str) -> Run {
    let guard = dir.guard(QUICK, dir.stray(steps));
    guard.env(IMITATE, "macos").run()
}

#[test]
fn only_a_debug_build_imitates_and_it_admits_the_weakness() {
    let dir = test_dir!();
    let run = run_as_macos(&dir, "shape=daemon");
    run.assert_ended(LEAKED);
    let expected = match cfg!(debug_assertions) {
        true => json!(["observed", ["first_parent"]]),
        false => json!(["confirmed", []]),
    };
    assert_eq!(json!([run.report["tree"], run.report["lost"]]), expected);
}

#[test]
fn the_hard_shapes_are_stopped() {
    for shape in [
        "own_session",
        "stopped",
        "last_word",
        "respawner",
        "hopper",
        "very_deep",
    ] {
        let dir = test_dir!();
        run_as_macos(&dir, &format!("shape={shape}")).assert_ended(LEAKED);
    }
}

#[test]
fn a_crash_becomes_an_exit_code() {
    skip_unless!(cfg!(debug_assertions), ONLY_DEBUG);
    run_as_macos(&test_dir!(), "abort").assert_ended(128 + libc::SIGABRT);
}

#[test]
fn doctor_counts_the_background_jobs_that_are_found() {
    let diagnose = |system: &str| {
        let dir = test_dir!();
        let doctor = Guard::new(&dir, dir.nostray("doctor --json"));
        let run = doctor.env(IMITATE, system).run();
        assert_eq!(run.code(), 0);
        serde_json::from_str::<Value>(&run.stdout).unwrap()
    };
    assert_eq!(
        diagnose("")["background_jobs"],
        json!({ "started": 5, "found": 5 })
    );
    skip_unless!(cfg!(debug_assertions), ONLY_DEBUG);
    assert_eq!(diagnose("macos")["lost"], json!(["first_parent"]));
}

#[test]
fn the_named_keeper_is_preferred_to_the_host() {
    let dir = test_dir!();
    let host = || Guard::new(&dir, dir.stray("own [ mark=ran ] stop-tree=outcome"));
    let run = host().env("NOSTRAY_KEEPER", dir.path("keeper")).run();
    run.assert_says("NOSTRAY_KEEPER is set");
    assert!(!dir.has("ran"));

    symlink(&dir.nostray("").argv()[0], dir.path("keeper")).unwrap();
    let run = host().env("NOSTRAY_KEEPER", dir.path("keeper")).run();
    run.assert_ended(0);
    assert!(dir.has("ran"));
}

/// Has the suite guard run in the keeper, before the keeper's own hook, as it does on macOS.
const GUARD_FIRST: &str = "SUITE_GUARD_RUNS_FIRST";

#[allow(unsafe_code)]
#[used]
#[unsafe(link_section = ".init_array.00050")]
static EARLY_CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn guard_first() {
        let is_keeper = std::env::vars_os()
            .any(|(name, _)| name.to_string_lossy().starts_with("NOSTRAY_KEEPER_"));
        if is_keeper && std::env::var_os(GUARD_FIRST).is_some() {
            // SAFETY: no thread has been started yet.
            unsafe {
                std::env::remove_var(GUARD_FIRST);
                // The host knew itself by a path with a link in it, and the keeper does not.
                std::env::set_var("NOSTRAY_GUARDED_BINARY", "/a/link/to/the/binary");
            }
            nostray_test::__private::guard_suite(Default::default());
        }
    }
    guard_first
};

#[test]
#[ignore = "another test runs it"]
fn reports_its_parent() {
    let parent = Process::parent().unwrap().describe().unwrap();
    println!("the parent is {}", parent.argv[0]);
}

#[test]
fn a_suite_guard_that_runs_first_in_the_keeper_lets_it_be_one() {
    let dir = test_dir!();
    symlink(std::env::current_exe().unwrap(), dir.path("link")).unwrap();
    // A binary that a copy of itself starts counts as a test's helper, so a shell comes between.
    let output = Command::new("sh")
        .args([
            "-c",
            r#""$0" --exact macos::reports_its_parent --ignored --nocapture; exit"#,
        ])
        .arg(dir.path("link"))
        .env_remove("NOSTRAY_GUARDED_BINARY")
        .env_remove("NOSTRAY_GUARDS")
        .env(GUARD_FIRST, "1")
        .output()
        .unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(
        stdout.contains("the parent is nostray-keeper"),
        "{output:?}"
    );
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
}
