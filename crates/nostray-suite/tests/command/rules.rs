//! `--only`, `--allow` and `--spare`.

use std::process::Stdio;

use nostray_suite::{LEAKED, QUICK, TIMED_OUT, skip_unless, sys, test_dir};

const THREE: &str = "detach [ name=a tag=alpha hang ] detach [ name=b tag=bravo hang ] detach [ name=c tag=charlie hang ]";

#[track_caller]
fn assert_verdicts(options: &str, code: i32, verdicts: [&str; 3]) {
    let dir = test_dir!();
    let run = dir
        .guard(&format!("{QUICK} {options}"), dir.stray(THREE))
        .run();
    run.assert_ended(code);
    assert_eq!(
        ["a", "b", "c"].map(|name| run.entry(dir.who(name))["verdict"].as_str().unwrap()),
        verdicts
    );
    assert_eq!(run.report["tree"], sys::best_verdict_name());
}

#[test]
fn only_makes_the_rest_allowed() {
    assert_verdicts("--only tag=bravo", LEAKED, ["allowed", "leak", "allowed"]);
}

#[test]
fn only_repeats() {
    assert_verdicts(
        "--only tag=alpha --only tag=charlie",
        LEAKED,
        ["leak", "allowed", "leak"],
    );
}

#[test]
fn only_with_no_match_passes() {
    assert_verdicts("--only tag=delta", 0, ["allowed"; 3]);
}

#[test]
fn allow_repeats_and_hides_no_other_leak() {
    assert_verdicts(
        "--allow tag=alpha --allow tag=bravo",
        LEAKED,
        ["allowed", "allowed", "leak"],
    );
}

#[test]
fn pattern_is_text_not_a_regular_expression() {
    assert_verdicts("--allow .* --allow tag=a.pha", LEAKED, ["leak"; 3]);
}

#[test]
fn pattern_spans_arguments() {
    let dir = test_dir!();
    let line = dir
        .nostray("run --settle 0 --grace 50ms --allow")
        .word("tag=alpha hang")
        .word("--");
    let line = dir
        .stray("detach [ tag=alpha hang ]")
        .argv()
        .iter()
        .fold(line, |line, word| line.word(word));
    nostray_suite::Guard::new(&dir, line).run().assert_ended(0);
}

#[test]
fn allowed_member_is_not_waited_for() {
    let dir = test_dir!();
    let run = dir
        .guard(
            "--settle 1d --grace 50ms --allow tag=cache",
            dir.stray("detach [ tag=cache hang ]"),
        )
        .run();
    run.assert_ended(0);
    assert_eq!(run.stderr, "");
}

#[test]
fn spared_member_stays_with_its_descendants() {
    let dir = test_dir!();
    let script = dir.stray("detach [ name=daemon tag=shared spawn [ name=worker hang ] hang ] detach [ name=leak hang ]");
    let run = dir
        .guard(&format!("{QUICK} --spare tag=shared"), script)
        .run();
    dir.assert_only_running(&["daemon", "worker"]);
    assert_eq!(
        (run.code(), &run.report["tree"]),
        (LEAKED, &"observed".into())
    );
    for name in ["daemon", "worker"] {
        let entry = run.entry(dir.who(name));
        assert_eq!(
            (&entry["verdict"], &entry["fate"]),
            (&"spared".into(), &"running".into())
        );
    }
}

#[test]
fn spared_member_is_not_waited_for() {
    let dir = test_dir!();
    let run = dir
        .guard(
            "--settle 1d --grace 1d --spare tag=shared",
            dir.stray("detach [ name=daemon tag=shared hang ]"),
        )
        .run();
    dir.assert_only_running(&["daemon"]);
    assert_eq!(run.code(), 0);
}

#[test]
fn spared_member_that_holds_the_output_is_warned_about() {
    skip_unless!(sys::HAS_SIGNALS, "Windows does not say who holds a pipe");
    let dir = test_dir!();
    let guard = dir.guard(
        "--spare tag=shared",
        dir.stray("spawn [ name=daemon tag=shared hang ]"),
    );
    let run = guard.with(|command| command.stdout(Stdio::piped())).run();
    assert_eq!(run.code(), 0);
    run.assert_says("stdout");
    run.assert_says(&dir.who("daemon").pid.to_string());
}

#[test]
fn root_is_never_spared() {
    let dir = test_dir!();
    let options = format!(
        "{QUICK} --spare tag=shared --timeout {}ms",
        sys::FIRST_TIMEOUT.as_millis()
    );
    let run = dir.guard(&options, dir.stray("tag=shared hang")).run();
    run.assert_ended(TIMED_OUT);
}

#[test]
fn outer_guard_stops_what_an_inner_one_spared() {
    let dir = test_dir!();
    let inner = dir.guarded(
        "--spare tag=shared",
        &dir.stray("detach [ name=daemon tag=shared hang ]"),
    );
    let run = dir.guard(QUICK, inner).run();
    run.assert_ended(LEAKED);
    assert_eq!(run.entry(dir.who("daemon"))["verdict"], "leak");
}
