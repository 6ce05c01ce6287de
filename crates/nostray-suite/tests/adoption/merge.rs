//! `nostray report`.

use nostray_suite::{FAILED, Guard, LEAKED, Stage, TIMED_OUT, UNCONFIRMED, needs, stage};

use crate::ci::cases;
use crate::support::{nostray, read, run_leaking, write};

/// Runs a shard, and leaves its report in a folder of its own below `out`.
fn shard(stage: &Stage, name: &str, leaks: &str) {
    run_leaking(stage, "--on-leak warn", leaks).assert_ended(0);
    write(
        stage,
        &format!("out/{name}/run.json"),
        read(stage, Guard::REPORT),
    );
}

#[test]
fn shards_merge_into_one_summary() {
    let stage = stage!();
    shard(&stage, "a", "");
    let run = nostray(&stage, "report out");
    assert_eq!(
        (run.code(), &*run.stdout),
        (0, "nostray: 1 run: 1 passed; 0 leaks\n")
    );

    shard(&stage, "b", "boots/db boots/web");
    shard(&stage, "c", "serves/web");
    let run = nostray(&stage, "report out out/b/run.json");
    assert_eq!(run.code(), LEAKED);
    assert!(
        run.stdout
            .ends_with("3 runs: 1 passed, 2 leaked; 3 leaks\n"),
        "{}",
        run.stdout
    );
    assert!(run.stdout.contains("  boots (") && run.stdout.contains("  serves ("));
    assert_eq!(nostray(&stage, "report out --on-leak warn").code(), 0);
}

#[test]
fn worst_run_decides_the_status() {
    let stage = stage!();
    shard(&stage, "a", "db");
    let mut unconfirmed = run_leaking(&stage, "", "").report;
    unconfirmed["tree"] = "unconfirmed".into();
    write(&stage, "out/b.json", format!("\u{feff}{unconfirmed:#}"));
    assert_eq!(nostray(&stage, "report out").code(), UNCONFIRMED);
    for (options, steps, code, text) in [
        ("--json out", "exit=7", 1, "the command exited with 7"),
        (
            "--json out --timeout 1ms",
            "hang",
            TIMED_OUT,
            "1 failed, 1 timed out",
        ),
    ] {
        stage.guard(options, stage.stray(steps)).run();
        let run = nostray(&stage, "report out");
        assert_eq!(run.code(), code);
        assert!(run.stdout.contains(text), "{}", run.stdout);
    }
}

#[test]
fn baseline_is_made_checked_and_pruned_from_all_shards() {
    let stage = stage!();
    shard(&stage, "a", "t/db");
    shard(&stage, "b", "u/db?token=x");
    assert_eq!(
        nostray(&stage, "report out --baseline known --update-baseline").code(),
        0
    );
    run_leaking(&stage, "--baseline known", "t/db u/db?token=y").assert_ended(0);

    shard(&stage, "a", "v/db");
    let run = nostray(&stage, "report out --baseline known --prune-baseline");
    assert_eq!(run.code(), LEAKED);
    assert!(
        run.stdout.contains("1 leak, and 1 in the baseline"),
        "{}",
        run.stdout
    );
    let known = read(&stage, "known");
    assert!(
        known.contains("\"u\"") && known.matches("[[leak]]").count() == 1,
        "{known}"
    );
}

#[test]
fn junit_and_annotations_cover_every_shard() {
    needs!("python3", "-c", "");
    let stage = stage!();
    shard(&stage, "a", "t/db");
    shard(&stage, "b", "u/db");
    let line = stage.nostray("report out --junit junit.xml");
    let run = Guard::new(&stage, line).env("GITHUB_ACTIONS", "true").run();
    assert_eq!(run.stdout.matches("\n::error ").count(), 2);
    assert_eq!(
        cases(&stage)
            .iter()
            .filter(|case| case.contains("|failure|"))
            .count(),
        2
    );
}

#[test]
fn missing_or_foreign_input_never_passes() {
    let stage = stage!();
    shard(&stage, "a", "");
    write(&stage, "empty/notes.txt", "");
    write(&stage, "foreign/package.json", "{\"name\": \"app\"}");
    write(&stage, "newer.json", "{\"schema\": 2}");
    write(&stage, "cut.json", &read(&stage, Guard::REPORT)[..30]);
    for (arguments, what) in [
        ("gone.json", "gone.json"),
        ("empty", "has no report"),
        ("foreign", "package.json"),
        ("newer.json", "schema 2"),
        ("cut.json", "EOF"),
        ("--junit out/a/run.json", "one of the reports"),
    ] {
        let run = nostray(&stage, &format!("report out {arguments}"));
        assert_eq!(run.code(), FAILED, "{arguments}");
        run.assert_says(what);
    }
}
