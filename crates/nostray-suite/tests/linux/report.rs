//! Reports on members that are hard to describe.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use nostray::Process;
use nostray_suite::{LEAKED, QUICK, sys, test_dir, wait_until};
use serde_json::json;

#[test]
fn members_that_hide_are_listed() {
    for (shape, members) in [
        ("headless", 1),
        ("odd_name", 1),
        ("anonymous", 1),
        ("stopped", 1),
        ("sibling", 1),
        ("traced", 2),
        ("very_deep", 40),
    ] {
        let dir = test_dir!();
        let run = dir.guard(QUICK, dir.stray(&format!("shape={shape}"))).run();
        assert_eq!(run.processes().len(), members, "{shape}");
        assert!(
            !run.stderr.contains(|c: char| c.is_control() && c != '\n'),
            "{shape}"
        );
    }
}

#[test]
fn process_without_its_main_thread_is_running() {
    let dir = test_dir!();
    let tree = dir.tree("spawn [ name=headless headless [ hang ] ] ready hang");
    let pid = dir.who("headless").pid;
    assert!(sys::is_in_state(pid, 'Z') && Process::of(pid).unwrap().is_running());
    assert_eq!(nostray::unreaped(tree.root()).unwrap(), []);
}

#[test]
fn long_list_is_cut_in_text_and_whole_in_json() {
    let dir = test_dir!();
    let run = dir.guard(QUICK, dir.stray("wide=150")).run();
    assert_eq!(run.processes().len(), 150);
    assert!(run.stderr.lines().count() < 150);
    run.assert_says("150 leaks");
}

#[test]
fn bytes_that_are_not_utf8_pass_through_and_are_reported() {
    let word = OsStr::from_bytes(b"tag=\xff\xfe");
    let dir = test_dir!();
    let run = dir
        .guard(
            QUICK,
            dir.stray("print-args [")
                .word(word)
                .words("] detach [")
                .word(word)
                .words("hang ]"),
        )
        .run();
    run.assert_ended(LEAKED);
    assert_eq!(
        std::fs::read(dir.path("stdout")).unwrap(),
        b"tag=\xff\xfe\0"
    );
    assert!(run.processes()[0]["argv"].to_string().contains("tag="));
}

#[test]
fn leak_is_described_as_it_is_after_the_settle() {
    let dir = test_dir!();
    let successor = dir.stray("tag=successor name=leak ready hang");
    let script = dir
        .stray("name=root spawn [ outlive=root become")
        .block(&successor)
        .word("]");
    let guard = dir.guard("--settle 1d --grace 1d", script).start_ready();
    sys::signal(guard.pid(), libc::SIGTERM);
    let run = guard.finish();
    assert_eq!(
        run.entry(dir.who("leak"))["argv"][2],
        json!("tag=successor")
    );
}

#[test]
fn every_straggler_is_counted_once() {
    let dir = test_dir!();
    let stragglers = "spawn [ await=leave ] run [ detach [ await=leave ] ] spawn [ spawn [ await=leave ] reap=code ]";
    let guard = dir
        .guard(
            "--settle 1d",
            dir.stray(&format!(
                "name=root {stragglers} spawn [ outlive=root mark=leave ]"
            )),
        )
        .start();
    let run = guard.finish();
    run.assert_ended(0);
    assert_eq!(run.report["forgiven"], 5);
}

#[test]
fn forgiven_and_leaked_are_told_apart() {
    let dir = test_dir!();
    let script =
        dir.stray("name=root detach [ name=leak hang ] detach [ name=straggler outlive=root ]");
    let guard = dir.guard("--settle 1d --grace 1d", script).start();
    let straggler = dir.who("straggler");
    wait_until("the straggler is reaped", || !straggler.is_listed());
    sys::signal(guard.pid(), libc::SIGTERM);
    let run = guard.finish();
    assert_eq!(
        (&run.report["forgiven"], run.processes().len()),
        (&json!(1), 1)
    );
    assert_eq!(run.entry(dir.who("leak"))["fate"], "terminated");
}

#[test]
fn forgiven_member_is_named_with_its_test() {
    let dir = test_dir!();
    let script = "name=root set=NOSTRAY_TEST=slow spawn [ name=late outlive=root ]";
    let run = dir.guard("--settle 1d", dir.stray(script)).run();
    let forgiven = &run.report["forgiven_processes"][0];
    assert_eq!(forgiven["pid"], dir.who("late").pid);
    assert_eq!(forgiven["test"], "slow");
    run.assert_says(") in slow");
}

#[test]
fn leaked_orphan_comes_with_a_hint_about_its_parent() {
    let dir = test_dir!();
    let script = dir.stray("detach [ name=orphan spawn [ name=child hang ] hang ]");
    let run = dir.guard(QUICK, script).run();
    let is_orphan = ["orphan", "child"].map(|name| run.entry(dir.who(name))["orphan"].as_bool());
    assert_eq!(is_orphan, [Some(true), Some(false)]);
    run.assert_says("parent id never becomes 1");
}
