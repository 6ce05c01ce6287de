//! `nostray.toml`.

use nostray_suite::{FAILED, LEAKED, QUICK, Run, TestDir, skip_unless, sys, test_dir};

use crate::support::{leaking, run_leaking, write};

const FILE: &str = "nostray.toml";
const WARN: &str = "on-leak = \"warn\"\n";

fn verdict_of<'a>(run: &'a Run, tag: &str) -> &'a str {
    tagged(run, tag)["verdict"].as_str().unwrap()
}

fn tagged<'a>(run: &'a Run, tag: &str) -> &'a serde_json::Value {
    let has_tag =
        |it: &&serde_json::Value| it["argv"].to_string().contains(&format!("tag={tag}\""));
    run.processes().iter().find(has_tag).unwrap()
}

#[track_caller]
fn assert_refused(dir: &TestDir, options: &str, texts: &[&str]) {
    let run = dir.guard(options, dir.stray("mark=ran")).run();
    assert_eq!(run.code(), FAILED);
    assert!(!dir.has("ran"), "the command ran");
    texts.iter().for_each(|text| run.assert_says(text));
}

#[test]
fn flags_beat_the_environment_which_beats_the_file() {
    let dir = test_dir!();
    write(&dir, FILE, WARN);
    run_leaking(&dir, "", "a").assert_ended(0);
    for (options, code) in [("", LEAKED), ("--on-leak warn", 0)] {
        let guard = dir.guard(&format!("{QUICK} {options}"), leaking(&dir, "a"));
        guard
            .env("NOSTRAY_ON_LEAK", "fail")
            .run()
            .assert_ended(code);
    }
    run_leaking(&dir, "--no-config", "a").assert_ended(LEAKED);
}

#[test]
fn windows_come_from_the_file() {
    let dir = test_dir!();
    write(&dir, FILE, "settle = \"1d\"\n");
    let script = dir.stray("name=root detach [ outlive=root pause=700ms ]");
    dir.guard("", script).run().assert_ended(0);

    write(&dir, FILE, "timeout = 0.05\n");
    let run = dir.guard("", dir.stray("hang")).run();
    assert_eq!(run.report["ended_by"], "timeout");
}

#[test]
fn search_goes_up_to_the_repository_root_and_no_further() {
    let dir = test_dir!();
    let run_below = |options: &str| {
        let guard = dir.guard(&format!("{QUICK} {options}"), leaking(&dir, "a"));
        guard.with(|it| it.current_dir(dir.path("repo/a/b"))).run()
    };
    write(&dir, FILE, WARN);
    write(&dir, "repo/a/b/file", "");
    run_below("").assert_ended(0);
    // In a worktree or a submodule, `.git` is a file.
    write(&dir, "repo/.git", "");
    run_below("").assert_ended(LEAKED);
    run_below("--config ../../../nostray.toml").assert_ended(0);
    write(&dir, "repo/nostray.toml", WARN);
    run_below("").assert_ended(0);
    write(&dir, "repo/a/nostray.toml", "");
    run_below("").assert_ended(LEAKED);
}

#[test]
fn first_rule_that_matches_command_and_test_decides() {
    let dir = test_dir!();
    let rules = r#"
        [[rule]]
        command = "tag=db"
        test-regex = '^strict'
        action = "leak"
        reason = "call db.close()"

        [[rule]]
        command-regex = 'tag=(db|cache)\d* hang$'
        action = "allow"
        reason = "shared"

        [[rule]]
        test = "legacy"
        action = "allow"
        reason = "to be deleted"
    "#;
    write(&dir, FILE, rules);
    let leaks = "strict_a/db1 not_strict/db2 cache old_legacy_b/web other";
    let run = run_leaking(&dir, "", leaks);
    run.assert_ended(LEAKED);
    run.assert_says("note: call db.close()");
    assert_eq!(
        ["db1", "db2", "cache", "web", "other"].map(|tag| verdict_of(&run, tag)),
        ["leak", "allowed", "allowed", "allowed", "leak"]
    );
    assert_eq!(
        ["db1", "db2", "web", "other"].map(|tag| tagged(&run, tag)["rule"].as_u64()),
        [Some(0), Some(1), Some(2), None]
    );
    run_leaking(&dir, "--allow tag=db1", "strict_a/db1").assert_ended(0);
}

#[test]
fn rule_has_a_settle_of_its_own() {
    for action in ["leak", "allow"] {
        let dir = test_dir!();
        let rule = format!(
            "[[rule]]\ncommand = 'tag=slow'\naction = '{action}'\nsettle = '1d'\nreason = 'r'"
        );
        write(&dir, FILE, rule);
        let script = dir.stray("name=root detach [ tag=slow outlive=root pause=200ms mark=done ]");
        dir.guard(QUICK, script).run().assert_ended(0);
        assert!(dir.has("done"), "{action}");
    }
}

