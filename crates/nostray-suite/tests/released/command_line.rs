//! The released flags, variables and exit statuses. The statuses are numbers here, so that a change
//! to a constant cannot move them.

use std::fs;

use nostray_suite::{Guard, QUICK, Run, TestDir, test_dir};

use crate::files::REPORT;

/// The options that `run` and `report` share.
const RUN_AND_REPORT: &str = "--on-leak fail, --on-leak warn, --on-leak ignore, --zombies fail, \
    --zombies warn, --zombies ignore, --junit out, --no-github, --baseline file, \
    --update-baseline, --prune-baseline, --no-baseline, --config file, --no-config, --trust-config";

/// Each subcommand with every option and choice that its `--help` listed.
const OPTIONS: &[(&str, &str)] = &[
    ("run", RUN_AND_REPORT),
    (
        "run",
        "--settle 1.5, --settle 500ms, --grace 30s, --confirm-within 2m, --timeout 1h, \
         --timeout 1d, --timeout 0, --only a --only b, --allow a --allow b, --spare a --spare b, \
         --no-known, --owner 1, --owner parent, --json out, --require-guard",
    ),
    ("report", RUN_AND_REPORT),
    (
        "blame",
        "-j 2, --jobs 2, --settle 1s, --grace 1s, --timeout 1s, --only a, --allow a, --spare a",
    ),
    (
        "probe",
        "--ready 1s, --ready-on a, --type a --type b, --record-on a, --close hangup, --close eof, \
         --close interrupt, --close terminate, --close kill, --observe 1s, --via-shell sh, --out dir",
    ),
    ("ps", "--json"),
    ("stop", "--dry-run, --grace 1s, --confirm-within 1s, --json"),
    ("doctor", "--json"),
    ("completions", "bash, elvish, fish, powershell, zsh"),
    ("man", "dir"),
];

fn nostray(dir: &TestDir, arguments: &str) -> Run {
    Guard::new(dir, dir.nostray(arguments)).run()
}

/// The parser checks each argument as it comes, so a final `--help` is reached only if it accepts
/// those before it.
fn parses(dir: &TestDir, arguments: &str) -> bool {
    let run = nostray(dir, &format!("{arguments} --help"));
    run.code() == 0 && run.stdout.contains("Usage:")
}

#[test]
fn every_flag_still_parses() {
    let dir = test_dir!();
    for (subcommand, options) in OPTIONS {
        for option in options.split(", ").chain(["-h"]) {
            let arguments = format!("{subcommand} {option}");
            assert!(parses(&dir, &arguments), "{arguments}");
        }
        assert!(!parses(&dir, &format!("{subcommand} --no-such-flag")));
    }
    assert!(!parses(&dir, "probe --close no-such-choice"));
    for arguments in ["-h", "--help", "help", "help run", "-V", "--version"] {
        assert_eq!(nostray(&dir, arguments).code(), 0, "{arguments}");
    }
}

#[test]
fn every_variable_with_a_value_is_still_read() {
    let dir = test_dir!();
    fs::write(dir.path("old.json"), REPORT).unwrap();
    let run = dir.guarded("", &dir.stray(""));
    let report = dir.nostray("report old.json");
    let stop = dir.nostray(&format!("stop --dry-run {}", std::process::id()));
    for (command, names) in [
        (&run, "SETTLE GRACE CONFIRM_WITHIN TIMEOUT"),
        (&run, "ON_LEAK ZOMBIES BASELINE CONFIG"),
        (&report, "ON_LEAK ZOMBIES BASELINE CONFIG"),
        (&stop, "GRACE CONFIRM_WITHIN"),
    ] {
        for name in names.split(' ') {
            let run = Guard::new(&dir, command.clone())
                .env(&format!("NOSTRAY_{name}"), "nonsense")
                .run();
            assert_eq!(run.code(), 125, "{name}");
            run.assert_says("nonsense");
        }
    }
}

/// The `adoption` tests show what each switch does.
#[test]
fn every_switch_still_has_its_variable() {
    let dir = test_dir!();
    for (subcommand, names) in [
        ("run", "NO_KNOWN NO_GITHUB UPDATE_BASELINE TRUST_CONFIG"),
        ("report", "NO_GITHUB UPDATE_BASELINE TRUST_CONFIG"),
    ] {
        let help = nostray(&dir, &format!("{subcommand} --help")).stdout;
        for name in names.split(' ') {
            assert!(help.contains(&format!("NOSTRAY_{name}")), "{name}");
        }
    }
}

#[test]
fn statuses_of_run() {
    let dir = test_dir!();
    fs::write(dir.path("notes.exe"), "not a program").unwrap();
    for (options, command, status) in [
        ("", dir.stray(""), 0),
        (QUICK, dir.stray("detach [ hang ] exit=7"), 7),
        (QUICK, dir.stray("detach [ hang ]"), 123),
        ("--timeout 1ms --grace 50ms", dir.stray("hang"), 124),
        ("--no-such-flag", dir.stray(""), 125),
        ("", dir.program("./notes.exe"), 126),
        ("", dir.program("./missing"), 127),
    ] {
        assert_eq!(dir.guard(options, command).run().code(), status);
    }
}

#[test]
fn statuses_of_report() {
    let dir = test_dir!();
    for (written, changed, status) in [
        (r#""baselined":false"#, r#""baselined":true"#, 0),
        (r#""code":0"#, r#""code":7"#, 1),
        (r#""ended_by":"exit""#, r#""ended_by":"owner""#, 1),
        (r#""tree":"observed""#, r#""tree":"unconfirmed""#, 122),
        (r#""tree":"observed""#, r#""tree":"confirmed""#, 123),
        (r#""ended_by":"exit""#, r#""ended_by":"timeout""#, 124),
        (r#""ended_by":"exit""#, r#""ended_by":"keeper_lost""#, 125),
    ] {
        fs::write(dir.path("old.json"), REPORT.replace(written, changed)).unwrap();
        let run = nostray(&dir, "report old.json");
        assert_eq!(run.code(), status, "{changed}");
    }
}
