//! Each thing that a Linux machine may lack, and what the verdict then says.

use nostray_suite::{FAILED, Guard, LEAKED, QUICK, Run, TestDir, needs, sys, test_dir};
use serde_json::{Value, json};

const WITHOUT: &str = "NOSTRAY_WITHOUT";

fn run_without(dir: &TestDir, lacking: &str, steps: &str) -> Run {
    dir.guard(QUICK, dir.stray(steps))
        .env(WITHOUT, lacking)
        .run()
}

#[track_caller]
fn assert_still_confirmed(lacking: &str, lost: Value) {
    for shape in [
        "daemon",
        "stopped",
        "headless",
        "thread_child",
        "last_word",
        "respawner",
        "hopper",
        "deep",
        "inner_reaper",
        "traced",
    ] {
        let dir = test_dir!();
        let run = run_without(&dir, lacking, &format!("shape={shape}"));
        run.assert_ended(LEAKED);
        assert_eq!(
            (&run.report["tree"], &run.report["lost"]),
            (&json!("confirmed"), &lost),
            "{shape}"
        );
    }
}

#[test]
fn no_pidfds() {
    assert_still_confirmed("pidfd", json!(["pidfd"]));
}

#[test]
fn no_children_file() {
    assert_still_confirmed("children", json!(["children_file"]));
}

#[test]
fn neither_pidfds_nor_children_file() {
    assert_still_confirmed("pidfd,children", json!(["pidfd", "children_file"]));
}

#[test]
fn kernel_that_really_refuses_pidfds() {
    let calls = [
        libc::SYS_pidfd_open,
        libc::SYS_pidfd_send_signal,
        libc::SYS_clone3,
        libc::SYS_close_range,
    ];
    for (calls, error) in [(&calls[..], libc::ENOSYS), (&calls[..2], libc::EPERM)] {
        let dir = test_dir!();
        let guard = dir.guard(QUICK, dir.stray("shape=respawner shape=daemon"));
        let run = guard
            .with(|command| sys::sandbox::refusing(command, calls, error))
            .run();
        run.assert_ended(LEAKED);
        assert_eq!(
            (&run.report["tree"], &run.report["lost"]),
            (&json!("confirmed"), &json!(["pidfd"]))
        );
    }
}

#[test]
fn no_proc_still_confirms_but_cannot_name() {
    let dir = test_dir!();
    let run = run_without(
        &dir,
        "proc",
        "run [ detach [ name=leak deaf deep=3 hang ] ]",
    );
    run.assert_ended(LEAKED);
    assert_eq!(run.report["tree"], "confirmed");
    assert!(
        run.report["lost"]
            .as_array()
            .unwrap()
            .contains(&json!("proc"))
    );
    assert_eq!(run.entry(dir.who("leak"))["argv"], json!([]));
}

#[test]
fn no_subreaper_is_observed_at_best() {
    let dir = test_dir!();
    let run = run_without(&dir, "subreaper", "run [ ]");
    run.assert_ended(0);
    assert_eq!(
        (&run.report["tree"], &run.report["lost"]),
        (&json!("observed"), &json!(["subreaper"]))
    );
}

#[test]
fn no_subreaper_still_stops_a_leak() {
    let dir = test_dir!();
    let run = run_without(&dir, "subreaper", "run [ detach [ name=leak deaf hang ] ]");
    run.assert_ended(LEAKED);
    assert_eq!(run.entry(dir.who("leak"))["verdict"], "leak");
}

#[test]
fn killed_guard_ends_the_tree_under_each_fallback() {
    for lacking in ["pidfd", "children", "subreaper", "proc"] {
        let dir = test_dir!();
        dir.guard(QUICK, dir.stray("shape=stubborn deep=3 ready hang"))
            .env(WITHOUT, lacking)
            .start_ready()
            .kill();
        dir.wait_gone();
        dir.wait_for(Guard::REPORT);
    }
}