#[test]
fn rule_matches_text_that_looks_the_same() {
    let dir = test_dir!();
    let rule = "[[rule]]\ncommand = 'tag=é\u{a0}hang'\ntest = 'e\u{301}’s'\naction = 'allow'\nreason = 'r'";
    write(&dir, FILE, rule);
    run_leaking(&dir, "", "é's/e\u{301}").assert_ended(0);
}

#[test]
fn rule_spares() {
    let dir = test_dir!();
    write(
        &dir,
        FILE,
        "[[rule]]\ncommand = 'tag=db'\naction = 'spare'\nreason = 'r'",
    );
    let run = dir
        .guard(QUICK, dir.stray("detach [ name=db tag=db hang ]"))
        .run();
    skip_unless!(
        sys::HAS_SIGNALS || run.code() != FAILED,
        "this system cannot spare"
    );
    dir.assert_only_running(&["db"]);
    assert_eq!((run.code(), verdict_of(&run, "db")), (0, "spared"));
}

#[test]
fn janitor_outlives_the_leaks_and_is_not_blamed() {
    let dir = test_dir!();
    write(
        &dir,
        FILE,
        "[[rule]]\ncommand = 'tag=sweep'\naction = 'janitor'\nreason = 'r'",
    );
    let steps =
        "detach [ await-term mark=left ] detach [ tag=sweep await=left pause=50ms mark=swept ]";
    skip_unless!(
        sys::HAS_SIGNALS,
        "without a polite signal the grace is sat out"
    );
    let run = dir.guard("--settle 0 --grace 1d", dir.stray(steps)).run();
    run.assert_ended(LEAKED);
    assert_eq!(verdict_of(&run, "sweep"), "allowed");
    assert!(dir.has("swept"));
}

#[test]
fn mistake_is_told_with_its_line() {
    let rule = "[[rule]]\ncommand = 'x'\n";
    for (text, line, what) in [
        (
            "\n# c\nsetle = 1".into(),
            3,
            "nearest valid key is 'settle'",
        ),
        (
            "ON_LEAK = 'warn'".into(),
            1,
            "nearest valid key is 'on-leak'",
        ),
        ("[[rules]]".into(), 1, "nearest valid key is 'rule'"),
        ("[rule]".into(), 1, "[[rule]]"),
        ("\ngrace = 'soon'".into(), 2, "'soon' is not a duration"),
        ("\ngrace = 2s".into(), 2, "grace = 2s"),
        (
            "on-leak = 'wran'".into(),
            1,
            "\"fail\", \"warn\", \"ignore\"",
        ),
        ("known = 'no'".into(), 1, "true or false"),
        ("known =\u{a0}true".into(), 1, "U+00A0"),
        (
            "version = 2\nnovelty = 1".into(),
            1,
            "reads version 1, not 2",
        ),
        (
            format!("{rule}acton = 'allow'"),
            3,
            "nearest valid key is 'action'",
        ),
        (format!("{rule}grace = 1"), 3, "belongs at the top"),
        (format!("\n{rule}action = 'allow'"), 2, "has no 'reason'"),
        (format!("{rule}command-regex = 'y'"), 3, "keep one"),
        (format!("{rule}test-regex = '('"), 3, "in '('"),
        (format!("{rule}test = ''"), 3, "some text"),
        (format!("{rule}action = 'spare'\nsettle = 1"), 4, "spared"),
        (
            String::from("[[rule]]\naction = 'allow'"),
            1,
            "needs 'command'",
        ),
    ] {
        let dir = test_dir!();
        write(&dir, FILE, text.replace('\n', "\r\n"));
        assert_refused(&dir, "", &[&format!("nostray.toml:{line}: "), what]);
    }
}

#[test]
fn file_reads_the_same_however_it_was_saved() {
    let text = format!("\u{feff}# é\r\n{}\r\n", WARN.trim());
    let wide = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    for bytes in [
        text.clone().into_bytes(),
        wide(u16::to_le_bytes),
        wide(u16::to_be_bytes),
    ] {
        let dir = test_dir!();
        write(&dir, FILE, bytes);
        run_leaking(&dir, "", "a").assert_ended(0);
    }
}

#[test]
fn unreadable_file_is_refused() {
    let dir = test_dir!();
    assert_refused(&dir, "--config gone.toml", &["gone.toml"]);
    assert_refused(&dir, "--config members", &["not a regular file"]);
    write(&dir, FILE, b"\ngrace = '\xe9'");
    assert_refused(&dir, "", &["line 2 is not UTF-8"]);
    write(&dir, FILE, "#".repeat(1 << 20));
    dir.guard("", dir.stray("")).run().assert_ended(0);
    write(&dir, FILE, "#".repeat((1 << 20) + 1));
    assert_refused(&dir, "", &["1 MiB"]);
}
