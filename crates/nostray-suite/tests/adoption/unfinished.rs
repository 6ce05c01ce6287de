//! A run that was cut short, or never began, must not pass for a clean one.

use nostray_suite::{Guard, Script, TestDir, needs, skip_unless, sys, test_dir};

use crate::ci::cases;
use crate::support::{nostray, run_leaking};

/// A root that exits with 0 when it is asked to.
fn obliging(dir: &TestDir) -> Script {
    let shell = dir.program("sh").word("-c");
    let shell = shell.word(r#"trap 'exit 0' TERM; "$@""#).word("sh");
    let child = dir.stray("ready hang");
    child.argv().iter().fold(shell, Script::word)
}

#[track_caller]
fn assert_only_case_is_an_error(dir: &TestDir, class: &str) {
    let cases = cases(dir);
    let is_error = |case: &String| case.starts_with(class) && case.contains("|error|");
    assert!(cases.len() == 1 && is_error(&cases[0]), "{cases:?}");
}

/// Merges `s.json`, which must count as a failure.
#[track_caller]
fn assert_merges_as_failed(dir: &TestDir, class: &str, text: &str) {
    let run = nostray(dir, "report s.json --junit junit.xml");
    let says = |text| run.stdout.contains(text);
    assert!(says("1 run: 1 failed") && says(text), "{}", run.stdout);
    assert_eq!(run.code(), 1);
    assert_only_case_is_an_error(dir, class);
}

#[test]
fn killed_shard_fails_the_merge_though_its_command_exits_with_0() {
    skip_unless!(sys::HAS_SIGNALS, "the root must be asked to exit");
    needs!("python3", "-c", "");
    let dir = test_dir!();
    let line = dir.guarded("--json s.json --grace 1d", &obliging(&dir));
    Guard::new(&dir, line).start_ready().kill();
    dir.wait_gone();
    assert!(dir.note("s.json").contains(r#""code":0"#));
    assert_merges_as_failed(&dir, "nostray.owner|", "the owner ended");
}

#[test]
fn end_of_a_named_owner_leaves_the_status_to_the_command() {
    skip_unless!(sys::HAS_SIGNALS, "the root must be asked to exit");
    let (dir, outside) = (test_dir!(), test_dir!());
    let mut owner = outside.stray("await=leave").bare().spawn().unwrap();
    let options = format!("--grace 1d --owner {}", owner.id());
    let guard = dir.guard(&options, obliging(&dir));
    let guard = guard.start_ready();
    outside.mark("leave");
    owner.wait().unwrap();
    guard.finish().assert_ended(0);
}

#[test]
fn command_that_cannot_start_replaces_older_reports() {
    needs!("python3", "-c", "");
    for (program, code) in [("./missing", 127), ("./lock", 126)] {
        let dir = test_dir!();
        let options = "--json s.json --junit junit.xml";
        run_leaking(&dir, options, "").assert_ended(0);
        let run = nostray(&dir, &format!("run {options} -- {program}"));
        assert_eq!((run.code(), run.stderr.lines().count()), (code, 1));
        assert!(dir.note("s.json").contains(&format!(r#""code":{code}"#)));
        assert_only_case_is_an_error(&dir, "nostray.not_started|");
        assert_merges_as_failed(&dir, "nostray.not_started|", "did not start");
    }
}

#[test]
fn command_that_cannot_start_makes_no_baseline_and_shows_no_secret() {
    let dir = test_dir!();
    let options = "--json s.json --baseline known --update-baseline";
    let run = nostray(&dir, &format!("run {options} -- ./TOKEN=hunter2 make"));
    assert!(!dir.has("known") && dir.has("s.json"));
    assert!(!(run.stderr + &dir.note("s.json")).contains("hunter2"));
}
