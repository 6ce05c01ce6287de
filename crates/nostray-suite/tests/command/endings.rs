//! However a run ends, nothing outlives it.

use nostray_suite::{Guard, QUICK, endings, stage, test_portable_shapes, wait_until};

use endings::{command_exits, guard_is_killed, time_runs_out};

test_portable_shapes!(command_exits, time_runs_out, guard_is_killed);

#[test]
fn killed_guard_still_gets_its_report_written() {
    let stage = stage!();
    stage
        .guard(
            QUICK,
            stage.stray("name=root run [ detach [ name=daemon hang ] ] ready hang"),
        )
        .start_ready()
        .kill();
    stage.wait_gone();
    let report: serde_json::Value =
        serde_json::from_str(&stage.note(Guard::REPORT)).expect("the report is whole");
    assert_eq!(report["ended_by"], "owner");
    for name in ["root", "daemon"] {
        let entries = report["processes"].as_array().expect("a list");
        let entry = entries
            .iter()
            .find(|entry| entry["pid"] == stage.who(name).pid)
            .expect(name);
        assert_eq!(entry["verdict"], "stopped");
    }
}

#[test]
fn guard_killed_during_the_settle_does_not_sit_it_out() {
    let stage = stage!();
    let script = stage.stray("name=root spawn [ outlive=root ready hang ]");
    stage
        .guard("--settle 1d --grace 50ms", script)
        .start_ready()
        .kill();
    stage.wait_gone();
}

#[test]
fn tree_ends_with_the_named_owner() {
    let (stage, outside) = (stage!(), stage!());
    let mut owner = outside.stray("ready await=leave").bare().spawn().unwrap();
    outside.wait_ready();
    let options = format!("{QUICK} --owner {}", owner.id());
    let guard = stage
        .guard(&options, stage.stray("shape=detached ready hang"))
        .start_ready();
    assert_eq!(stage.running().len(), 2);
    outside.mark("leave");
    // The owner is not reaped until afterwards: having exited is enough.
    let run = guard.finish();
    run.assert_left_nothing();
    assert_eq!(run.report["ended_by"], "owner");
    owner.wait().unwrap();
}

#[test]
fn named_owner_that_lives_on_is_untouched() {
    let (stage, outside) = (stage!(), stage!());
    let mut owner = outside.stray("ready await=leave").bare().spawn().unwrap();
    outside.wait_ready();
    let run = stage
        .guard(&format!("--owner {}", owner.id()), stage.stray("exit=7"))
        .run();
    run.assert_ended(7);
    outside.mark("leave");
    assert!(owner.wait().unwrap().success());
}

#[test]
fn tree_ends_with_the_launcher() {
    let (stage, outside) = (stage!(), stage!());
    let guarded = stage.guarded(
        &format!("{QUICK} --owner parent"),
        &stage.stray("shape=detached ready hang"),
    );
    let launcher = Guard::new(&outside, outside.stray("call").block(&guarded)).start();
    stage.wait_ready();
    launcher.kill();
    stage.wait_gone();
    wait_until("the guard has exited", || outside.lock_is_free());
}

#[test]
fn inner_guard_takes_its_own_leaks() {
    let stage = stage!();
    let inner = stage.guarded(
        &format!("{QUICK} --on-leak warn"),
        &stage.stray("shape=detached"),
    );
    let run = stage.guard(QUICK, inner).run();
    run.assert_ended(0);
    assert!(run.processes().is_empty());
    assert_eq!(run.report["forgiven"], 0);
}

#[test]
fn killing_the_outer_guard_ends_the_inner_tree() {
    let stage = stage!();
    let inner = stage.guarded(
        "--grace 1d",
        &stage.stray("shape=stubborn shape=detached ready deaf hang"),
    );
    stage.guard(QUICK, inner).start_ready().kill();
    stage.wait_gone();
}

#[test]
fn lookalike_stranger_is_untouched() {
    let stage = stage!();
    let mut stranger = stage
        .stray("tag=twin name=stranger await=leave")
        .bare()
        .spawn()
        .unwrap();
    stage.who("stranger");
    let run = stage
        .guard(
            &format!("{QUICK} --only twin"),
            stage.stray("detach [ tag=twin hang ]"),
        )
        .run();
    stage.assert_only_running(&["stranger"]);
    assert_eq!(run.processes().len(), 1);
    stage.mark("leave");
    assert!(stranger.wait().unwrap().success());
}
