//! What holds on every system.

use std::io::{ErrorKind, Write};

use nostray::terminal::{Close, Size, close_all};
use nostray::{Command, EndedBy};
use nostray_suite::sys::best_verdict;
use nostray_suite::{FOREVER, skip_unless, test_dir};

use crate::{WINE, carries_text, open, quick_close, rest_of};

const RESISTING: &str = "deaf shape=detached shape=stubborn shape=deep ready hang";

#[test]
fn close_ends_a_program_that_was_launched_directly() {
    for close in [quick_close(), Close::immediate().confirm_within(FOREVER)] {
        let dir = test_dir!();
        let terminal = open(&dir, RESISTING);
        assert_eq!(dir.running().len(), 8);
        let outcome = terminal.close(close).unwrap();
        dir.assert_gone();
        assert_eq!(
            (outcome.verdict, outcome.ended_by),
            (best_verdict(), EndedBy::Stop)
        );
        assert_eq!(terminal.close(Close::graceful()).unwrap(), outcome);
    }
}

#[test]
fn drop_ends_the_tree_and_the_output_of_an_attachment() {
    let dir = test_dir!();
    let terminal = open(&dir, RESISTING);
    let mut attachment = terminal.attach().unwrap();
    drop(terminal);
    dir.assert_gone();
    assert_eq!(
        attachment.write(b"x").unwrap_err().kind(),
        ErrorKind::BrokenPipe
    );
    rest_of(attachment);
}

#[test]
fn close_all_has_an_outcome_for_each_in_order() {
    let dirs = [test_dir!(), test_dir!(), test_dir!()];
    let terminals = [
        open(&dirs[0], RESISTING),
        open(&dirs[1], "ready exit=7"),
        open(&dirs[2], RESISTING),
    ];
    let exited = terminals[1].wait().unwrap();
    let outcomes = close_all(&terminals, quick_close(), FOREVER);
    dirs.iter().for_each(|dir| dir.assert_gone());
    assert!(
        outcomes
            .iter()
            .all(|outcome| outcome.verdict == best_verdict())
    );
    assert_eq!((outcomes.len(), &outcomes[1]), (3, &exited));
    assert_eq!(exited.status.unwrap().code(), Some(7));
}

#[test]
fn typed_text_arrives_and_output_ends_with_the_program() {
    skip_unless!(carries_text(), WINE);
    let dir = test_dir!();
    let mut terminal = open(&dir, "ready read-line=line say=farewell");
    terminal.write_all(b"hello\r").unwrap();
    assert!(rest_of(&terminal).contains("farewell"));
    assert_eq!(dir.note("line").trim_end(), "hello");
    assert!(terminal.wait().unwrap().status.unwrap().success());
}

#[test]
fn wait_names_a_leak() {
    let dir = test_dir!();
    let terminal = open(&dir, "detach [ name=leak deaf hang ] ready await=go");
    assert_eq!(
        terminal.wait_timeout(std::time::Duration::ZERO).unwrap(),
        None
    );
    dir.mark("go");
    let outcome = terminal.wait().unwrap();
    dir.assert_gone();
    let leaks = Vec::from_iter(outcome.leaks().map(|leak| leak.process.pid()));
    assert_eq!(leaks, [dir.who("leak").pid]);
}

#[test]
fn detach_leaves_the_tree_and_its_terminal_alive() {
    let dir = test_dir!();
    let terminal = open(
        &dir,
        "name=root ready await=go mark=went read-line=line hang",
    );
    let (root, mut attachment) = terminal.detach().unwrap();
    assert_eq!(root.pid(), dir.who("root").pid);
    dir.mark("go");
    dir.wait_for("went");
    if carries_text() {
        attachment.write_all(b"still here\r").unwrap();
        assert_eq!(dir.note("line").trim_end(), "still here");
        // The last attachment takes the terminal with it.
        drop(attachment);
        dir.wait_gone();
    }
}

#[test]
fn bad_requests_are_refused() {
    let dir = test_dir!();
    let missing = Command::new(dir.path("missing")).spawn_terminal(Size::default());
    assert_eq!(missing.unwrap_err().kind(), ErrorKind::NotFound);
    let flat = dir
        .stray("ready")
        .command()
        .spawn_terminal(Size::new(80, 0));
    assert!(
        flat.unwrap_err()
            .to_string()
            .contains("80 columns and 0 rows")
    );
    assert!(!dir.has("ready"));
    let terminal = open(&dir, "ready hang");
    assert_eq!(
        terminal.resize(Size::new(0, 1)).unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
    terminal.close(quick_close()).unwrap();
    assert_eq!(terminal.detach().unwrap_err().kind(), ErrorKind::BrokenPipe);
}
