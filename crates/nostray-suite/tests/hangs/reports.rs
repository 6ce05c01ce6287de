//! Where the findings go, and that the stop never depends on them.

use std::fs;

use nostray_suite::test_dir;

use crate::timed_out;

#[test]
fn the_tree_goes_into_every_report_with_its_secrets_masked() {
    let dir = test_dir!();
    let command = dir.stray("spawn [ name=child tag=https://me:hunter2@host hang ] hang");
    let guard = |after: &str| {
        let _ = fs::remove_file(dir.path("summary"));
        let options = format!("--grace 0 --junit junit.xml --timeout {after}");
        let guard = dir.guard(&options, command.clone());
        (guard.env("GITHUB_ACTIONS", "true")).env("GITHUB_STEP_SUMMARY", dir.path("summary"))
    };
    let run = timed_out(guard, |report| {
        report["hang"]["processes"].as_array().map(Vec::len) == Some(2) && dir.has("child")
    });
    let child = &run.report["hang"]["processes"][1];
    let line = format!(
        "(pid {}): {}",
        child["pid"],
        child["waiting_for"]["text"].as_str().unwrap()
    );
    let read = |name| fs::read_to_string(dir.path(name)).unwrap();
    for text in [read("junit.xml"), read("summary"), run.stderr.clone()] {
        assert!(text.contains(&line) && !text.contains("hunter2"), "{text}");
    }
    assert!(!read("report.json").contains("hunter2"));
}

#[cfg(unix)]
#[test]
fn the_stop_goes_on_while_the_owner_is_stuck() {
    let dir = test_dir!();
    let command = dir.stray("name=root ready hang");
    let owner = dir.guard("--grace 0 --timeout 5s", command).start_ready();
    let send = |signal| {
        let kill = format!("kill -{signal} {}", owner.pid());
        assert!(
            dir.program("sh")
                .word("-c")
                .word(kill)
                .bare()
                .status()
                .unwrap()
                .success()
        );
    };
    send("STOP");
    dir.wait_gone();
    send("CONT");
    let run = owner.finish();
    run.assert_ended(nostray_suite::TIMED_OUT);
    run.assert_says("timed out after 5s");
}
