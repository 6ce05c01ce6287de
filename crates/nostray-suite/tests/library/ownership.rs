//! A tree lives as long as its owner and no longer, and touches nothing else.

use std::thread;

use nostray_suite::endings::{
    host_is_killed, root_exits, tree_is_dropped, tree_is_killed, tree_is_stopped,
};
use nostray_suite::{Guard, test_dir, test_portable_shapes};

test_portable_shapes!(
    root_exits,
    tree_is_stopped,
    tree_is_killed,
    tree_is_dropped,
    host_is_killed
);

#[test]
fn tree_ends_when_the_host_aborts_or_exits_without_dropping_it() {
    for end in ["abort", "exit=0"] {
        let dir = test_dir!();
        Guard::new(
            &dir,
            dir.stray(&format!(
                "own [ shape=detached shape=stubborn ready hang ] {end}"
            )),
        )
        .run();
        assert!(dir.has("ready"));
        dir.wait_gone();
    }
}

#[test]
fn tree_ends_when_a_panic_unwinds_past_it() {
    let dir = test_dir!();
    let tree = dir.tree("shape=detached ready hang");
    let unwound = thread::spawn(move || {
        let _owned = tree;
        std::panic::resume_unwind(Box::new(()));
    });
    assert!(unwound.join().is_err());
    dir.assert_gone();
}

#[test]
fn tree_outlives_the_thread_that_spawned_it() {
    let dir = test_dir!();
    let mut tree = thread::scope(|scope| {
        scope
            .spawn(|| dir.tree("ready await=leave exit=7"))
            .join()
            .unwrap()
    });
    dir.mark("leave");
    assert_eq!(tree.wait().unwrap().status.unwrap().code(), Some(7));
}

#[test]
fn detached_tree_outlives_its_host() {
    let dir = test_dir!();
    let script = dir.stray(
        "own [ name=root detach [ name=child hang ] await=ping mark=pong hang ] detach-tree",
    );
    assert_eq!(Guard::new(&dir, script).run().code(), 0);
    dir.mark("ping");
    dir.wait_for("pong");
    dir.assert_only_running(&["root", "child"]);
}

#[test]
fn detach_returns_the_root() {
    let dir = test_dir!();
    let root = dir
        .tree("name=root ready await=leave mark=finished")
        .detach()
        .unwrap();
    assert!(root.is_running() && root.pid() == dir.who("root").pid);
    dir.mark("leave");
    assert!(root.wait_gone(nostray_suite::budget()));
    assert!(dir.has("finished"));
}

#[test]
fn killing_one_tree_leaves_another() {
    let (doomed, other) = (test_dir!(), test_dir!());
    let mut first = doomed.tree("shape=detached ready hang");
    let _second = other.tree("name=root detach [ name=child hang ] ready hang");
    first.kill().unwrap();
    doomed.assert_gone();
    other.assert_only_running(&["root", "child"]);
}

#[test]
fn std_child_beside_a_tree_keeps_its_status() {
    let (dir, outside) = (test_dir!(), test_dir!());
    let mut tree = dir.tree("shape=detached ready hang");
    let mut child = outside.stray("name=child exit=7").bare().spawn().unwrap();
    let process_id = outside.who("child");
    nostray_suite::wait_until("the child has exited", || !process_id.is_running());
    tree.kill().unwrap();
    drop(tree);
    assert_eq!(child.wait().unwrap().code(), Some(7));
}

#[test]
fn tree_inside_a_tree_ends_with_it() {
    let dir = test_dir!();
    dir.tree("own [ shape=detached shape=stubborn hang ] ready hang")
        .kill()
        .unwrap();
    dir.assert_gone();
}
