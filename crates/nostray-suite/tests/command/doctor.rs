//! `nostray doctor`.

use nostray_suite::{Guard, stage, sys};
use serde_json::{Value, json};

#[test]
fn json_gives_the_best_verdict_of_this_system() {
    let stage = stage!();
    let run = Guard::new(&stage, stage.nostray("doctor --json")).run();
    let findings: Value = serde_json::from_str(&run.stdout).expect("JSON on stdout");
    assert_eq!(run.code(), 0);
    assert_eq!(findings["schema"], 1);
    assert_eq!(findings["verdict"], sys::best_verdict_name());
    assert_eq!(findings["lost"], json!([]));
}

#[test]
fn text_names_the_verdict() {
    let stage = stage!();
    let run = Guard::new(&stage, stage.nostray("doctor")).run();
    assert_eq!(run.code(), 0);
    assert!(
        run.stdout.contains(&sys::best_verdict_name()),
        "{}",
        run.stdout
    );
}

#[test]
fn configuration_is_ignored() {
    let stage = stage!();
    for path in ["", "missing.toml"] {
        let doctor = Guard::new(&stage, stage.nostray("doctor"));
        assert_eq!(doctor.env("NOSTRAY_CONFIG", path).run().code(), 0);
    }
}

#[test]
fn reader_that_has_left_is_no_failure() {
    let stage = stage!();
    let (_, writer) = std::io::pipe().unwrap();
    let doctor = Guard::new(&stage, stage.nostray("doctor"));
    let run = doctor.with(|command| command.stdout(writer)).run();
    assert_eq!((run.code(), &*run.stderr), (0, ""));
}
