use nostray_suite::{FAILED, LEAKED, needs};

use crate::project::{BLAME, Project, rerun, results};

#[test]
fn exactly_the_leaking_tests_are_named_serially_and_in_parallel() {
    needs!("cargo", "-V");
    for jobs in [1, 4] {
        let project = Project::new("cargo");
        let run = project.run(&format!(
            "{BLAME} --jobs {jobs} -- cargo test -- --test-threads=1"
        ));
        run.assert_ended(LEAKED);
        let mut results = results(&run);
        results.sort();
        assert_eq!(
            results,
            [
                "-p leaky --doc: 1 leak in tests that cannot be run one by one [doctest]",
                "-p leaky --test api: 1 leak only with tests together, or not every time [pair]",
                "-p leaky --test custom: 1 leak in tests that cannot be run one by one [custom]",
                "daemon (-p leaky --test api): 1 leak [daemon]",
                "plain (-p leaky --test api): 1 leak [plain]",
                "tests::unit (-p leaky --lib): 1 leak [unit]",
            ]
        );
    }
}

#[test]
fn the_printed_command_reproduces_that_leak_alone() {
    needs!("cargo", "-V");
    let project = Project::with_nostray_in("a folder's name ", "cargo");
    let run = project.run(&format!(
        "{BLAME} -- cargo test -q --package=leaky --lib --test api --features extra gated"
    ));
    assert_eq!(
        results(&run),
        ["gated (-p leaky --test api): 1 leak [gated]"]
    );
    let rerun = rerun(&run);
    assert_eq!(
        rerun,
        "nostray run --settle=0 -- cargo test -p leaky --test api -q --features extra -- --exact gated"
    );

    let run = project.paste(rerun);
    run.assert_ended(LEAKED);
    assert!(run.stdout.contains("running 1 test\n"));
}

#[test]
fn with_no_leak_the_status_is_that_of_the_tests() {
    needs!("cargo", "-V");
    let project = Project::new("cargo");
    for (arguments, status) in [
        ("-- cargo test --test api tidy", 0),
        ("-- cargo test --test api fails", 101),
        ("--allow tag=plain -- cargo test --test api plain", 0),
    ] {
        let run = project.run(&format!("{BLAME} {arguments}"));
        run.assert_ended(status);
        run.assert_says("nostray: no leak in 1 test binary");
    }
}

#[test]
fn an_ignored_test_is_rerun_only_if_it_ran() {
    needs!("cargo", "-V");
    let project = Project::new("cargo");
    let run = project.run(&format!("{BLAME} -- cargo test --test api -- --ignored"));
    assert_eq!(results(&run), ["slow (-p leaky --test api): 1 leak [slow]"]);
    assert!(rerun(&run).ends_with("-- --ignored --exact slow"));
}

#[test]
fn running_nothing_is_not_called_clean() {
    needs!("cargo", "-V");
    let project = Project::new("cargo");
    for (arguments, status) in [("--lib --no-run", FAILED), ("--test missing", 101)] {
        let run = project.run(&format!("{BLAME} -- cargo test {arguments}"));
        assert_eq!(run.code(), status);
        assert!(!run.stderr.contains("no leak"));
    }
}

#[test]
fn a_killed_blame_leaves_no_process() {
    needs!("cargo", "-V");
    let project = Project::new("cargo");
    let script = project.script(&format!(
        "{BLAME} -- cargo test --features extra --test api hangs"
    ));
    project
        .prepare(script)
        .env("TMPDIR", project.dir.as_path())
        .start_ready()
        .kill();
    project.dir.wait_gone();
}
