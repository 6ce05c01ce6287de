//! `nostray doctor`.

use nostray_suite::{Guard, sys, test_dir};
use serde_json::Value;

#[test]
fn json_gives_the_best_verdict_of_this_system() {
    let dir = test_dir!();
    let run = Guard::new(&dir, dir.nostray("doctor --json")).run();
    let results: Value = serde_json::from_str(&run.stdout).expect("JSON on stdout");
    assert_eq!(run.code(), 0);
    assert_eq!(results["schema"], 1);
    assert_eq!(results["verdict"], sys::best_verdict_name());
    assert!(sys::lacks_nothing(&results["lost"]), "{results}");
    assert_eq!(
        results["limits"],
        if cfg!(windows) { "job" } else { "polling" }
    );
}

#[test]
fn text_names_the_verdict() {
    let dir = test_dir!();
    let run = Guard::new(&dir, dir.nostray("doctor")).run();
    assert_eq!(run.code(), 0);
    assert!(
        run.stdout.contains(&sys::best_verdict_name()),
        "{}",
        run.stdout
    );
}

#[test]
fn configuration_is_ignored() {
    let dir = test_dir!();
    for path in ["", "missing.toml"] {
        let doctor = Guard::new(&dir, dir.nostray("doctor"));
        assert_eq!(doctor.env("NOSTRAY_CONFIG", path).run().code(), 0);
    }
}

#[test]
fn reader_that_has_left_is_no_failure() {
    let dir = test_dir!();
    let (_, writer) = std::io::pipe().unwrap();
    let doctor = Guard::new(&dir, dir.nostray("doctor"));
    let run = doctor.with(|command| command.stdout(writer)).run();
    assert_eq!((run.code(), &*run.stderr), (0, ""));
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(not(feature = "slow"), ignore = "slow")]
fn every_trial_passes_whatever_the_settings() {
    let dir = test_dir!();
    let doctor = Guard::new(&dir, dir.nostray("doctor --full --json"));
    let run = doctor.env("NOSTRAY_ON_LEAK", "ignore").run();
    let results: Value = serde_json::from_str(&run.stdout).expect("JSON on stdout");
    assert_eq!((run.code(), &*run.stderr), (0, ""), "{results:#}");
    let trials = results["trials"].as_array().unwrap();
    assert!(!trials.is_empty() && trials.iter().all(|it| it["result"] == "passed"));
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(not(feature = "slow"), ignore = "slow")]
fn trials_fail_without_a_guard_and_still_leave_nothing() {
    let dir = test_dir!();
    let doctor = dir.program("env").word("NOSTRAY_WITHOUT=subreaper,tag");
    let line = dir.nostray("doctor --full");
    let doctor = line.argv().iter().fold(doctor, nostray_suite::Script::word);
    let run = dir.guard("--settle 5s", doctor).run();
    assert_eq!(run.code(), nostray_suite::UNCONFIRMED);
    assert_eq!(run.report["processes"], serde_json::json!([]));
    let survivor = "a process was still running after the verdict 'unguarded'";
    assert!(run.stdout.contains(survivor), "{}", run.stdout);
    for (result, name) in [("ok", "unchanged"), ("FAILED", "killed-guard")] {
        let is_its_line = |line: &str| line.split_whitespace().take(2).eq([result, name]);
        assert!(run.stdout.lines().any(is_its_line), "{}", run.stdout);
    }
}
