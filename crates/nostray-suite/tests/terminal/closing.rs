//! Closing terminals: who gets to close one, closes that overlap, and the shared deadline.

use std::io::{ErrorKind, Write};
use std::thread;
use std::time::Duration;

use nostray::terminal::{Close, Size, close_all};
use nostray::{Ending, Verdict};
use nostray_suite::sys::{self, best_verdict};
use nostray_suite::{FOREVER, test_dir, wait_until, with_growing_timeout};

use crate::{open, patient_close, quick_close, rest_of};

#[test]
fn close_claims_the_session_before_the_tree_has_gone() {
    let dir = test_dir!();
    let terminal = open(&dir, "name=root log-signals=signals ready hang");
    let mut early = terminal.attach().unwrap();
    thread::scope(|scope| {
        let closing = scope.spawn(|| terminal.close(patient_close()).unwrap());
        let signals = || std::fs::read(dir.path("signals")).unwrap();
        wait_until("the root is hung up on", || !signals().is_empty());
        let refusals = [
            (&terminal).write(b"x").map(drop),
            early.write(b"x").map(drop),
            early.resize(Size::default()),
            terminal.attach().map(drop),
        ];
        assert_eq!(
            refusals.map(|refusal| refusal.unwrap_err().kind()),
            [ErrorKind::BrokenPipe; 4]
        );
        assert_eq!(signals(), [libc::SIGHUP as u8]);
        dir.assert_only_running(&["root"]);

        let hurried = terminal.close(Close::immediate()).unwrap();
        dir.assert_gone();
        assert_eq!(closing.join().unwrap(), hurried);
    });
}

#[test]
fn close_frees_threads_that_are_blocked_on_the_terminal() {
    let dir = test_dir!();
    let script = dir
        .program("sh")
        .word("-c")
        .word("stty raw; echo >ready; exec sleep 100");
    let terminal = script.command().spawn_terminal(Size::default()).unwrap();
    dir.wait_ready();
    let (started, has_started) = std::sync::mpsc::channel();
    thread::scope(|scope| {
        let reader = scope.spawn(|| rest_of(&terminal));
        let writer = scope.spawn(|| {
            (&terminal).write_all(b"x").unwrap();
            started.send(()).unwrap();
            (&terminal).write_all(&vec![b'x'; 64 << 20])
        });
        has_started.recv().unwrap();
        // Only a real hang-up ends this wait, and a thread that kept the master open would prevent it.
        let outcome = terminal.close(patient_close()).unwrap();
        assert_eq!(
            std::os::unix::process::ExitStatusExt::signal(&outcome.status.unwrap()),
            Some(libc::SIGHUP)
        );
        assert_eq!(
            writer.join().unwrap().unwrap_err().kind(),
            ErrorKind::BrokenPipe
        );
        reader.join().unwrap();
    });
}

#[test]
fn close_all_hangs_up_on_everyone_before_it_waits_for_anyone() {
    let dir = test_dir!();
    // The first can go only once the second has lost its terminal.
    let second = dir
        .program("sh")
        .word("-c")
        .word("trap '' HUP; echo >ready; read line; echo >went");
    let [first, second] = [dir.stray("deaf mark=first await=went"), second]
        .map(|script| script.command().spawn_terminal(Size::default()).unwrap());
    dir.wait_ready();
    dir.wait_for("first");
    let outcomes = close_all([&first, &second], patient_close(), FOREVER);
    dir.assert_gone();
    assert_eq!(outcomes.len(), 2);
    assert!(
        outcomes
            .iter()
            .all(|outcome| outcome.ending == Ending::Graceful)
    );
}

#[test]
fn deadline_cuts_every_wait_short_even_of_an_earlier_close() {
    with_growing_timeout(|deadline| {
        let dirs = [test_dir!(), test_dir!()];
        let terminals = dirs.each_ref().map(|dir| open(dir, "deaf ready hang"));
        let outcomes = thread::scope(|scope| {
            scope.spawn(|| terminals[0].close(patient_close()));
            wait_until("the first is closing", || terminals[0].attach().is_err());
            close_all(&terminals, patient_close(), deadline)
        });
        outcomes
            .iter()
            .all(|outcome| outcome.verdict == best_verdict())
            .then(|| {
                dirs.iter().for_each(|dir| dir.assert_gone());
                assert!(
                    outcomes
                        .iter()
                        .all(|outcome| outcome.ending == Ending::Forced)
                );
            })
    });
}

#[test]
fn keeper_that_does_not_answer_cannot_hold_up_the_deadline() {
    let dir = test_dir!();
    let terminal = open(&dir, "deaf ready hang");
    let keeper = terminal.root().describe().unwrap().ppid;
    sys::signal(keeper, libc::SIGSTOP);
    let outcomes = close_all([&terminal], quick_close(), Duration::from_millis(100));
    sys::signal(keeper, libc::SIGCONT);
    assert_eq!(outcomes[0].verdict, Verdict::Unconfirmed);
    dir.wait_gone();
}

#[test]
fn member_that_ignores_the_hang_up_outlives_a_detached_terminal() {
    let dir = test_dir!();
    let terminal = open(
        &dir,
        "name=root spawn [ deaf name=job await=go mark=went hang ] ready hang",
    );
    drop(terminal.detach().unwrap());
    wait_until("the root is hung up on", || !dir.who("root").is_running());
    dir.mark("go");
    dir.wait_for("went");
    dir.assert_only_running(&["job"]);
}
