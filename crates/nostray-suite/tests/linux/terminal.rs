//! Under a real terminal: input, Ctrl-C, Ctrl-Z, hanging up, and what the guard shows.

use std::os::unix::process::ExitStatusExt;

use libc::{SIGCONT, SIGINT, SIGSTOP, SIGUSR1};
use nostray_suite::sys::{self, Terminal};
use nostray_suite::{Guard, LEAKED, QUICK, Running, TestDir, test_dir, wait_until};

use crate::signals::logged;

/// An interactive shell with job control, at which the guarded steps have been typed.
fn typed_at_a_shell<'a>(
    dir: &'a TestDir,
    terminal: &mut Terminal,
    steps: &str,
    rest_of_line: &str,
) -> Running<'a> {
    let line = dir.guarded(QUICK, &dir.stray(steps));
    let mut shell = Guard::new(dir, dir.program("sh").word("-i"))
        .env("PS1", "prompt>")
        .env("ENV", "");
    let mut typed = String::new();
    for (index, word) in line.argv().iter().enumerate() {
        shell = shell.env(&format!("W{index}"), word);
        typed += &format!("\"$W{index}\" ");
    }
    let shell = shell.with(|command| terminal.attach(command)).start();
    terminal.wait_to_show("prompt>");
    terminal.press(&format!("{typed}{rest_of_line}\n"));
    dir.wait_ready();
    shell
}

fn on_a_terminal<'a>(guard: Guard<'a>, terminal: &Terminal) -> Running<'a> {
    guard.with(|command| terminal.attach(command)).start()
}

#[test]
fn command_in_a_pipeline_can_read_the_terminal() {
    let (dir, mut terminal) = (test_dir!(), Terminal::open());
    let _shell = typed_at_a_shell(&dir, &mut terminal, "ready read-tty=heard", "| cat");
    terminal.press("hello\n");
    assert_eq!(dir.note("heard"), "hello\n");
}

#[test]
fn ctrl_z_suspends_the_job_and_fg_resumes_it() {
    let (dir, mut terminal) = (test_dir!(), Terminal::open());
    let _shell = typed_at_a_shell(&dir, &mut terminal, "name=root ready read-line=heard", "");
    let root = dir.who("root").pid;
    terminal.press("\x1a");
    terminal.wait_to_show("Stopped");
    wait_until("the root is suspended", || sys::is_in_state(root, 'T'));
    terminal.press("fg\n");
    wait_until("the root is resumed", || !sys::is_in_state(root, 'T'));
    terminal.press("hello\n");
    assert_eq!(dir.note("heard"), "hello\n");
}

#[test]
fn hanging_up_ends_the_tree() {
    let (dir, mut terminal) = (test_dir!(), Terminal::open());
    let _shell = typed_at_a_shell(
        &dir,
        &mut terminal,
        "shape=daemon shape=stubborn ready hang",
        "",
    );
    drop(terminal);
    dir.wait_gone();
}

#[test]
fn hangup_reaches_the_root_when_the_guard_leads_the_session() {
    let (dir, terminal) = (test_dir!(), Terminal::open());
    let guard = on_a_terminal(
        dir.guard(QUICK, dir.stray("shape=daemon ready hang")),
        &terminal,
    );
    dir.wait_ready();
    drop(terminal);
    let run = guard.finish();
    run.assert_left_nothing();
    assert_eq!(run.status.signal(), Some(libc::SIGHUP));
}

#[test]
fn ctrl_c_arrives_once() {
    let (dir, mut terminal) = (test_dir!(), Terminal::open());
    let guard = on_a_terminal(
        dir.guard(QUICK, dir.stray("log-signals=signals ready hang")),
        &terminal,
    );
    dir.wait_ready();
    // With the guard held back, a second SIGINT cannot merge with the terminal's. It would come before the SIGUSR1.
    sys::signal(guard.pid(), SIGSTOP);
    wait_until("the guard is suspended", || {
        sys::is_in_state(guard.pid(), 'T')
    });
    terminal.press("\x03");
    assert_eq!(logged(&dir, 1), [SIGINT]);
    sys::signal(guard.pid(), SIGCONT);
    sys::signal(guard.pid(), SIGUSR1);
    assert_eq!(logged(&dir, 2), [SIGINT, SIGUSR1]);
}

#[test]
fn ctrl_c_is_passed_to_a_root_that_left_the_group() {
    let (dir, mut terminal) = (test_dir!(), Terminal::open());
    let _guard = on_a_terminal(
        dir.guard(QUICK, dir.stray("own-group log-signals=signals ready hang")),
        &terminal,
    );
    dir.wait_ready();
    terminal.press("\x03");
    assert_eq!(logged(&dir, 1), [SIGINT]);
}

#[test]
fn ctrl_c_ends_the_guard_as_a_calling_loop_expects() {
    let (dir, mut terminal) = (test_dir!(), Terminal::open());
    let guard = on_a_terminal(
        dir.guard(QUICK, dir.stray("shape=stubborn shape=daemon ready hang")),
        &terminal,
    );
    dir.wait_ready();
    terminal.press("\x03");
    let run = guard.finish();
    run.assert_left_nothing();
    assert_eq!(run.status.signal(), Some(SIGINT));
}

#[test]
fn long_wait_says_what_it_is_for_and_ctrl_c_skips_it() {
    let (dir, mut terminal) = (test_dir!(), Terminal::open());
    let guard = on_a_terminal(
        dir.guard(
            "--settle 1d --grace 1d",
            dir.stray("detach [ name=leak hang ]"),
        ),
        &terminal,
    );
    terminal.wait_to_show("waiting");
    terminal.wait_to_show(&dir.who("leak").pid.to_string());
    terminal.press("\x03");
    guard.finish().assert_left_nothing();
}

#[test]
fn long_wait_is_silent_without_a_terminal() {
    let dir = test_dir!();
    let run = dir
        .guard(
            "--settle 1d",
            dir.stray("name=root spawn [ outlive=root pause=1.5s ]"),
        )
        .run();
    assert!(run.stderr.starts_with("nostray: forgave") && run.stderr.lines().count() == 1);
}

#[test]
fn colour_follows_the_terminal_and_no_color() {
    for (no_color, coloured) in [("", true), ("1", false)] {
        let (dir, mut terminal) = (test_dir!(), Terminal::open());
        let guard = dir
            .guard(QUICK, dir.stray("detach [ name=leak hang ]"))
            .env("NO_COLOR", no_color);
        on_a_terminal(guard, &terminal)
            .finish()
            .assert_ended(LEAKED);
        let screen = terminal.wait_to_show(&dir.who("leak").pid.to_string());
        assert_eq!(screen.contains("\x1b["), coloured, "{screen:?}");
    }
}
