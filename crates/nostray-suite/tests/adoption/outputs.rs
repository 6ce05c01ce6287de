//! An output replaces no file of the user's, and an earlier report never stands in for a run.

use std::fs::{self, File};

use nostray_suite::{FAILED, Guard, TestDir, test_dir};
use serde_json::Value;

use crate::support::{nostray, read, write};

/// `nostray run OPTIONS` around a fixture, which must be refused for this cause and never run.
#[track_caller]
pub fn assert_refused(dir: &TestDir, options: &str, steps: &str, cause: &str) {
    let line = dir.guarded(options, &dir.stray(&format!("mark=ran {steps}")));
    let run = Guard::new(dir, line).run();
    assert_eq!((run.code(), dir.has("ran")), (FAILED, false), "{options}");
    run.assert_says(cause);
}

pub fn pass(dir: &TestDir, options: &str) {
    let line = dir.guarded(options, &dir.stray(""));
    Guard::new(dir, line).run().assert_ended(0);
}

#[test]
fn file_of_another_kind_is_never_replaced() {
    let dir = test_dir!();
    pass(&dir, "--json ours.json --junit ours.xml");
    write(&dir, "gradlew", "#!/bin/sh\n");
    write(&dir, "package.json", r#"{"schema": 1}"#);
    write(
        &dir,
        "pytest.xml",
        "<?xml version=\"1.0\"?>\n<testsuites name=\"pytest\"/>",
    );
    for (option, file) in [
        ("--json", "gradlew"),
        ("--json", "package.json"),
        ("--json", "ours.xml"),
        ("--junit", "ours.json"),
        ("--junit", "pytest.xml"),
    ] {
        let before = read(&dir, file);
        assert_refused(&dir, &format!("{option} {file}"), "", "would replace");
        assert_refused(&dir, &format!("{option} {file} --bogus"), "", "--bogus");
        assert_eq!(read(&dir, file), before);
    }
    assert_eq!(
        nostray(&dir, "report ours.json --junit gradlew").code(),
        FAILED
    );
    assert_eq!(read(&dir, "gradlew"), "#!/bin/sh\n");
    pass(&dir, "--json ours.json --junit ours.xml");
}

#[test]
fn man_pages_replace_only_man_pages() {
    let dir = test_dir!();
    for _ in 0..2 {
        assert_eq!(nostray(&dir, "man pages").code(), 0);
    }
    write(&dir, "pages/nostray-run.1", "my notes");
    assert_eq!(nostray(&dir, "man pages").code(), FAILED);
    assert_eq!(read(&dir, "pages/nostray-run.1"), "my notes");
}

#[test]
fn file_that_the_run_uses_is_refused_even_if_empty_or_a_report() {
    let dir = test_dir!();
    pass(&dir, "--json old.json");
    let before = read(&dir, "old.json");
    fs::hard_link(dir.path("old.json"), dir.path("twin")).unwrap();
    write(&dir, "empty.toml", "");
    for (options, steps, cause) in [
        ("--json old.json", "tag=twin", "the command names"),
        ("--junit new.xml", "tag=./new.xml", "the command names"),
        ("--json stdout", "", "standard output"),
        ("--junit stderr", "", "standard error"),
        ("--config empty.toml --json empty.toml", "", "configuration"),
        (
            "--config empty.toml --baseline empty.toml --update-baseline",
            "",
            "configuration",
        ),
        ("--json - --junit -", "", "same stream"),
        ("--baseline - --update-baseline", "", "not a regular file"),
    ] {
        assert_refused(&dir, options, steps, cause);
    }
    let guard = || Guard::new(&dir, dir.guarded("--json twin", &dir.stray("")));
    let input = File::open(dir.path("old.json")).unwrap();
    guard()
        .with(|it| it.stdin(input))
        .run()
        .assert_says("standard input");
    guard()
        .env("GITHUB_STEP_SUMMARY", "old.json")
        .run()
        .assert_says("step summary");
    assert_eq!(read(&dir, "old.json"), before);
}

#[test]
fn file_that_the_command_makes_meanwhile_stays() {
    let dir = test_dir!();
    let line = dir.guarded("--junit theirs.xml", &dir.stray("ready await=leave"));
    let running = Guard::new(&dir, line).start_ready();
    write(&dir, "theirs.xml", "<testsuite/>");
    dir.mark("leave");
    running.finish().assert_ended(FAILED);
    assert_eq!(read(&dir, "theirs.xml"), "<testsuite/>");
}

#[test]
fn dash_is_standard_output() {
    let dir = test_dir!();
    let line = dir.guarded("--json - --junit s.xml", &dir.stray("say=hello"));
    let run = Guard::new(&dir, line).run();
    let report = run.stdout.strip_prefix("hello").unwrap();
    assert_eq!(serde_json::from_str::<Value>(report).unwrap()["schema"], 1);
    write(&dir, "s.json", report);
    let merged = nostray(&dir, "report s.json --junit -");
    assert!(merged.stdout.starts_with("<?xml") && merged.stdout.trim().ends_with("</testsuites>"));
    merged.assert_says("1 passed");
    assert!(!dir.has("-"));
}

#[test]
fn refused_run_leaves_no_earlier_pass() {
    let dir = test_dir!();
    write(&dir, "bad.toml", "setle = 1");
    fs::create_dir(dir.path("all")).unwrap();
    for line in [
        "run FILES --config bad.toml -- x",
        "run FILES --owner nobody x",
        "run --settle soon FILES x",
        "run --setle 1s FILES -- x",
        "run FILES",
        "FILES -- x",
    ] {
        pass(&dir, "--json s.json --junit s.xml");
        let line = line.replace("FILES", "--json s.json --junit=s.xml");
        assert_eq!(nostray(&dir, &line).code(), FAILED);
        assert_eq!(read(&dir, "s.json") + &read(&dir, "s.xml"), "", "{line}");
        nostray(&dir, "report s.json").assert_says("it is empty");
    }
    pass(&dir, "--json all --junit s.xml");
    nostray(&dir, "run --json all --config bad.toml x");
    assert_eq!(nostray(&dir, "report all --junit s.xml").code(), FAILED);
    assert_eq!(read(&dir, "s.xml"), "");
}

#[test]
fn bad_usage_leaves_the_commands_own_options_alone() {
    let dir = test_dir!();
    pass(&dir, "--json s.json");
    for line in [
        "run --bogus -- x",
        "run --bogus x",
        "run --settle soon x",
        "cargo test",
    ] {
        assert_eq!(
            nostray(&dir, &format!("{line} --json s.json")).code(),
            FAILED
        );
        assert_ne!(read(&dir, "s.json"), "", "{line}");
    }
}

#[test]
fn earlier_report_is_gone_before_the_command_starts() {
    let dir = test_dir!();
    pass(&dir, "--json s.json --junit s.xml");
    let line = dir.guarded(
        "--json s.json --junit s.xml",
        &dir.stray("ready await=leave"),
    );
    let running = Guard::new(&dir, line).start_ready();
    assert_eq!(read(&dir, "s.json") + &read(&dir, "s.xml"), "");
    dir.mark("leave");
    running.finish().assert_ended(0);
}

#[test]
fn command_without_run_gets_a_suggestion() {
    let dir = test_dir!();
    for line in ["cargo test", "-- cargo test"] {
        nostray(&dir, line).assert_says("nostray run -- cargo test");
    }
    assert!(
        !nostray(&dir, "./deploy --token=hunter2")
            .stderr
            .contains("hunter2")
    );
    assert!(!nostray(&dir, "reprot x").stderr.contains("nostray run --"));
}
