//! An output replaces no file of the user's, and an earlier report never stands in for a run.

use std::fs::{self, File};

use nostray_suite::{FAILED, Guard, Stage, stage};
use serde_json::Value;

use crate::support::{nostray, read, write};

/// `nostray run OPTIONS` around a fixture, which must be refused for this cause and never run.
#[track_caller]
pub fn assert_refused(stage: &Stage, options: &str, steps: &str, cause: &str) {
    let line = stage.guarded(options, &stage.stray(&format!("mark=ran {steps}")));
    let run = Guard::new(stage, line).run();
    assert_eq!((run.code(), stage.has("ran")), (FAILED, false), "{options}");
    run.assert_says(cause);
}

pub fn pass(stage: &Stage, options: &str) {
    let line = stage.guarded(options, &stage.stray(""));
    Guard::new(stage, line).run().assert_ended(0);
}

#[test]
fn file_of_another_kind_is_never_replaced() {
    let stage = stage!();
    pass(&stage, "--json ours.json --junit ours.xml");
    write(&stage, "gradlew", "#!/bin/sh\n");
    write(&stage, "package.json", r#"{"schema": 1}"#);
    write(
        &stage,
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
        let before = read(&stage, file);
        assert_refused(&stage, &format!("{option} {file}"), "", "would replace");
        assert_refused(&stage, &format!("{option} {file} --bogus"), "", "--bogus");
        assert_eq!(read(&stage, file), before);
    }
    assert_eq!(
        nostray(&stage, "report ours.json --junit gradlew").code(),
        FAILED
    );
    assert_eq!(read(&stage, "gradlew"), "#!/bin/sh\n");
    pass(&stage, "--json ours.json --junit ours.xml");
}

#[test]
fn man_pages_replace_only_man_pages() {
    let stage = stage!();
    for _ in 0..2 {
        assert_eq!(nostray(&stage, "man pages").code(), 0);
    }
    write(&stage, "pages/nostray-run.1", "my notes");
    assert_eq!(nostray(&stage, "man pages").code(), FAILED);
    assert_eq!(read(&stage, "pages/nostray-run.1"), "my notes");
}

#[test]
fn file_that_the_run_uses_is_refused_even_if_empty_or_a_report() {
    let stage = stage!();
    pass(&stage, "--json old.json");
    let before = read(&stage, "old.json");
    fs::hard_link(stage.path("old.json"), stage.path("twin")).unwrap();
    write(&stage, "empty.toml", "");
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
        assert_refused(&stage, options, steps, cause);
    }
    let guard = || Guard::new(&stage, stage.guarded("--json twin", &stage.stray("")));
    let input = File::open(stage.path("old.json")).unwrap();
    guard()
        .with(|it| it.stdin(input))
        .run()
        .assert_says("standard input");
    guard()
        .env("GITHUB_STEP_SUMMARY", "old.json")
        .run()
        .assert_says("step summary");
    assert_eq!(read(&stage, "old.json"), before);
}

#[test]
fn file_that_the_command_makes_meanwhile_stays() {
    let stage = stage!();
    let line = stage.guarded("--junit theirs.xml", &stage.stray("ready await=leave"));
    let running = Guard::new(&stage, line).start_ready();
    write(&stage, "theirs.xml", "<testsuite/>");
    stage.mark("leave");
    running.finish().assert_ended(FAILED);
    assert_eq!(read(&stage, "theirs.xml"), "<testsuite/>");
}

#[test]
fn dash_is_standard_output() {
    let stage = stage!();
    let line = stage.guarded("--json - --junit s.xml", &stage.stray("say=hello"));
    let run = Guard::new(&stage, line).run();
    let report = run.stdout.strip_prefix("hello").unwrap();
    assert_eq!(serde_json::from_str::<Value>(report).unwrap()["schema"], 1);
    write(&stage, "s.json", report);
    let merged = nostray(&stage, "report s.json --junit -");
    assert!(merged.stdout.starts_with("<?xml") && merged.stdout.trim().ends_with("</testsuites>"));
    merged.assert_says("1 passed");
    assert!(!stage.has("-"));
}

#[test]
fn refused_run_leaves_no_earlier_pass() {
    let stage = stage!();
    write(&stage, "bad.toml", "setle = 1");
    fs::create_dir(stage.path("all")).unwrap();
    for line in [
        "run FILES --config bad.toml -- x",
        "run FILES --owner nobody x",
        "run --settle soon FILES x",
        "run --setle 1s FILES -- x",
        "run FILES",
        "FILES -- x",
    ] {
        pass(&stage, "--json s.json --junit s.xml");
        let line = line.replace("FILES", "--json s.json --junit=s.xml");
        assert_eq!(nostray(&stage, &line).code(), FAILED);
        assert_eq!(
            read(&stage, "s.json") + &read(&stage, "s.xml"),
            "",
            "{line}"
        );
        nostray(&stage, "report s.json").assert_says("it is empty");
    }
    pass(&stage, "--json all --junit s.xml");
    nostray(&stage, "run --json all --config bad.toml x");
    assert_eq!(nostray(&stage, "report all --junit s.xml").code(), FAILED);
    assert_eq!(read(&stage, "s.xml"), "");
}

#[test]
fn bad_usage_leaves_the_commands_own_options_alone() {
    let stage = stage!();
    pass(&stage, "--json s.json");
    for line in [
        "run --bogus -- x",
        "run --bogus x",
        "run --settle soon x",
        "cargo test",
    ] {
        assert_eq!(
            nostray(&stage, &format!("{line} --json s.json")).code(),
            FAILED
        );
        assert_ne!(read(&stage, "s.json"), "", "{line}");
    }
}

#[test]
fn earlier_report_is_gone_before_the_command_starts() {
    let stage = stage!();
    pass(&stage, "--json s.json --junit s.xml");
    let line = stage.guarded(
        "--json s.json --junit s.xml",
        &stage.stray("ready await=leave"),
    );
    let running = Guard::new(&stage, line).start_ready();
    assert_eq!(read(&stage, "s.json") + &read(&stage, "s.xml"), "");
    stage.mark("leave");
    running.finish().assert_ended(0);
}

#[test]
fn command_without_run_gets_a_suggestion() {
    let stage = stage!();
    for line in ["cargo test", "-- cargo test"] {
        nostray(&stage, line).assert_says("nostray run -- cargo test");
    }
    assert!(
        !nostray(&stage, "./deploy --token=hunter2")
            .stderr
            .contains("hunter2")
    );
    assert!(
        !nostray(&stage, "reprot x")
            .stderr
            .contains("nostray run --")
    );
}
