//! Looking at descendants, with no keeper involved.

use nostray::{Process, descendants, holding, unreaped};
use nostray_suite::{Guard, Running, Stage, skip_unless, stage, sys};

fn unguarded<'a>(stage: &'a Stage, steps: &str) -> (Running<'a>, Process) {
    let running = Guard::new(stage, stage.stray(steps)).start_ready();
    let root = Process::of(running.pid()).unwrap();
    (running, root)
}

#[track_caller]
fn assert_found(found: std::io::Result<Vec<Process>>, stage: &Stage, names: &[&str]) {
    let found = found.unwrap();
    let described: Vec<_> = found.iter().map(Process::describe).collect();
    let mut found: Vec<_> = found.iter().map(|process| process.pid()).collect();
    let mut expected: Vec<_> = names.iter().map(|name| stage.who(name).pid).collect();
    found.sort_unstable();
    expected.sort_unstable();
    assert_eq!(found, expected, "expected {names:?} in {described:#?}");
}

#[test]
fn descendants_are_found_at_any_depth_and_under_any_thread() {
    let stage = stage!();
    let (_running, root) = unguarded(
        &stage,
        "zombie spawn [ name=a thread [ detach [ name=b spawn [ name=c hang ] hang ] hang ] ] ready hang",
    );
    assert_found(descendants(root), &stage, &["a", "b", "c"]);
    assert_found(
        descendants(Process::of(stage.who("c").pid).unwrap()),
        &stage,
        &[],
    );
}

#[test]
fn holding_finds_a_marker_among_descendants_only() {
    let (stage, outside) = (stage!(), stage!());
    let (_stranger, _) = unguarded(&outside, "tag=marker ready hang");
    let (_running, root) = unguarded(
        &stage,
        "spawn [ name=marked tag=marker hang ] spawn [ hang ] ready hang",
    );
    assert_found(holding(root, "tag=marker"), &stage, &["marked"]);
    assert_found(holding(root, "tag=other"), &stage, &[]);
}

#[test]
fn unreaped_finds_zombies_and_leaves_them_to_their_parent() {
    skip_unless!(sys::HAS_SIGNALS, "needs zombies");
    let stage = stage!();
    let (_running, root) = unguarded(
        &stage,
        "spawn [ zombie [ name=deep ] hang ] zombie [ name=near exit=7 ] ready await=go reap=code hang",
    );
    assert_found(unreaped(root), &stage, &["deep", "near"]);
    stage.mark("go");
    assert_eq!(stage.note("code"), "7");
    assert_found(unreaped(root), &stage, &["deep"]);
}

#[test]
fn reparented_process_is_out_of_sight() {
    skip_unless!(sys::HAS_SIGNALS, "Windows does not reparent");
    let stage = stage!();
    let (_running, root) = unguarded(&stage, "shape=detached ready hang");
    assert_eq!(stage.running().len(), 2);
    assert_found(descendants(root), &stage, &[]);
}
