//! The hardest shapes of tree, under every way of ending.

use std::os::unix::process::ExitStatusExt;

use libc::{SIGKILL, SIGTERM};
use nostray_suite::endings::{
    Case, command_exits, guard_is_killed, host_is_killed, root_exits, time_runs_out,
    tree_is_dropped, tree_is_stopped,
};
use nostray_suite::{Guard, LEAKED, QUICK, sys, test_dir, test_linux_shapes};

test_linux_shapes!(
    command_exits,
    time_runs_out,
    guard_is_killed,
    root_exits,
    tree_is_stopped,
    tree_is_dropped,
    host_is_killed
);

test_linux_shapes!(guard_is_terminated, group_is_killed);

mod portable {
    nostray_suite::test_portable_shapes!(guard_is_terminated, group_is_killed);

    fn guard_is_terminated(case: super::Case) {
        super::guard_is_terminated(case);
    }

    fn group_is_killed(case: super::Case) {
        super::group_is_killed(case);
    }
}

fn guard_is_terminated(case: Case) {
    let dir = test_dir!();
    let guard = case.start_guard(&dir);
    sys::signal(guard.pid(), SIGTERM);
    let run = guard.finish();
    run.assert_left_nothing();
    assert_eq!(run.status.signal(), Some(SIGTERM));
}

fn group_is_killed(case: Case) {
    let dir = test_dir!();
    let guard = dir
        .guard(QUICK, dir.stray(&case.hanging()))
        .with(sys::in_new_session)
        .start_ready();
    sys::signal_group(guard.pid(), SIGKILL);
    dir.wait_gone();
    dir.wait_for(Guard::REPORT);
}

#[test]
fn rules_that_match_nobody_do_not_weaken_the_proof() {
    let dir = test_dir!();
    for _ in 0..5 {
        let run = dir
            .guard(
                &format!("{QUICK} --spare nobody --allow nothing"),
                dir.stray("shape=hopper"),
            )
            .run();
        run.assert_ended(LEAKED);
        assert_eq!(run.report["tree"], "confirmed");
    }
}