#[test]
fn named_owner_is_watched_without_pidfds() {
    let (dir, outside) = (test_dir!(), test_dir!());
    let owner = Guard::new(&outside, outside.stray("ready hang")).start_ready();
    let options = format!("{QUICK} --owner {}", owner.pid());
    let guard = dir
        .guard(&options, dir.stray("shape=daemon ready hang"))
        .env(WITHOUT, "pidfd")
        .start_ready();
    owner.kill();
    guard.finish().assert_left_nothing();
}

#[test]
fn with_no_guard_the_command_runs_after_one_warning() {
    let dir = test_dir!();
    for code in [0, 7] {
        let run = run_without(&dir, "subreaper,proc", &format!("exit={code}"));
        run.assert_ended(code);
        assert_eq!(run.report["tree"], "unguarded");
        assert!(run.stderr.starts_with("nostray:") && run.stderr.lines().count() == 1);
    }
}

#[test]
fn required_guard_refuses_to_run_without_one() {
    let dir = test_dir!();
    let run = dir
        .guard("--require-guard", dir.stray("mark=ran"))
        .env(WITHOUT, "subreaper,proc")
        .run();
    assert_eq!(run.code(), FAILED);
    assert!(!dir.has("ran"));
}

#[test]
fn doctor_says_what_is_lost() {
    for (lacking, verdict, lost) in [
        ("pidfd", "confirmed", "pidfd"),
        ("children", "confirmed", "children_file"),
        ("proc", "confirmed", "proc"),
        ("subreaper", "observed", "subreaper"),
        ("subreaper,proc", "unguarded", "subreaper"),
    ] {
        let dir = test_dir!();
        let run = Guard::new(&dir, dir.nostray("doctor --json"))
            .env(WITHOUT, lacking)
            .run();
        let results: Value = serde_json::from_str(&run.stdout).unwrap();
        assert_eq!(results["verdict"], verdict, "{results}");
        assert!(
            results["lost"].as_array().unwrap().contains(&json!(lost)),
            "{results}"
        );
    }
}

#[test]
fn doctor_leaves_no_child_though_its_guard_misses_it() {
    let dir = test_dir!();
    let mut doctor = dir.program("env").word(format!("{WITHOUT}=subreaper,proc"));
    for word in dir.nostray("doctor --json").argv() {
        doctor = doctor.word(word);
    }
    let settle = format!("--settle {}ms", nostray_test::budget().as_millis());
    let run = dir.guard(&settle, doctor).run();
    let results: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(results["found"], false, "{results}");
    assert_eq!(run.report["processes"], json!([]));
}

#[test]
fn guard_works_under_valgrind() {
    needs!("valgrind", "--version");
    let dir = test_dir!();
    let guarded = dir.guarded(QUICK, &dir.stray("shape=daemon"));
    let mut valgrind = dir.program("valgrind").words("-q --tool=none");
    for word in guarded.argv() {
        valgrind = valgrind.word(word);
    }
    Guard::new(&dir, valgrind).run().assert_ended(LEAKED);
}

#[test]
fn library_says_what_is_lost() {
    for (lacking, verdict, lost) in [
        ("pidfd", "Confirmed", "Pidfd"),
        ("children", "Confirmed", "ChildrenFile"),
        ("proc", "Confirmed", "Proc"),
        ("subreaper", "Observed", "Subreaper"),
    ] {
        let dir = test_dir!();
        let script = dir.stray("own [ shape=stubborn deep=3 hang ] stop-tree=outcome");
        // Without `/proc` a host cannot find its own program, and starts the binary instead.
        Guard::new(&dir, script)
            .env(WITHOUT, lacking)
            .env("NOSTRAY_KEEPER", &dir.nostray("").argv()[0])
            .run()
            .assert_ended(0);
        let outcome = dir.note("outcome");
        assert!(
            outcome.starts_with(verdict) && outcome.contains(lost),
            "without {lacking}: {outcome}"
        );
    }
}
