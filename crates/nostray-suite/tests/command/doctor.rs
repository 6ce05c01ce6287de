//! `nostray doctor`.

use nostray_suite::{Guard, sys, test_dir};
use serde_json::{Value, json};

#[test]
fn json_gives_the_best_verdict_of_this_system() {
    let dir = test_dir!();
    let run = Guard::new(&dir, dir.nostray("doctor --json")).run();
    let results: Value = serde_json::from_str(&run.stdout).expect("JSON on stdout");
    assert_eq!(run.code(), 0);
    assert_eq!(results["schema"], 1);
    assert_eq!(results["verdict"], sys::best_verdict_name());
    assert_eq!(results["lost"], json!([]));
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
