//! `nostray report`.

use nostray_suite::{FAILED, Guard, LEAKED, TIMED_OUT, TestDir, UNCONFIRMED, needs, test_dir};

use crate::ci::cases;
use crate::support::{nostray, read, run_leaking, write};

/// Runs a shard, and leaves its report in a folder of its own below `out`.
fn shard(dir: &TestDir, name: &str, leaks: &str) {
    run_leaking(dir, "--on-leak warn", leaks).assert_ended(0);
    write(
        dir,
        &format!("out/{name}/run.json"),
        read(dir, Guard::REPORT),
    );
}

#[test]
fn shards_merge_into_one_summary() {
    let dir = test_dir!();
    shard(&dir, "a", "");
    let run = nostray(&dir, "report out");
    assert_eq!(
        (run.code(), &*run.stdout),
        (0, "nostray: 1 run: 1 passed; 0 leaks\n")
    );

    shard(&dir, "b", "boots/db boots/web");
    shard(&dir, "c", "serves/web");
    let run = nostray(&dir, "report out out/b/run.json");
    assert_eq!(run.code(), LEAKED);
    assert!(
        run.stdout
            .ends_with("3 runs: 1 passed, 2 leaked; 3 leaks\n"),
        "{}",
        run.stdout
    );
    assert!(run.stdout.contains("  boots (") && run.stdout.contains("  serves ("));
    assert_eq!(nostray(&dir, "report out --on-leak warn").code(), 0);
}

#[test]
fn worst_run_decides_the_status() {
    let dir = test_dir!();
    shard(&dir, "a", "db");
    let mut unconfirmed = run_leaking(&dir, "", "").report;
    unconfirmed["tree"] = "unconfirmed".into();
    write(&dir, "out/b.json", format!("\u{feff}{unconfirmed:#}"));
    assert_eq!(nostray(&dir, "report out").code(), UNCONFIRMED);
    for (options, steps, code, text) in [
        ("--json out", "exit=7", 1, "the command exited with 7"),
        (
            "--json out --timeout 1ms",
            "hang",
            TIMED_OUT,
            "1 failed, 1 timed out",
        ),
    ] {
        dir.guard(options, dir.stray(steps)).run();
        let run = nostray(&dir, "report out");
        assert_eq!(run.code(), code);
        assert!(run.stdout.contains(text), "{}", run.stdout);
    }
}

#[test]
fn baseline_is_made_checked_and_pruned_from_all_shards() {
    let dir = test_dir!();
    shard(&dir, "a", "t/db");
    shard(&dir, "b", "u/db?token=x");
    assert_eq!(
        nostray(&dir, "report out --baseline known --update-baseline").code(),
        0
    );
    run_leaking(&dir, "--baseline known", "t/db u/db?token=y").assert_ended(0);

    shard(&dir, "a", "v/db");
    let run = nostray(&dir, "report out --baseline known --prune-baseline");
    assert_eq!(run.code(), LEAKED);
    assert!(
        run.stdout.contains("1 leak, and 1 in the baseline"),
        "{}",
        run.stdout
    );
    let known = read(&dir, "known");
    assert!(
        known.contains("\"u\"") && known.matches("[[leak]]").count() == 1,
        "{known}"
    );
}

#[test]
fn junit_and_annotations_cover_every_shard() {
    needs!("python3", "-c", "");
    let dir = test_dir!();
    shard(&dir, "a", "t/db");
    shard(&dir, "b", "u/db");
    let line = dir.nostray("report out --junit junit.xml");
    let run = Guard::new(&dir, line).env("GITHUB_ACTIONS", "true").run();
    assert_eq!(run.stdout.matches("\n::error ").count(), 2);
    assert_eq!(
        cases(&dir)
            .iter()
            .filter(|case| case.contains("|failure|"))
            .count(),
        2
    );
}

#[test]
fn missing_or_foreign_input_never_passes() {
    let dir = test_dir!();
    shard(&dir, "a", "");
    write(&dir, "empty/notes.txt", "");
    write(&dir, "foreign/package.json", "{\"name\": \"app\"}");
    write(&dir, "newer.json", "{\"schema\": 2}");
    write(&dir, "cut.json", &read(&dir, Guard::REPORT)[..30]);
    for (arguments, what) in [
        ("gone.json", "gone.json"),
        ("empty", "has no report"),
        ("foreign", "package.json"),
        ("newer.json", "schema 2"),
        ("cut.json", "EOF"),
        ("--junit out/a/run.json", "one of the reports"),
    ] {
        let run = nostray(&dir, &format!("report out {arguments}"));
        assert_eq!(run.code(), FAILED, "{arguments}");
        run.assert_says(what);
    }
}
