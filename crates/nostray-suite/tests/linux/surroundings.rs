//! What the command finds around it, and what it leaves behind: variables, titles, the terminal.

use std::fs;

use nostray_suite::sys::{self, Terminal};
use nostray_suite::{Guard, QUICK, test_dir, with_growing_timeout};

#[test]
fn variables_that_name_the_guard_name_the_command() {
    let dir = test_dir!();
    let show = dir
        .program("sh")
        .word("-c")
        .word("echo $$ $LISTEN_PID $WATCHDOG_PID");
    let guarded = dir.guarded("", &show);
    let manager = r#"LISTEN_PID=$$ WATCHDOG_PID=1 exec "$@""#;
    let run = Guard::new(&dir, guarded.after_shell(manager)).run();
    let pids = Vec::from_iter(run.stdout.split_whitespace());
    assert_eq!(pids, [pids[0], pids[0], "1"]);
}

#[test]
fn keeper_does_not_show_the_command() {
    let dir = test_dir!();
    let guard = dir
        .guard(QUICK, dir.stray("name=root ready await=leave"))
        .start_ready();
    let keeper = sys::parent_of(dir.who("root").pid);
    let title = fs::read_to_string(format!("/proc/{keeper}/cmdline")).unwrap();
    assert_eq!(title.trim_end_matches('\0'), "nostray-keeper");
    dir.mark("leave");
    guard.finish().assert_ended(0);
}

/// Runs `sh -c SCRIPT` under a guard on a terminal, and returns whether its modes have changed.
/// `None` if the script did not get as far as making the file `changed`.
fn leaves_modes_changed(options: &str, script: &str) -> Option<bool> {
    let (dir, terminal) = (test_dir!(), Terminal::open());
    let guarded = dir.guarded(options, &dir.program("sh").word("-c").word(script));
    let around = r#"stty -g > before; "$@"; stty -g > after"#;
    let line = guarded.after_shell(around);
    Guard::new(&dir, line)
        .with(|command| terminal.attach(command))
        .run();
    dir.has("changed")
        .then(|| dir.note("before") != dir.note("after"))
}

#[test]
fn terminal_is_restored_after_a_timeout_and_only_then() {
    let is_changed = with_growing_timeout(|timeout| {
        let options = format!("--timeout {}ms", timeout.as_millis());
        leaves_modes_changed(&options, "stty raw -echo; : > changed; sleep 60")
    });
    assert!(!is_changed);
    assert_eq!(
        leaves_modes_changed("", "stty raw; : > changed"),
        Some(true)
    );
}
