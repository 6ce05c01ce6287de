//! However a run ends, nothing outlives it.

use nostray_suite::{Guard, QUICK, endings, test_dir, test_portable_shapes, wait_until};

use endings::{command_exits, guard_is_killed, time_runs_out};

test_portable_shapes!(command_exits, time_runs_out, guard_is_killed);

#[test]
fn killed_guard_still_gets_its_report_written() {
    let dir = test_dir!();
    dir.guard(
        QUICK,
        dir.stray("name=root run [ detach [ name=daemon hang ] ] ready hang"),
    )
    .start_ready()
    .kill();
    dir.wait_gone();
    let report: serde_json::Value =
        serde_json::from_str(&dir.note(Guard::REPORT)).expect("the report is whole");
    assert_eq!(report["ended_by"], "owner");
    for name in ["root", "daemon"] {
        let entries = report["processes"].as_array().expect("a list");
        let entry = entries
            .iter()
            .find(|entry| entry["pid"] == dir.who(name).pid)
            .expect(name);
        assert_eq!(entry["verdict"], "stopped");
    }
}

#[test]
fn guard_killed_during_the_settle_does_not_sit_it_out() {
    let dir = test_dir!();
    let script = dir.stray("name=root spawn [ outlive=root ready hang ]");
    dir.guard("--settle 1d --grace 50ms", script)
        .start_ready()
        .kill();
    dir.wait_gone();
}

#[test]
fn tree_ends_with_the_named_owner() {
    let (dir, outside) = (test_dir!(), test_dir!());
    let mut owner = outside.stray("ready await=leave").bare().spawn().unwrap();
    outside.wait_ready();
    let options = format!("{QUICK} --owner {}", owner.id());
    let guard = dir
        .guard(&options, dir.stray("shape=detached ready hang"))
        .start_ready();
    assert_eq!(dir.running().len(), 2);
    outside.mark("leave");
    // The owner is not reaped until afterwards: having exited is enough.
    let run = guard.finish();
    run.assert_left_nothing();
    assert_eq!(run.report["ended_by"], "owner");
    owner.wait().unwrap();
}

#[test]
fn named_owner_that_lives_on_is_untouched() {
    let (dir, outside) = (test_dir!(), test_dir!());
    let mut owner = outside.stray("ready await=leave").bare().spawn().unwrap();
    outside.wait_ready();
    let run = dir
        .guard(&format!("--owner {}", owner.id()), dir.stray("exit=7"))
        .run();
    run.assert_ended(7);
    outside.mark("leave");
    assert!(owner.wait().unwrap().success());
}

#[test]
fn tree_ends_with_the_launcher() {
    let (dir, outside) = (test_dir!(), test_dir!());
    let guarded = dir.guarded(
        &format!("{QUICK} --owner parent"),
        &dir.stray("shape=detached ready hang"),
    );
    let launcher = Guard::new(&outside, outside.stray("call").block(&guarded)).start();
    dir.wait_ready();
    launcher.kill();
    dir.wait_gone();
    wait_until("the guard has exited", || outside.lock_is_free());
}

#[test]
fn inner_guard_takes_its_own_leaks() {
    let dir = test_dir!();
    let inner = dir.guarded(
        &format!("{QUICK} --on-leak warn"),
        &dir.stray("shape=detached"),
    );
    let run = dir.guard(QUICK, inner).run();
    run.assert_ended(0);
    assert!(run.processes().is_empty());
    assert_eq!(run.report["forgiven"], 0);
}

#[test]
fn killing_the_outer_guard_ends_the_inner_tree() {
    let dir = test_dir!();
    let inner = dir.guarded(
        "--grace 1d",
        &dir.stray("shape=stubborn shape=detached ready deaf hang"),
    );
    dir.guard(QUICK, inner).start_ready().kill();
    dir.wait_gone();
}

#[test]
fn lookalike_stranger_is_untouched() {
    let dir = test_dir!();
    let mut stranger = dir
        .stray("tag=twin name=stranger await=leave")
        .bare()
        .spawn()
        .unwrap();
    dir.who("stranger");
    let run = dir
        .guard(
            &format!("{QUICK} --only twin"),
            dir.stray("detach [ tag=twin hang ]"),
        )
        .run();
    dir.assert_only_running(&["stranger"]);
    assert_eq!(run.processes().len(), 1);
    dir.mark("leave");
    assert!(stranger.wait().unwrap().success());
}
