//! `--until-empty`: a server that starts its successor and exits.

use nostray_suite::{QUICK, test_dir};

use crate::contain;

#[test]
fn run_lasts_until_the_last_successor_has_exited() {
    let dir = test_dir!();
    let third = "detach [ outlive=second ready await=leave mark=finished ]";
    let server = dir.stray(&format!(
        "name=first detach [ name=second outlive=first pause=200ms {third} ] exit=3"
    ));
    let guard = contain(&dir, &format!("{QUICK} --until-empty"), server).start_ready();
    dir.mark("leave");
    let run = guard.finish();
    run.assert_ended(3);
    assert!(dir.has("finished") && run.processes().is_empty());
}

#[test]
fn successor_ends_with_a_killed_guard() {
    let dir = test_dir!();
    let server = dir.stray("name=first detach [ outlive=first ready hang ]");
    let guard = dir.guard(&format!("{QUICK} --until-empty"), server);
    guard.start_ready().kill();
    dir.wait_gone();
}

#[cfg(unix)]
#[test]
fn signal_to_the_guard_stops_the_successor() {
    use nostray_suite::sys;
    let dir = test_dir!();
    let server = dir.stray("name=first detach [ outlive=first ready hang ]");
    let guard = dir.guard(&format!("{QUICK} --until-empty"), server);
    let guard = guard.with(sys::with_default_signals).start_ready();
    sys::signal(guard.pid(), libc::SIGTERM);
    guard.finish().assert_ended(0);
}

#[test]
fn spared_process_is_not_waited_for() {
    let dir = test_dir!();
    let server = dir.stray("detach [ tag=cache name=cache hang ]");
    let run = contain(&dir, "--until-empty --spare tag=cache", server).run();
    assert_eq!(run.code(), 0);
    dir.assert_only_running(&["cache"]);
}
