//! Console hosts, Ctrl-C and Ctrl-Break.

use std::os::windows::process::CommandExt;

use nostray::{Ending, Process, Verdict};
use nostray_suite::{Guard, LEAKED, QUICK, Script, TestDir, patient_stop, test_dir};
use serde_json::Value;
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

fn in_own_console(guard: Guard<'_>) -> Guard<'_> {
    guard.with(|command| command.creation_flags(CREATE_NO_WINDOW))
}

/// The tests run in a process group of their own, so a guard that they started directly would
/// inherit an order to ignore Ctrl-C. Returns the guard's report.
#[track_caller]
fn run_where_ctrl_c_works(dir: &TestDir, guard: Script, command: &Script, code: i32) -> Value {
    let guard = guard.word("--json").word(dir.path("report")).word("--");
    let guard = command.argv().iter().fold(guard, Script::word);
    let outside = test_dir!();
    let caller = Guard::new(&outside, outside.stray("heed-ctrl-c call").block(&guard));
    assert_eq!(in_own_console(caller).run().code(), code);
    dir.assert_gone();
    serde_json::from_str(&dir.note("report")).unwrap()
}

#[test]
fn console_host_is_no_leak() {
    let dir = test_dir!();
    let script = dir.stray("console [ name=child ] outlive=child");
    let run = dir.guard("--settle 0", script).run();
    run.assert_ended(0);
    assert_eq!(
        (run.stderr.as_str(), &run.report["tree"]),
        ("", &"confirmed".into())
    );
}

#[test]
fn leak_with_a_console_is_named_without_its_host() {
    let dir = test_dir!();
    let run = dir
        .guard(QUICK, dir.stray("console [ name=leak hang ]"))
        .run();
    run.assert_ended(LEAKED);
    assert_eq!(run.processes(), [run.entry(dir.who("leak")).clone()]);
}

#[test]
fn console_host_is_no_member_and_no_descendant() {
    let dir = test_dir!();
    let mut tree = dir.tree("console [ name=child hang ] ready hang");
    let child = Process::of(dir.who("child").pid).unwrap();
    assert_eq!(tree.members().unwrap(), [tree.root(), child]);
    assert_eq!(nostray::descendants(tree.root()).unwrap(), [child]);
    assert_eq!(tree.kill().unwrap().verdict, Verdict::Confirmed);
}

#[test]
fn program_that_only_has_the_console_hosts_name_is_a_leak() {
    let dir = test_dir!();
    std::fs::copy(&dir.stray("").argv()[0], dir.path("conhost.exe")).unwrap();
    let impostor = dir.program(dir.path("conhost.exe")).word(dir.as_path());
    let run = dir
        .guard(QUICK, impostor.words("detach [ name=leak hang ]"))
        .run();
    run.assert_ended(LEAKED);
}

#[test]
fn grace_is_skipped_where_nobody_can_be_asked() {
    let dir = test_dir!();
    let script = dir.stray("spawn [ name=leak hang ] shape=detached");
    let run = in_own_console(dir.guard("--settle 0 --grace 1d", script)).run();
    run.assert_ended(LEAKED);
    assert_eq!(run.entry(dir.who("leak"))["fate"], "killed");
}

#[test]
fn ctrl_c_reaches_the_command_once_and_spares_the_guard() {
    let dir = test_dir!();
    let script = dir.stray("press-ctrl-c=events exit=7");
    let report = run_where_ctrl_c_works(&dir, dir.nostray("run"), &script, 7);
    assert_eq!(report["ended_by"], "exit");
    assert_eq!(dir.note("events"), "1");
}

#[test]
fn ctrl_c_stops_a_command_that_survives_it_if_stop_on_names_it() {
    let dir = test_dir!();
    let script = dir.stray("shape=detached press-ctrl-c=events hang");
    let contain = dir.nostray("contain --stop-on TERM,INT --grace 50ms");
    let report = run_where_ctrl_c_works(&dir, contain, &script, 1);
    assert_eq!(report["ended_by"], "stop");
    assert_eq!(report["tree"], "confirmed");
}

#[test]
fn leak_in_a_group_of_its_own_is_asked_with_ctrl_break() {
    native_only!("Wine delivers no Ctrl-Break");
    let dir = test_dir!();
    let script = dir.stray("group [ name=leak await-term mark=tidied ]");
    let run = in_own_console(dir.guard("--settle 0 --grace 1d", script)).run();
    run.assert_ended(LEAKED);
    assert!(dir.has("tidied"));
    assert_eq!(run.entry(dir.who("leak"))["fate"], "terminated");
}

#[test]
fn stop_asks_the_librarys_root_with_ctrl_break() {
    native_only!("Wine delivers no Ctrl-Break");
    let dir = test_dir!();
    // It needs a console to share with the root, which a service or a GUI program lacks.
    nostray_suite::skip_unless!(std::fs::File::open("CONIN$").is_ok(), "needs a console");
    let mut tree = dir.tree("spawn [ await-term mark=tidied ] ready hang");
    assert_eq!(tree.stop(patient_stop()).unwrap().ending, Ending::Graceful);
    assert!(dir.has("tidied"));
}
