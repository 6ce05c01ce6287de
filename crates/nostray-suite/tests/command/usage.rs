//! Bad input is refused, by name, before anything runs.

use nostray_suite::{FAILED, Guard, test_dir};

#[track_caller]
fn assert_refused(options: &str, environment: &[(&str, &str)], culprit: &str) {
    let dir = test_dir!();
    let guard = Guard::new(&dir, dir.guarded(options, &dir.stray("mark=ran")));
    let run = guard
        .with(|command| command.envs(environment.iter().copied()))
        .run();
    assert_eq!(run.code(), FAILED, "{options}");
    assert!(!dir.has("ran"), "the command ran despite {options}");
    assert_eq!(run.stdout, "");
    run.assert_says(culprit);
}

#[test]
fn unknown_option() {
    assert_refused("--no-such-option", &[], "--no-such-option");
}

#[test]
fn bad_duration_in_each_option() {
    for option in ["--settle", "--grace", "--confirm-within", "--timeout"] {
        assert_refused(&format!("{option} soon"), &[], "soon");
    }
}

#[test]
fn nearly_a_duration() {
    for duration in ["-1s", "5x", "1.2.3", "ms", "nan"] {
        assert_refused(&format!("--settle={duration}"), &[], duration);
    }
}

#[test]
fn bad_choice() {
    assert_refused("--on-leak shrug", &[], "shrug");
    assert_refused("--zombies shrug", &[], "shrug");
}

#[test]
fn bad_value_in_the_environment() {
    for name in [
        "NOSTRAY_SETTLE",
        "NOSTRAY_GRACE",
        "NOSTRAY_CONFIRM_WITHIN",
        "NOSTRAY_ON_LEAK",
    ] {
        assert_refused("", &[(name, "whenever")], "whenever");
    }
}

#[test]
fn empty_variable_is_unset_and_still_reaches_the_command() {
    let names = "SETTLE GRACE CONFIRM_WITHIN TIMEOUT ON_LEAK ZOMBIES BASELINE UPDATE_BASELINE \
                 CONFIG TRUST_CONFIG NO_KNOWN NO_GITHUB";
    let dir = test_dir!();
    let run = |line| {
        let empty = names.split(' ').map(|name| (format!("NOSTRAY_{name}"), ""));
        let run = Guard::new(&dir, line).with(|it| it.envs(empty)).run();
        assert_eq!(run.code(), 0);
        run.stdout
    };
    let script = dir.stray("print-env=NOSTRAY_SETTLE");
    let bare = run(script.clone());
    assert_eq!(run(dir.guarded("--json s.json", &script)), bare);
    run(dir.nostray("report s.json"));

    let mut root = dir.stray("ready hang").bare().spawn().unwrap();
    dir.wait_ready();
    run(dir.nostray(&format!("stop {}", root.id())));
    root.wait().unwrap();
}

#[test]
fn unwritable_report_path() {
    assert_refused("--json missing/report.json", &[], "report.json");
    assert_refused("--json lock/report.json", &[], "report.json");
}

#[test]
fn owner_that_is_not_running() {
    assert_refused("--owner 2000000000", &[], "2000000000");
}

#[test]
fn owner_that_is_no_pid() {
    for owner in ["grandparent", "0", "-1"] {
        assert_refused(&format!("--owner={owner}"), &[], owner);
    }
}

#[test]
fn no_command() {
    let dir = test_dir!();
    for line in ["", "run", "run --", "no-such-subcommand"] {
        let run = Guard::new(&dir, dir.nostray(line)).run();
        assert_eq!(run.code(), FAILED, "nostray {line}");
        assert_ne!(run.stderr, "");
    }
}

#[test]
fn every_form_of_duration_is_taken() {
    let dir = test_dir!();
    for duration in [
        "0",
        "1.5",
        ".5s",
        "250ms",
        "30s",
        "2m",
        "1h",
        "1d",
        "99999999d",
    ] {
        let options = format!("--settle {duration} --grace {duration}");
        dir.guard(&options, dir.stray("exit=7"))
            .run()
            .assert_ended(7);
    }
}

#[test]
fn help_lists_every_option() {
    let dir = test_dir!();
    let run = Guard::new(&dir, dir.nostray("run --help")).run();
    assert_eq!(run.code(), 0);
    let options = "settle grace confirm-within timeout on-leak only allow spare zombies owner json require-guard";
    for option in options.split(' ') {
        assert!(
            run.stdout.contains(&format!("--{option}")),
            "{option} is missing from:\n{}",
            run.stdout
        );
    }
}

#[test]
fn version_is_the_packages() {
    let dir = test_dir!();
    let run = Guard::new(&dir, dir.nostray("--version")).run();
    assert_eq!(
        (run.code(), run.stdout.trim()),
        (0, concat!("nostray ", env!("CARGO_PKG_VERSION")))
    );
}
