//! `--baseline`, `--update-baseline` and `--prune-baseline`.

use std::fs;
use std::process::Stdio;

use nostray_suite::{FAILED, LEAKED, QUICK, TestDir, test_dir};

use crate::support::{leaking, read, run_leaking, write};

const FILE: &str = "known.toml";
const USE: &str = "--baseline known.toml";
const UPDATE: &str = "--baseline known.toml --update-baseline";
const PRUNE: &str = "--baseline known.toml --prune-baseline";

/// Each entry of the file, in order, as `TEST/TAG*COUNT`.
fn entries(dir: &TestDir) -> Vec<String> {
    let value = |entry: &str, start: &str| {
        let rest = entry.split_once(start).unwrap_or_default().1;
        String::from_iter(rest.chars().take_while(char::is_ascii_alphanumeric))
    };
    let brief = |it| {
        format!(
            "{}/{}*{}",
            value(it, "test = \""),
            value(it, "tag="),
            value(it, "count = ")
        )
    };
    read(dir, FILE)
        .split("[[leak]]")
        .skip(1)
        .map(brief)
        .collect()
}

#[test]
fn known_leaks_are_stopped_and_pass_in_another_folder() {
    let (first, second) = (test_dir!(), test_dir!());
    run_leaking(&first, UPDATE, "t/db:4001 web").assert_ended(0);
    write(&second, FILE, read(&first, FILE));
    let run = run_leaking(&second, USE, "web t/db:5002");
    run.assert_ended(0);
    run.assert_says("excused 2 leaks");
    for process in run.processes() {
        assert_eq!(
            (&process["verdict"], &process["baselined"]),
            (&"leak".into(), &true.into())
        );
    }
}

#[test]
fn new_command_new_test_or_higher_count_fails() {
    let dir = test_dir!();
    run_leaking(&dir, UPDATE, "t/db").assert_ended(0);
    let before = read(&dir, FILE);
    for leaks in ["t/db t/web", "t/db u/db", "t/db db", "t/db t/db"] {
        let run = run_leaking(&dir, USE, leaks);
        run.assert_ended(LEAKED);
        run.assert_says("nostray: 1 leak\n");
        assert_eq!(
            run.stderr.contains("but 2 were found"),
            leaks == "t/db t/db"
        );
    }
    assert_eq!(read(&dir, FILE), before);
}

#[test]
fn accents_match_however_a_system_spells_them() {
    let dir = test_dir!();
    run_leaking(&dir, UPDATE, "e\u{301}/e\u{301}").assert_ended(0);
    run_leaking(&dir, USE, "é/é").assert_ended(0);
    write(&dir, FILE, read(&dir, FILE).replace('é', "e\u{301}"));
    run_leaking(&dir, USE, "é/é").assert_ended(0);
}

#[test]
fn workers_of_a_known_leak_are_not_counted() {
    let dir = test_dir!();
    let run = |options, steps| {
        dir.guard(&format!("{QUICK} {options}"), dir.stray(steps))
            .run()
    };
    run(UPDATE, "detach [ tag=db wide=1 hang ]").assert_ended(0);
    run(USE, "detach [ tag=db wide=3 hang ]").assert_ended(0);
    assert_eq!(entries(&dir), ["/db*1"]);
}

#[test]
fn updates_merge_and_sort() {
    let dir = test_dir!();
    for leaks in ["u/db t/web t/web", "t/web t/db db", ""] {
        run_leaking(&dir, UPDATE, leaks).assert_ended(0);
    }
    assert_eq!(entries(&dir), ["/db*1", "t/db*1", "t/web*2", "u/db*1"]);
}

#[test]
fn entry_not_seen_is_mentioned_and_removed_only_on_request() {
    let dir = test_dir!();
    run_leaking(&dir, UPDATE, "t/db t/db fixed/web").assert_ended(0);
    let run = run_leaking(&dir, USE, "t/db");
    run.assert_ended(0);
    for text in ["2 baseline entries were not seen", "in fixed", "(1 of 2)"] {
        run.assert_says(text);
    }
    let failing = dir.guard(PRUNE, dir.stray("exit=3")).run();
    failing.assert_ended(3);
    failing.assert_says("not pruned");
    assert_eq!(entries(&dir), ["fixed/web*1", "t/db*2"]);
    run_leaking(&dir, PRUNE, "t/db new").assert_ended(LEAKED);
    assert_eq!(entries(&dir), ["t/db*1"]);
}

