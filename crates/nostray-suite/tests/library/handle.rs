//! Acting on a tree from other threads.

use std::pin::pin;
use std::sync::Barrier;
use std::task::{Context, Waker};
use std::thread;
use std::time::Duration;

use nostray::{EndedBy, Handle, Stdio, Stop, Tree};
use nostray_suite::sys::{self, best_verdict};
use nostray_suite::{patient_stop, quick_stop, skip_unless, test_dir};

const _: () = {
    const fn shared<T: Clone + Send + Sync>() {}
    const fn sent<T: Send>() {}
    shared::<Handle>();
    shared::<Stop>();
    sent::<Tree>();
};

#[test]
fn handle_cancels_a_wait() {
    let dir = test_dir!();
    let mut tree = dir.tree("shape=detached ready hang");
    let handle = tree.handle();
    let waiter = thread::spawn(move || tree.wait().unwrap());
    let outcome = handle.stop(quick_stop()).unwrap();
    dir.assert_gone();
    assert_eq!(outcome.ended_by, EndedBy::Stop);
    assert_eq!(waiter.join().unwrap(), outcome);
}

#[test]
fn concurrent_stops_are_one_stop() {
    let dir = test_dir!();
    let tree = dir.tree("shape=stubborn shape=detached ready hang");
    let (handle, start) = (tree.handle(), Barrier::new(8));
    let stop = || {
        let handle = handle.clone();
        start.wait();
        let outcome = handle.stop(quick_stop()).unwrap();
        dir.assert_gone();
        outcome
    };
    let outcomes = thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(stop))
            .map(|thread| thread.join().unwrap())
    });
    assert_eq!(outcomes[0].verdict, best_verdict());
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]));
}

/// The stops are async because one poll of a stop sends its request, whereas nothing shows that a
/// blocked thread has sent its own.
#[tokio::test]
async fn later_stop_joins_the_first_and_sends_nothing() {
    skip_unless!(sys::HAS_SIGNALS, "needs signals");
    let dir = test_dir!();
    let script = dir.stray("spawn [ await-term mark=asked await=leave mark=tidied ] ready hang");
    let tree = script.command().spawn_async().unwrap();
    dir.wait_ready();
    let handle = tree.handle();
    let mut context = Context::from_waker(Waker::noop());
    let mut first = pin!(handle.stop(patient_stop()));
    assert!(first.as_mut().poll(&mut context).is_pending());
    dir.wait_for("asked");
    let mut second = pin!(handle.stop(quick_stop().grace(Duration::ZERO)));
    assert!(second.as_mut().poll(&mut context).is_pending());
    // The keeper takes orders in turn. Its first answer shows that it has read the second stop,
    // and its next that it has looked at its deadlines since, so a grace of zero would be over.
    for _ in 0..2 {
        handle.members().await.unwrap();
    }
    dir.mark("leave");
    assert_eq!(first.await.unwrap(), second.await.unwrap());
    assert!(dir.has("tidied"));
}

#[test]
fn members_can_be_listed_during_a_wait() {
    let dir = test_dir!();
    let mut tree = dir.tree("shape=detached ready await=leave");
    let handle = tree.handle();
    let waiter = thread::spawn(move || tree.wait().unwrap());
    for _ in 0..20 {
        assert_eq!(handle.members().unwrap().len(), 2);
    }
    dir.mark("leave");
    assert_eq!(handle.wait().unwrap(), waiter.join().unwrap());
}

#[test]
fn handle_does_not_keep_the_tree_alive() {
    let dir = test_dir!();
    let handle = dir.tree("shape=detached ready hang").handle();
    dir.assert_gone();
    assert_eq!(handle.wait().unwrap().verdict, best_verdict());
}

#[test]
fn dropping_a_handle_ends_nothing() {
    let dir = test_dir!();
    let mut tree = dir.tree("ready await=leave exit=7");
    drop(tree.handle());
    dir.mark("leave");
    assert_eq!(tree.wait().unwrap().status.unwrap().code(), Some(7));
}

#[test]
fn handle_does_not_hold_stdin() {
    let dir = test_dir!();
    let mut tree = dir.spawn_ready(
        dir.stray("ready read-all=input")
            .command()
            .stdin(Stdio::piped()),
    );
    let handle = tree.handle();
    drop(tree.stdin.take());
    assert!(handle.wait().unwrap().status.unwrap().success());
}
