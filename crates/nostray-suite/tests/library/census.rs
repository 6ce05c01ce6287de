//! Looking at descendants, with no keeper involved.

use nostray::{Process, descendants, holding, unreaped};
use nostray_suite::{Guard, Running, TestDir, skip_unless, sys, test_dir};

fn unguarded<'a>(dir: &'a TestDir, steps: &str) -> (Running<'a>, Process) {
    let running = Guard::new(dir, dir.stray(steps)).start_ready();
    let root = Process::of(running.pid()).unwrap();
    (running, root)
}

#[track_caller]
fn assert_found(found: std::io::Result<Vec<Process>>, dir: &TestDir, names: &[&str]) {
    let found = found.unwrap();
    let described: Vec<_> = found.iter().map(Process::describe).collect();
    let mut found: Vec<_> = found.iter().map(|process| process.pid()).collect();
    let mut expected: Vec<_> = names.iter().map(|name| dir.who(name).pid).collect();
    found.sort_unstable();
    expected.sort_unstable();
    assert_eq!(found, expected, "expected {names:?} in {described:#?}");
}

#[test]
fn descendants_are_found_at_any_depth_and_under_any_thread() {
    let dir = test_dir!();
    let (_running, root) = unguarded(
        &dir,
        "zombie spawn [ name=a thread [ detach [ name=b spawn [ name=c hang ] hang ] hang ] ] ready hang",
    );
    assert_found(descendants(root), &dir, &["a", "b", "c"]);
    assert_found(
        descendants(Process::of(dir.who("c").pid).unwrap()),
        &dir,
        &[],
    );
}

#[test]
fn holding_finds_a_marker_among_descendants_only() {
    let (dir, outside) = (test_dir!(), test_dir!());
    let (_stranger, _) = unguarded(&outside, "tag=marker ready hang");
    let (_running, root) = unguarded(
        &dir,
        "spawn [ name=marked tag=marker hang ] spawn [ hang ] ready hang",
    );
    assert_found(holding(root, "tag=marker"), &dir, &["marked"]);
    assert_found(holding(root, "tag=other"), &dir, &[]);
}

#[test]
fn unreaped_finds_zombies_and_leaves_them_to_their_parent() {
    skip_unless!(sys::HAS_SIGNALS, "needs zombies");
    let dir = test_dir!();
    let (_running, root) = unguarded(
        &dir,
        "spawn [ zombie [ name=deep ] hang ] zombie [ name=near exit=7 ] ready await=go reap=code hang",
    );
    assert_found(unreaped(root), &dir, &["deep", "near"]);
    dir.mark("go");
    assert_eq!(dir.note("code"), "7");
    assert_found(unreaped(root), &dir, &["deep"]);
}

#[test]
fn reparented_process_is_not_found() {
    skip_unless!(sys::HAS_SIGNALS, "Windows does not reparent");
    let dir = test_dir!();
    let (_running, root) = unguarded(&dir, "shape=detached ready hang");
    assert_eq!(dir.running().len(), 2);
    assert_found(descendants(root), &dir, &[]);
}
