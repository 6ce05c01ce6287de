//! Under a real terminal: input, Ctrl-C, Ctrl-Z, hanging up, and what the guard shows.

use std::os::unix::process::ExitStatusExt;

use libc::{SIGCONT, SIGINT, SIGSTOP, SIGUSR1};
use nostray_suite::sys::{self, Terminal};
use nostray_suite::{Guard, LEAKED, QUICK, Running, Stage, stage, wait_until};

use crate::signals::logged;

/// An interactive shell with job control, at which the guarded steps have been typed.
fn typed_at_a_shell<'a>(
    stage: &'a Stage,
    terminal: &mut Terminal,
    steps: &str,
    rest_of_line: &str,
) -> Running<'a> {
    let line = stage.guarded(QUICK, &stage.stray(steps));
    let mut shell = Guard::new(stage, stage.program("sh").word("-i"))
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
    stage.wait_ready();
    shell
}

fn on_a_terminal<'a>(guard: Guard<'a>, terminal: &Terminal) -> Running<'a> {
    guard.with(|command| terminal.attach(command)).start()
}

#[test]
fn command_in_a_pipeline_can_read_the_terminal() {
    let (stage, mut terminal) = (stage!(), Terminal::open());
    let _shell = typed_at_a_shell(&stage, &mut terminal, "ready read-tty=heard", "| cat");
    terminal.press("hello\n");
    assert_eq!(stage.note("heard"), "hello\n");
}

#[test]
fn ctrl_z_suspends_the_job_and_fg_resumes_it() {
    let (stage, mut terminal) = (stage!(), Terminal::open());
    let _shell = typed_at_a_shell(&stage, &mut terminal, "name=root ready read-line=heard", "");
    let root = stage.who("root").pid;
    terminal.press("\x1a");
    terminal.wait_to_show("Stopped");
    wait_until("the root is suspended", || sys::is_in_state(root, 'T'));
    terminal.press("fg\n");
    wait_until("the root is resumed", || !sys::is_in_state(root, 'T'));
    terminal.press("hello\n");
    assert_eq!(stage.note("heard"), "hello\n");
}

#[test]
fn hanging_up_ends_the_tree() {
    let (stage, mut terminal) = (stage!(), Terminal::open());
    let _shell = typed_at_a_shell(
        &stage,
        &mut terminal,
        "shape=daemon shape=stubborn ready hang",
        "",
    );
    drop(terminal);
    stage.wait_gone();
}

#[test]
fn hangup_reaches_the_root_when_the_guard_leads_the_session() {
    let (stage, terminal) = (stage!(), Terminal::open());
    let guard = on_a_terminal(
        stage.guard(QUICK, stage.stray("shape=daemon ready hang")),
        &terminal,
    );
    stage.wait_ready();
    drop(terminal);
    let run = guard.finish();
    run.assert_left_nothing();
    assert_eq!(run.status.signal(), Some(libc::SIGHUP));
}

#[test]
fn ctrl_c_arrives_once() {
    let (stage, mut terminal) = (stage!(), Terminal::open());
    let guard = on_a_terminal(
        stage.guard(QUICK, stage.stray("log-signals=signals ready hang")),
        &terminal,
    );
    stage.wait_ready();
    // With the guard held back, a second SIGINT cannot merge with the terminal's. It would come before the SIGUSR1.
    sys::signal(guard.pid(), SIGSTOP);
    wait_until("the guard is suspended", || {
        sys::is_in_state(guard.pid(), 'T')
    });
    terminal.press("\x03");
    assert_eq!(logged(&stage, 1), [SIGINT]);
    sys::signal(guard.pid(), SIGCONT);
    sys::signal(guard.pid(), SIGUSR1);
    assert_eq!(logged(&stage, 2), [SIGINT, SIGUSR1]);
}

#[test]
fn ctrl_c_is_passed_to_a_root_that_left_the_group() {
    let (stage, mut terminal) = (stage!(), Terminal::open());
    let _guard = on_a_terminal(
        stage.guard(
            QUICK,
            stage.stray("own-group log-signals=signals ready hang"),
        ),
        &terminal,
    );
    stage.wait_ready();
    terminal.press("\x03");
    assert_eq!(logged(&stage, 1), [SIGINT]);
}

#[test]
fn ctrl_c_ends_the_guard_as_a_calling_loop_expects() {
    let (stage, mut terminal) = (stage!(), Terminal::open());
    let guard = on_a_terminal(
        stage.guard(QUICK, stage.stray("shape=stubborn shape=daemon ready hang")),
        &terminal,
    );
    stage.wait_ready();
    terminal.press("\x03");
    let run = guard.finish();
    run.assert_left_nothing();
    assert_eq!(run.status.signal(), Some(SIGINT));
}

#[test]
fn long_wait_says_what_it_is_for_and_ctrl_c_skips_it() {
    let (stage, mut terminal) = (stage!(), Terminal::open());
    let guard = on_a_terminal(
        stage.guard(
            "--settle 1d --grace 1d",
            stage.stray("detach [ name=leak hang ]"),
        ),
        &terminal,
    );
    terminal.wait_to_show("waiting");
    terminal.wait_to_show(&stage.who("leak").pid.to_string());
    terminal.press("\x03");
    guard.finish().assert_left_nothing();
}

#[test]
fn long_wait_is_silent_without_a_terminal() {
    let stage = stage!();
    let run = stage
        .guard(
            "--settle 1d",
            stage.stray("name=root spawn [ outlive=root pause=1.5s ]"),
        )
        .run();
    assert!(run.stderr.starts_with("nostray: forgave") && run.stderr.lines().count() == 1);
}

#[test]
fn colour_follows_the_terminal_and_no_color() {
    for (no_color, coloured) in [("", true), ("1", false)] {
        let (stage, mut terminal) = (stage!(), Terminal::open());
        let guard = stage
            .guard(QUICK, stage.stray("detach [ name=leak hang ]"))
            .env("NO_COLOR", no_color);
        on_a_terminal(guard, &terminal)
            .finish()
            .assert_ended(LEAKED);
        let screen = terminal.wait_to_show(&stage.who("leak").pid.to_string());
        assert_eq!(screen.contains("\x1b["), coloured, "{screen:?}");
    }
}