#[test]
fn guard_around_one_test_leaves_the_entries_of_others_alone() {
    let dir = test_dir!();
    run_leaking(&dir, UPDATE, "t/db u/db").assert_ended(0);
    let run = |test, options| {
        dir.guard(options, dir.stray(""))
            .env("NOSTRAY_TEST", test)
            .run()
    };
    assert_eq!(run("clean", USE).stderr, "");
    run("t", PRUNE).assert_ended(0);
    assert_eq!(entries(&dir), ["u/db*1"]);
}

#[test]
fn parallel_updates_lose_nothing() {
    let dir = test_dir!();
    let tests = Vec::from_iter(('a'..='p').map(String::from));
    let start = |test| {
        let script = leaking(&dir, &format!("{test}/db")).words(&format!("mark={test} await=go"));
        let mut guard = dir
            .guarded(&format!("{QUICK} --confirm-within 1d {UPDATE}"), &script)
            .bare();
        guard.stderr(Stdio::null()).spawn().unwrap()
    };
    let guards = Vec::from_iter(tests.iter().map(start));
    tests.iter().for_each(|test| dir.wait_for(test));
    dir.mark("go");
    for mut guard in guards {
        assert!(guard.wait().unwrap().success());
    }
    assert_eq!(
        entries(&dir),
        Vec::from_iter(tests.iter().map(|test| format!("{test}/db*1")))
    );
    let names = fs::read_dir(dir.as_path())
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    assert_eq!(
        names
            .filter(|name| name.to_string_lossy().contains("nostray"))
            .count(),
        0
    );
}

#[test]
fn update_keeps_comments_and_line_endings() {
    let dir = test_dir!();
    let text =
        "\u{feff}# top\nversion = 1\n# why\n[[leak]]\ntest = 'z#'\ncommand = 'x' # beside\n# end\n";
    write(&dir, FILE, text.replace('\n', "\r\n"));
    run_leaking(&dir, UPDATE, "t/db").assert_ended(0);
    let written = read(&dir, FILE);
    assert!(
        written.starts_with("# top\r\nversion = 1\r\n\r\n[[leak]]\r\ntest = \"t\""),
        "{written}"
    );
    let end = "\n# why\n# beside\n[[leak]]\ntest = \"z#\"\ncommand = \"x\"\ncount = 1\n\n# end\n";
    assert!(written.ends_with(&end.replace('\n', "\r\n")), "{written}");
}

#[test]
fn any_text_survives_the_file_but_a_secret() {
    let dir = test_dir!();
    let script = || {
        let named = dir
            .stray("")
            .word("set=NOSTRAY_TEST=a\"b'\n\\ #[[é]]")
            .words("detach [");
        named
            .word("tag='''\"\"\"\t\u{1b}\n --token=hunter")
            .words("hang ]")
    };
    for options in [UPDATE, USE] {
        dir.guard(&format!("{QUICK} {options}"), script())
            .run()
            .assert_ended(0);
    }
    assert!(!read(&dir, FILE).contains("hunter"));
}

#[test]
fn configured_baseline_is_beside_the_configuration() {
    let dir = test_dir!();
    write(&dir, "etc/nostray.toml", "baseline = 'known.toml'");
    let run = |options| run_leaking(&dir, &format!("--config etc/nostray.toml {options}"), "db");
    run("--update-baseline").assert_ended(0);
    assert!(dir.has("etc/known.toml"));
    run("").assert_ended(0);
    run("--no-baseline").assert_ended(LEAKED);
}

#[test]
fn bad_baseline_is_refused_before_anything_runs_and_left_as_it_is() {
    for (text, options, what) in [
        (None, USE, "--update-baseline makes it"),
        (None, "--update-baseline", "no baseline to change"),
        (
            None,
            "--baseline no/folder.toml --update-baseline",
            "no/folder.toml",
        ),
        (
            Some("version = 1"),
            "--baseline known.toml --junit known.toml",
            "same file",
        ),
        (Some("version = 2"), UPDATE, "known.toml:1: version"),
        (Some("[[leak]]\ncommand = 'x'"), UPDATE, "version = 1"),
        (
            Some("version = 1\n<<<<<<< HEAD\n"),
            UPDATE,
            "known.toml:2: ",
        ),
        (
            Some("version = 1\n[[leak]]\ncomand = 'x'"),
            UPDATE,
            "key is 'command'",
        ),
        (
            Some("version = 1\n[[leak]]\ncommand = 'x'\ncount = 0"),
            USE,
            "known.toml:4: count",
        ),
    ] {
        let dir = test_dir!();
        text.inspect(|text| write(&dir, FILE, text));
        let run = dir.guard(options, dir.stray("mark=ran")).run();
        assert_eq!((run.code(), dir.has("ran")), (FAILED, false), "{options}");
        run.assert_says(what);
        assert_eq!(fs::read_to_string(dir.path(FILE)).ok().as_deref(), text);
    }
}
