//! The options of `contain` that rest on signals or sockets elsewhere.

use std::os::windows::process::CommandExt;

use nostray_suite::{FAILED, Guard, TestDir, test_dir};
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

fn contain<'a>(dir: &'a TestDir, options: &str, steps: &str) -> Guard<'a> {
    let line = dir.nostray(&format!("contain --json {} {options} --", Guard::REPORT));
    let line = (dir.stray(steps).argv().iter()).fold(line, |line, word| line.word(word));
    Guard::new(dir, line).with(|command| command.creation_flags(CREATE_NO_WINDOW))
}

#[test]
fn parents_that_cannot_be_asked_are_killed_without_a_grace() {
    for signal in ["TERM", "INT", "KILL"] {
        let dir = test_dir!();
        let options = format!("--stop-order parents-first --signal {signal} --settle 0 --grace 1d");
        let run = contain(&dir, &options, "spawn [ spawn [ hang ] hang ]").run();
        run.assert_ended(0);
        assert_eq!(run.processes().len(), 2);
    }
}

#[test]
fn signal_that_windows_lacks_is_refused() {
    let dir = test_dir!();
    for (options, cause) in [
        ("--signal USR1", "cannot send that signal"),
        ("--signal 10", "cannot send that signal"),
    ] {
        let run = contain(&dir, options, "ready").run();
        assert_eq!(run.code(), FAILED);
        run.assert_says(cause);
    }
    assert!(!dir.has("ready"));
}

#[test]
fn file_in_the_place_of_the_control_pipe_is_left_as_it_was() {
    let dir = test_dir!();
    std::fs::write(dir.path("notes"), "precious").unwrap();
    let run = contain(&dir, "--control notes", "ready").run();
    assert_eq!((run.code(), &*dir.note("notes")), (FAILED, "precious"));
    run.assert_says("not a named pipe");
    assert!(!dir.has("ready"));
}
