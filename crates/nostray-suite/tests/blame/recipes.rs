//! The configuration under test is cut out of the manual.

use std::fs;

use nostray_suite::{LEAKED, Run, needs};

use crate::project::Project;

/// Runs cargo with the recipe for `file`, whose path follows `option`.
fn run_with(file: &str, option: &str, command: &str, arguments: &str) -> Run {
    let manual = include_str!("../../../../docs/cargo.md");
    let (_, recipe) = manual.split_once(&format!("# {file}")).unwrap();
    let project = Project::new("cargo");
    let path = project.dir.path("recipe.toml");
    fs::write(&path, recipe.split_once("```").unwrap().0).unwrap();
    let script = project
        .script(command)
        .word(option)
        .word(path)
        .words(arguments);
    let run = project.prepare(script).env("NOSTRAY_SETTLE", "0").run();
    run.assert_left_nothing();
    run
}

fn with_runner(command: &str, arguments: &str) -> Run {
    run_with(".cargo/config.toml", "--config", command, arguments)
}

fn with_wrapper(command: &str, arguments: &str) -> Run {
    run_with(".config/nextest.toml", "--config-file", command, arguments)
}

#[test]
fn the_target_runner_fails_a_leaking_binary_and_keeps_other_statuses() {
    needs!("cargo", "-V");
    assert_eq!(with_runner("cargo test", "--test api tidy").code(), 0);
    assert_eq!(with_runner("cargo test", "--test api fails").code(), 101);
    let run = with_runner("cargo test", "--test api daemon");
    assert_eq!(run.code(), LEAKED);
    run.assert_says("tag=daemon");

    let plain = Project::new("cargo").run("cargo test --test api -- --list");
    assert!(plain.stdout.contains("daemon: test"));
    assert_eq!(
        with_runner("cargo test", "--test api -- --list").stdout,
        plain.stdout
    );
}

#[test]
fn under_nextest_either_recipe_fails_exactly_the_leaking_tests() {
    needs!("cargo", "nextest", "--version");
    for recipe in [with_runner, with_wrapper] {
        for jobs in [1, 4] {
            let run = recipe(
                "cargo nextest run",
                &format!("--test api --no-fail-fast -j {jobs}"),
            );
            let lines = run.stderr.lines().map(str::trim);
            let failures = lines.filter(|line| line.starts_with("FAIL "));
            let mut failed: Vec<_> = failures
                .filter_map(|line| line.rsplit(' ').next())
                .collect();
            failed.sort();
            failed.dedup();
            assert_eq!(failed, ["daemon", "fails", "plain"]);
            run.assert_says("3 passed, 3 failed");
            run.assert_says("tag=daemon");
        }

        let plain = Project::new("cargo").run("cargo nextest list --test api");
        assert!(plain.stdout.contains("daemon"));
        assert_eq!(
            recipe("cargo nextest list", "--test api").stdout,
            plain.stdout
        );
    }
}
