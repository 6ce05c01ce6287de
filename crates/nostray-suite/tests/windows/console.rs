//! Console hosts, Ctrl-C and Ctrl-Break.

use std::os::windows::process::CommandExt;

use nostray::{Ending, Process, Verdict};
use nostray_suite::{Guard, LEAKED, QUICK, patient_stop, test_dir};
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

fn in_own_console(guard: Guard<'_>) -> Guard<'_> {
    guard.with(|command| command.creation_flags(CREATE_NO_WINDOW))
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
    in_own_console(dir.guard("", script)).run().assert_ended(7);
    assert_eq!(dir.note("events"), "1");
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
